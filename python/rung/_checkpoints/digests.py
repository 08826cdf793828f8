"""Tells whether two states are the same, without keeping either."""

from __future__ import annotations

import ctypes
import hashlib
import pickle
import sys
from collections.abc import Mapping
from typing import Any

from .._base.pytorch import is_a

_MOST_VALUES_READ = 1 << 12  # Of a tensor, for a rough digest.


def digest_of(state: Any, of_parts: set[bytes] | None = None, *, rough: bool = False) -> bytes:
    """Adds the digests of the state and of all its parts to `of_parts`.

    A `rough` digest reads only a large tensor's sum and a sample, without copying it off its GPU.
    """
    digest = hashlib.sha256()
    if isinstance(state, Mapping):
        for key, value in state.items():
            digest.update(repr(key).encode() + digest_of(value, of_parts, rough=rough))
    elif isinstance(state, (list, tuple)):
        for value in state:
            digest.update(digest_of(value, of_parts, rough=rough))
    else:
        digest.update(_bytes_of(state, rough))
    if of_parts is not None:
        of_parts.add(digest.digest())
    return digest.digest()


def fingerprint(model: Any) -> bytes:
    """A digest of the parameters. Buffers and shards are left out, as they may differ by rank."""
    return digest_of([each for each in model.parameters() if not is_a(each, "DTensor")])


def _bytes_of(value: Any, rough: bool) -> Any:
    torch = sys.modules.get("torch")
    try:
        if not (torch and isinstance(value, torch.Tensor)):
            return pickle.dumps(value)
        if rough and value.layout == torch.strided and value.numel() > _MOST_VALUES_READ:
            some = value.flatten()[:: value.numel() // _MOST_VALUES_READ]
            return bytes(_memory_of(value.sum())) + bytes(_memory_of(some))
        return _memory_of(value)
    except Exception:  # What cannot be read counts as unchanged.
        return b""


def _memory_of(tensor: Any) -> Any:
    """A buffer over the tensor's values, or over a copy if they do not lie in order on the CPU."""
    torch, values = sys.modules["torch"], tensor.detach()
    values = (values.to_local() if is_a(values, "DTensor") else values).cpu()
    if values.layout != torch.strided:
        values = values.to_sparse_coo().coalesce().values()
    values = values.contiguous()
    if type(values) is not torch.Tensor:  # A subclass may have no memory of its own.
        values = torch.empty(values.shape, dtype=values.dtype, device="cpu").copy_(values)
    size = values.numel() * values.element_size()
    buffer: Any = (ctypes.c_char * size).from_address(values.data_ptr())
    buffer.owner = values
    return buffer
