from .rank import serve

serve()
