"""Puts a process's settings back after each trial, except for those that an import made."""

from __future__ import annotations

import contextlib
import sys
from typing import Any

from .._checkpoints.writer import is_writing_thread
from .process_settings import Setting, settings

_UNKNOWN = object()


class InitialSettings:
    """The settings as the first trial finds them. There is one for the life of the process.

    A module runs only once, so the handlers and variables that it sets up while train() imports it
    count as initial too. Later trials would otherwise have the module without them.
    """

    def __init__(self) -> None:
        self._values = _read_all()
        self._importing = False
        # Python calls this for each module that is not loaded yet. Unlike a finder, it spans the
        # running of the module, and unlike __import__, it also serves importlib.import_module.
        machinery: Any = sys.modules["_frozen_importlib"]
        self._find_and_load = machinery._find_and_load
        machinery._find_and_load = self._import

    def restore(self) -> None:
        for setting in settings():
            wanted = self._values.get(setting.name, _UNKNOWN)
            if wanted is not _UNKNOWN and _read(setting) != wanted:
                # Such as a handler that C code installed, which Python cannot put back.
                with contextlib.suppress(TypeError, ValueError):
                    setting.write(wanted)

    def _import(self, name: str, *arguments: Any, **options: Any) -> Any:
        # A change during an import by the writing thread comes from the trial, not the import.
        if self._importing or name in sys.modules or is_writing_thread():
            return self._find_and_load(name, *arguments, **options)
        self._importing = True
        try:
            before = _read_all()
            try:
                return self._find_and_load(name, *arguments, **options)
            finally:
                self._values = _with_change(self._values, before, _read_all())
        finally:
            self._importing = False


def _read(setting: Setting) -> Any:
    try:
        return setting.read()
    except (AttributeError, OSError, RuntimeError, TypeError):
        return _UNKNOWN  # This version of the library lacks it, or the working folder is gone.


def _read_all() -> dict[str, Any]:
    return {setting.name: _read(setting) for setting in settings()}


def _with_change(base: Any, before: Any, after: Any) -> Any:
    """`base`, with only the change from `before` to `after` applied to it."""
    if before == after:
        return base
    if isinstance(after, dict):
        base, before = (each if isinstance(each, dict) else {} for each in (base, before))
        merged = {
            key: _with_change(*(each.get(key, _UNKNOWN) for each in (base, before, after)))
            for key in {**base, **after}
        }
        return {key: value for key, value in merged.items() if value is not _UNKNOWN}
    if isinstance(after, list):
        base, before = (each if isinstance(each, list) else [] for each in (base, before))
        kept = [item for item in after if item in base or item not in before]
        return kept + [item for item in base if item not in before and item not in after]
    return after
