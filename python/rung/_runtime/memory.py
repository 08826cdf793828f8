"""Frees what a trial left behind, so that the next has as much room as the first."""

from __future__ import annotations

import gc
import sys
import time

_SHARE_OF_TIME_FOR_FULL_COLLECTIONS = 0.02
_LEAST_SECONDS_BETWEEN_THEM = 1.0  # Without PyTorch, that share alone would allow 15 a second.


class Memory:
    """Made before the first trial.

    Collecting garbage after each trial is quick only if the libraries' objects are frozen. But
    that also freezes whatever a trial has left in a global. So from time to time, a full collection
    covers the frozen objects too.
    """

    def __init__(self) -> None:
        self._next_full_collection = 0.0
        self._freeze()

    def release(self) -> None:
        _forget_compiled_code()
        gc.collect()  # Python goes by the number of objects, and overlooks a few huge arrays.
        has_imported = len(sys.modules) > self._modules
        if has_imported or time.monotonic() >= self._next_full_collection:
            self._collect_all()
        if has_imported:  # What this trial left in globals is now frozen; the next may replace it.
            self._next_full_collection = 0.0
        torch = sys.modules.get("torch")
        if torch is not None and torch.cuda.is_initialized():
            torch.cuda.empty_cache()  # Another process may share the GPU.
            for device in range(torch.cuda.device_count()):
                torch.cuda.reset_peak_memory_stats(device)
                torch.cuda.reset_accumulated_memory_stats(device)

    def _collect_all(self) -> None:
        began = time.monotonic()
        gc.unfreeze()
        if gc.collect() == 0:  # If it found garbage, it runs again after the next trial.
            gap = (time.monotonic() - began) / _SHARE_OF_TIME_FOR_FULL_COLLECTIONS
            self._next_full_collection = began + max(gap, _LEAST_SECONDS_BETWEEN_THEM)
        self._freeze()

    def _freeze(self) -> None:
        gc.freeze()
        self._modules = len(sys.modules)


def _forget_compiled_code() -> None:
    # torch.compile keeps eight versions of a function, and runs it uncompiled from then on. It
    # also specializes by the shapes seen so far, which would make a trial depend on the others.
    frames = sys.modules.get("torch._dynamo.convert_frame")
    # Any optimizer imports the compiler, and a reset is slow enough to skip when nothing used it.
    if frames is not None and getattr(getattr(frames, "input_codes", None), "seen", True):
        sys.modules["torch._dynamo"].reset()
