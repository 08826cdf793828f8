"""Builds rung-trainer against the PyTorch of the user's environment. It imports no PyTorch."""


class Missing(Exception):
    """The trainer cannot be built here. One line says what to install or change."""
