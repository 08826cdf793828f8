"""Ending a fork quickly.

Shutting PyTorch down takes many times as long as the fork did. So the interpreter ends its threads,
runs its exit handlers and frees the trial's own modules as usual, but skips what was preloaded.
"""

from __future__ import annotations

import contextlib
import ctypes
import gc
import io
import os
import sys
import weakref
from collections.abc import Callable
from types import FunctionType, ModuleType

from .system import LIBC


class OnRelease:
    def __init__(self, action: Callable[[], None]) -> None:
        self._action = action

    def __del__(self) -> None:
        self._action()


def skip_preloaded_destructors() -> None:
    """C's exit handlers run last first, so those of whatever the trial loads come before these."""
    if hasattr(LIBC, "on_exit"):
        LIBC.on_exit(LIBC._exit, None)
        LIBC.__cxa_atexit(LIBC.fflush, None, None)


def skip_unregistering_operators() -> None:
    """PyTorch does that in exit handlers, which take longer than all the rest of a short trial."""
    registry = getattr(weakref.finalize, "_registry", {})
    unregister = getattr(sys.modules.get("torch.library"), "_del_library", None)
    for finalizer, details in registry.items():
        if details.func is unregister:
            finalizer.atexit = False


def skip_preloaded_modules(preloaded: dict[str, ModuleType], status: int | None) -> None:
    """If `status` is None, the interpreter finishes its shutdown and chooses the status."""

    def finish() -> None:
        finalize_remaining_objects()
        if status is not None:
            with contextlib.suppress(OSError):  # The interpreter will meet it again, and report it.
                for stream in (sys.__stdout__, sys.__stderr__):
                    with contextlib.suppress(ValueError):  # It was closed or detached.
                        if stream is not None:
                            stream.flush()
                ctypes.pythonapi.exit(status)

    def hide() -> None:
        last = ModuleType("last")
        vars(last)["release"] = OnRelease(finish)
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(last))
        own = {name: each for name, each in sys.modules.items() if preloaded.get(name) is not each}
        sys.modules.clear()
        sys.modules.update({"<last>": last, **own})  # Modules are emptied last first.

    # The interpreter drops sys.ps2 after the exit handlers, just before it turns to the modules.
    sys.ps2 = OnRelease(hide)


def finalize_remaining_objects() -> None:
    """Closes what the trial made and a preloaded module still refers to, as from a cache."""

    def depth(thing: object) -> int:
        """A wrapper must be closed before the file that it writes to."""
        if not issubclass(type(thing), io.IOBase):
            return 0
        layers = (io.TextIOWrapper, None, (io.BufferedWriter, io.BufferedRandom), io.FileIO)
        return next((n for n, kind in enumerate(layers, 1) if kind and isinstance(thing, kind)), 2)

    remaining = gc.get_objects()  # Without the preloaded objects, which are frozen.
    kinds = {
        kind
        for kind in set(map(type, remaining))
        if any(type(vars(base).get("__del__")) is FunctionType for base in kind.__mro__)
        or io.IOBase.__base__ in kind.__mro__
    }
    kinds.discard(OnRelease)  # One of which is calling this.
    # A queue's pipes and buffers need no flush, and its thread may have stopped while it held one.
    kinds.discard(io.BytesIO)
    kinds = {kind for kind in kinds if kind.__module__ != "multiprocessing.connection"}
    for thing in sorted((each for each in remaining if type(each) in kinds), key=depth):
        ctypes.pythonapi.PyObject_CallFinalizer(ctypes.py_object(thing))
    for thing in remaining:
        if type(thing) is dict and "__spec__" in thing and "__builtins__" in thing:
            thing.clear()  # A module's names, which may hold files that only C knows how to close.


def remove_openmp_mark(process: int) -> None:
    """LLVM's OpenMP leaves this to a destructor, which was skipped."""
    with contextlib.suppress(OSError):
        os.unlink(f"/dev/shm/__KMP_REGISTERED_LIB_{process}_{os.getuid()}")
