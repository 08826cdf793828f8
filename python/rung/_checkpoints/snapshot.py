"""A copy of the weights at one moment, which can tell whether they have changed since."""

from __future__ import annotations

import copy
import functools
import pickle
import sys
from collections.abc import Iterator, Mapping
from typing import Any, Callable

from .host_memory import HostMemory

# In 64-bit words. It is odd, so that flipping the sign of every word changes a row's sum.
_CHECKSUM_ROW = 1021


class Snapshot:
    """Holds a state dict in host memory. Nothing that later happens to the model reaches it."""

    def __init__(self, state: Any, recycled: Snapshot | None = None) -> None:
        """Reuses the memory of `recycled`, which is much faster to fill than fresh memory."""
        self._pickled = None if "torch" in sys.modules else pickle.dumps(state)
        # Tied weights stay tied, and are stored once.
        originals = {_place(tensor): tensor.detach() for tensor in _plain_tensors_in(state)}
        spare: list[Any] = recycled._tensors if recycled else []
        self._tensors: list[Any] = _copies_of([*originals.values()], spare)
        self._checksums = {
            id(copied): checksum_of(original)
            for original, copied in zip(originals.values(), self._tensors)
            if _is_on_gpu(original)
        }
        copies = dict(zip(originals, self._tensors))
        self._state = _with_copies(state, copies) if self._pickled is None else None
        for device in {original.device for original in originals.values() if original.is_cuda}:
            sys.modules["torch"].cuda.current_stream(device).synchronize()

    @property
    def state(self) -> Any:
        return self._state if self._pickled is None else pickle.loads(self._pickled)

    @property
    def size(self) -> int:
        """The bytes of its tensors."""
        return size_of(self._tensors)

    def matches(self, state: Any) -> bool:
        """Goes by the values, since a write through `.data` leaves no other trace."""
        if self._pickled is None:
            return same(self._state, state, self._checksums)
        return self._pickled == pickle.dumps(state)


def _copies_of(originals: list[Any], spares: list[Any]) -> list[Any]:
    """Copies from a GPU are asynchronous, so the caller must synchronize."""
    reused = {
        index: spare
        for index, (original, spare) in enumerate(zip(originals, spares))
        if _form(spare) == _form(original) and not spare.is_inference()
    }
    memory = HostMemory([each for index, each in enumerate(originals) if index not in reused])
    return [
        (reused[index] if index in reused else memory.empty_like(original)).copy_(
            original, non_blocking=original.is_cuda
        )
        for index, original in enumerate(originals)
    ]


def _with_copies(state: Any, copies: Mapping[tuple[Any, ...], Any]) -> Any:
    torch = sys.modules["torch"]

    def copy_of(_: str, part: Any) -> Any:
        if not isinstance(part, torch.Tensor) or torch.nn.parameter.is_lazy(part):
            return copy.deepcopy(part)
        return copies[_place(part)] if is_plain(part) else part.detach().cpu().clone()

    return with_replaced(state, lambda part: not _is_container(part), copy_of)


def with_replaced(
    state: Any, is_wanted: Callable[[Any], bool], replace: Callable[[str, Any], Any], path: str = ""
) -> Any:
    """A copy of the containers, with replace(dotted name, part) for each part that is wanted."""

    def inner(key: Any, value: Any) -> Any:
        return with_replaced(value, is_wanted, replace, f"{path}.{key}" if path else str(key))

    if is_wanted(state):
        return replace(path, state)
    if isinstance(state, dict):
        result = copy.copy(state)  # Keeps the layers' versions, which are an attribute.
        for key, value in state.items():  # A Counter's update() would add to its values.
            result[key] = inner(key, value)
        return result
    return type(state)(inner(*each) for each in enumerate(state)) if _is_container(state) else state


def _is_container(part: Any) -> bool:
    return isinstance(part, dict) or type(part) in (list, tuple)


def _plain_tensors_in(state: Any) -> Iterator[Any]:
    if _is_container(state):
        for part in state.values() if isinstance(state, dict) else state:
            yield from _plain_tensors_in(part)
    elif "torch" in sys.modules and is_plain(state):
        yield state


def size_of(state: Any) -> int:
    """The bytes of the tensors in a state dict."""
    return sum(tensor.nbytes for tensor in _plain_tensors_in(state))


def _is_on_gpu(tensor: Any) -> bool:
    return bool(tensor.is_cuda)


def checksum_of(tensor: Any) -> Any:
    """A thousandth of the tensor's size, on its device. To compare the whole would take a copy.

    Its bytes are laid out as a table, and summed by row and by column. A change goes unnoticed only
    if it cancels exactly in every row and in every column.
    """
    torch = sys.modules["torch"]
    flat = tensor.detach().resolve_conj().contiguous().view(-1)
    # A tensor of one element may have any stride, and one within another may begin anywhere.
    is_whole = flat.stride() == (1,) and flat.storage_offset() == 0
    data = (flat if is_whole else flat.clone(memory_format=torch.contiguous_format)).view(
        torch.uint8
    )
    end = len(data) - len(data) % (8 * _CHECKSUM_ROW)
    if end == 0:
        return data.clone()
    table = data[:end].view(torch.int64).view(-1, _CHECKSUM_ROW)
    return torch.cat([table.sum(0).view(torch.uint8), table.sum(1).view(torch.uint8), data[end:]])


def is_plain(tensor: Any) -> bool:
    """Whether it is a dense tensor of no subclass."""
    torch = sys.modules["torch"]
    return (
        type(tensor) in (torch.Tensor, torch.nn.Parameter)
        and tensor.layout == torch.strided
        and not (tensor.is_quantized or tensor.is_nested)
    )


def _form(tensor: Any) -> tuple[Any, ...]:
    return tensor.dtype, tensor.shape, tensor.stride()


def _place(tensor: Any) -> tuple[Any, ...]:
    return tensor.device, tensor.data_ptr(), *_form(tensor)


def same(first: Any, second: Any, checksums: Mapping[int, Any] | None = None) -> bool:
    """Whether two states are equal bit for bit. A wrong False only costs an extra file.

    `checksums` stand for some of the first's tensors, by their id.
    """
    torch = sys.modules["torch"]
    if isinstance(first, dict) and isinstance(second, dict):
        return first.keys() == second.keys() and all(
            same(first[key], second[key], checksums) for key in first
        )
    if isinstance(first, (list, tuple)) and isinstance(second, (list, tuple)):
        return len(first) == len(second) and all(
            same(a, b, checksums) for a, b in zip(first, second)
        )
    if not (isinstance(first, torch.Tensor) and isinstance(second, torch.Tensor)):
        return type(first) is type(second) and pickle.dumps(first) == pickle.dumps(second)
    if torch.nn.parameter.is_lazy(first) or torch.nn.parameter.is_lazy(second):
        return type(first) is type(second)
    if (first.dtype, first.layout, first.shape) != (second.dtype, second.layout, second.shape):
        return False
    if is_plain(first) and is_plain(second):
        checksum = checksums.get(id(first)) if checksums else None
        if checksum is not None and checksum.device == second.device:
            return bool(torch.equal(checksum, checksum_of(second)))
        return _place(first) == _place(second) or _same_bytes(first, second)
    if first.layout != torch.strided:
        first, second = (each.to_sparse_coo().coalesce() for each in (first, second))
        return same((first.indices(), first.values()), (second.indices(), second.values()))
    try:
        return bool(torch.equal(first.cpu(), second.cpu()))
    except (RuntimeError, TypeError):  # A tensor subclass need not implement it.
        return False


def _same_bytes(first: Any, second: Any) -> bool:
    # torch.equal is several times slower, and finds a diverged model unlike itself.
    first, second = (each.detach().cpu().contiguous() for each in (first, second))
    size = first.numel() * first.element_size()
    return size == 0 or _memcmp()(first.data_ptr(), second.data_ptr(), size) == 0


@functools.cache
def _memcmp() -> Callable[[int, int, int], int]:
    import ctypes

    function = ctypes.CDLL(None).memcmp
    function.argtypes = [ctypes.c_void_p, ctypes.c_void_p, ctypes.c_size_t]
    return function
