"""Frees what a trial left behind, so that the next has as much room as the first."""

from __future__ import annotations

import gc
import sys


class Memory:
    """Made before the first trial. What exists by then is never searched for garbage."""

    def __init__(self) -> None:
        self._freeze()

    def release(self) -> None:
        _forget_compiled_code()
        gc.collect()  # Python goes by the number of objects, and overlooks a few huge arrays.
        if len(sys.modules) > self._modules:
            self._freeze()
        torch = sys.modules.get("torch")
        if torch is not None and torch.cuda.is_initialized():
            torch.cuda.empty_cache()  # Another process may share the GPU.
            for device in range(torch.cuda.device_count()):
                torch.cuda.reset_peak_memory_stats(device)
                torch.cuda.reset_accumulated_memory_stats(device)

    def _freeze(self) -> None:
        gc.freeze()  # Spares every later collection a walk through all of PyTorch.
        self._modules = len(sys.modules)


def _forget_compiled_code() -> None:
    # torch.compile keeps eight versions of a function, and runs it uncompiled from then on. It
    # also specializes by the shapes seen so far, which would make a trial depend on the others.
    frames = sys.modules.get("torch._dynamo.convert_frame")
    # Any optimizer imports the compiler, and a reset is slow enough to skip when nothing used it.
    if frames is not None and getattr(getattr(frames, "input_codes", None), "seen", True):
        sys.modules["torch._dynamo"].reset()
