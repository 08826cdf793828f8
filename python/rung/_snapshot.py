"""A copy of the weights at one moment, which can tell whether they have changed since."""

from __future__ import annotations

import copy
import functools
import sys
from typing import Any, Callable


class Snapshot:
    """Holds a state dict in host memory. Nothing that later happens to the model reaches it."""

    def __init__(self, state: Any, recycled: Snapshot | None = None) -> None:
        """Takes over the memory of `recycled`, which is much faster to fill than fresh memory."""
        self._pickled = None if "torch" in sys.modules else _pickled(state)
        self._tensors: list[Any] = []
        self._spares = iter(recycled._tensors if recycled else ())
        self._state = self._copied(state, {}) if self._pickled is None else None
        del self._spares

    @property
    def state(self) -> Any:
        if self._pickled is None:
            return self._state
        import pickle

        return pickle.loads(self._pickled)

    @property
    def size(self) -> int:
        """The bytes of its tensors."""
        return size_of(self._tensors)

    def matches(self, state: Any) -> bool:
        """Goes by the values, since a write through `.data` leaves no other trace."""
        if self._pickled is None:
            return same(self._state, state)
        return self._pickled == _pickled(state)

    def _copied(self, part: Any, copies: dict[tuple[Any, ...], Any]) -> Any:
        torch = sys.modules["torch"]
        if isinstance(part, dict):
            result = copy.copy(part)  # Keeps the layers' versions, which are an attribute.
            result.update({key: self._copied(value, copies) for key, value in part.items()})
            return result
        if type(part) in (list, tuple):
            return type(part)(self._copied(value, copies) for value in part)
        if not isinstance(part, torch.Tensor) or torch.nn.parameter.is_lazy(part):
            return copy.deepcopy(part)
        if not _is_plain(part):
            return part.detach().cpu().clone()
        if (place := _place(part)) not in copies:  # Tied weights stay tied, and are stored once.
            spare = next(self._spares, None)
            if spare is None or spare.is_inference() or _form(spare) != _form(part):
                copies[place] = part.detach().to("cpu", copy=True)
            else:
                copies[place] = spare.copy_(part.detach())
            self._tensors.append(copies[place])
        return copies[place]


def size_of(state: Any) -> int:
    """The bytes of the tensors in a state dict."""
    if isinstance(state, (dict, list, tuple)):
        return sum(map(size_of, state.values() if isinstance(state, dict) else state))
    torch = sys.modules.get("torch")
    if torch is None or not isinstance(state, torch.Tensor) or not _is_plain(state):
        return 0
    return int(state.numel() * state.element_size())


def _pickled(state: Any) -> bytes:
    import pickle

    return pickle.dumps(state)


def _is_plain(tensor: Any) -> bool:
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


def same(first: Any, second: Any) -> bool:
    """Whether two states are equal bit for bit. In doubt they are not, which only costs a file."""
    torch = sys.modules["torch"]
    if isinstance(first, dict) and isinstance(second, dict):
        return first.keys() == second.keys() and all(same(first[key], second[key]) for key in first)
    if isinstance(first, (list, tuple)) and isinstance(second, (list, tuple)):
        return len(first) == len(second) and all(map(same, first, second))
    if not (isinstance(first, torch.Tensor) and isinstance(second, torch.Tensor)):
        return type(first) is type(second) and _pickled(first) == _pickled(second)
    if torch.nn.parameter.is_lazy(first) or torch.nn.parameter.is_lazy(second):
        return type(first) is type(second)
    if (first.dtype, first.layout, first.shape) != (second.dtype, second.layout, second.shape):
        return False
    if _is_plain(first) and _is_plain(second):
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
