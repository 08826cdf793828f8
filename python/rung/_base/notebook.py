"""Tells whether this process is a notebook's, without importing IPython."""

from __future__ import annotations

import sys
from typing import Any, TypeVar

Error = TypeVar("Error", bound=BaseException)


def shell() -> Any:
    """IPython's, or None."""
    return getattr(sys.modules.get("IPython"), "get_ipython", lambda: None)()


def in_notebook() -> bool:
    return hasattr(shell(), "kernel")


def without_traceback(error: Error, text: str) -> Error:
    """Has a notebook show `text` for the error, and none of this package's frames."""
    if in_notebook():
        vars(error)["_render_traceback_"] = text.splitlines
    return error
