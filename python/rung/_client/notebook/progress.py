"""A panel in a cell's output that follows a running sweep."""

from __future__ import annotations

import threading
import time
from pathlib import Path
from typing import Any, Callable

from ..._base.errors import RungError
from .panel import Panel

_LEAST_PAUSE = 0.5
_PAUSE_PER_SECOND_SPENT = 20  # Ranking verifies weights, which takes CPU time from trials.


class LivePanel:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._handle: Any = None
        self._due = 0.0

    def update(self, *, now: bool = False) -> None:
        from IPython.display import display

        began = time.monotonic()
        if began < self._due and not now:
            return
        try:
            bundle = Panel(self._folder).bundle()
        except RungError:
            return  # The folder is still being made, or the sweep itself will say what is wrong.
        if self._handle is None:
            self._handle = display(bundle, raw=True, display_id=True)
        else:
            self._handle.update(bundle, raw=True)
        spent = time.monotonic() - began
        self._due = began + max(_LEAST_PAUSE, _PAUSE_PER_SECOND_SPENT * spent)

    def update_until(self, ends_within: Callable[[float], bool]) -> None:
        """Returns at once, and goes on updating while other cells run."""

        def keep_updating() -> None:
            while not ends_within(_LEAST_PAUSE):
                self.update()
            self.update(now=True)

        self.update()
        if self._handle is not None:  # Or the thread's first output would land in any cell.
            threading.Thread(target=keep_updating, name="rung panel", daemon=True).start()
