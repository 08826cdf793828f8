"""Keeps large arrays out of the pickle, in a file that every rank maps.

Pickle's out-of-band buffers do this for NumPy, and so for pandas, SciPy and Arrow. This module
does the same for PyTorch's tensors, and for the arrays that NumPy would copy.
"""

from __future__ import annotations

import mmap
import pickle
import sys
from pathlib import Path
from typing import Any, BinaryIO

_LARGE = 64 << 10  # Bytes.
_ALIGNMENT = 4096


class ArrayWriter:
    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self.places: list[tuple[int, int]] = []

    def offer(self, buffer: pickle.PickleBuffer) -> bool:
        """Pickle's buffer_callback: returns true for a buffer that should stay in the pickle."""
        with buffer.raw() as data:
            if data.nbytes < _LARGE:
                return True
            self._file.write(bytes(-self._file.tell() % _ALIGNMENT))
            self.places.append((self._file.tell(), data.nbytes))
            self._file.write(data)
        return False


def mapped(path: Path, places: list[tuple[int, int]]) -> list[memoryview]:
    """Processes share the pages until one writes, and what it writes never reaches the file."""
    if not places:
        return []
    with open(path, "rb") as file:
        whole = memoryview(mmap.mmap(file.fileno(), sum(places[-1]), access=mmap.ACCESS_COPY))
    return [whole[offset : offset + size] for offset, size in places]


def reduce_array(thing: Any) -> Any:
    """For reducer_override: NotImplemented unless it is a large array that needs help."""
    numpy, torch, kind = sys.modules.get("numpy"), sys.modules.get("torch"), type(thing)
    is_array = numpy is not None and kind in (numpy.ndarray, numpy.memmap)
    if numpy and is_array and thing.nbytes >= _LARGE and not thing.dtype.hasobject:
        plain = numpy.asarray(thing)
        if plain.dtype.kind in "mM":  # Dates and durations offer no buffer.
            return _viewed, (plain.view("int64"), plain.dtype)
        return (plain if plain.flags.forc else plain.copy(order="K")).__reduce_ex__(5)
    if kind is getattr(torch, "TypedStorage", None) and _is_large(thing._untyped_storage):
        return _typed_storage, (thing._untyped_storage, thing.dtype)
    if kind is getattr(torch, "UntypedStorage", None) and _is_large(thing):
        import ctypes

        memory = (ctypes.c_ubyte * thing.nbytes()).from_address(thing.data_ptr())
        return _untyped_storage, (pickle.PickleBuffer(memory),)
    return NotImplemented


def _is_large(storage: Any) -> bool:
    return bool(storage.device.type == "cpu" and storage.nbytes() >= _LARGE)


def _viewed(array: Any, dtype: Any) -> Any:
    return array.view(dtype)


def _untyped_storage(buffer: memoryview) -> Any:
    import torch

    return torch.frombuffer(buffer, dtype=torch.uint8).untyped_storage()


def _typed_storage(storage: Any, dtype: Any) -> Any:
    import torch

    return torch.TypedStorage(wrap_storage=storage, dtype=dtype, _internal=True)
