"""Tells whether two states are the same, without keeping either."""

from __future__ import annotations

import hashlib
import pickle
import sys
from collections.abc import Mapping
from typing import Any

_MOST_VALUES_READ = 1 << 12  # Of a tensor, for a rough digest.


def digest_of(state: Any, of_parts: set[bytes] | None = None, *, rough: bool = False) -> bytes:
    """Adds the digests of the state and of all its parts to `of_parts`.

    A `rough` one takes a large tensor by its sum and some of its values, where it lies.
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


def _bytes_of(value: Any, rough: bool) -> Any:
    torch = sys.modules.get("torch")
    try:
        if not (torch and isinstance(value, torch.Tensor)):
            return pickle.dumps(value)
        from .modules import bytes_of

        if rough and value.layout == torch.strided and value.numel() > _MOST_VALUES_READ:
            some = value.flatten()[:: value.numel() // _MOST_VALUES_READ]
            return bytes(bytes_of(value.sum())) + bytes(bytes_of(some))
        return bytes_of(value)
    except Exception:  # What cannot be read counts as unchanged.
        return b""
