"""Starts the trials of a Python script by forking an interpreter that has imported its libraries.

The worker runs `PYTHON -c MAIN SOURCES FILE` or `PYTHON -c MAIN SOURCES -m MODULE`, with a stream
socket as descriptor 3. MAIN is the text of __main__.py, and SOURCES a JSON object of this package's
files by name. It must work in any Python from 3.9, with the standard library alone.
Each message is a JSON object on a line of its own:

    server  {"ready": true}, or {"refused": WHY}
    worker  {"argv": [...], "folder": PATH, "environment": {...}, "output": PATH}
    server  {"pid": N}, once the trial leads a session, in its folder; or {"refused": WHY}
    server  {"code": C, "signal": S}, when the trial has ended

When the socket closes, the server kills any trial that is running, and exits.

The server imports libraries in the script's own order, and stops at the first statement that
could influence a later import, or at the first import whose outcome trials cannot share.
"""
