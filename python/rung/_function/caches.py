"""Functions under functools.cache, whose results last from trial to trial in one process."""

from __future__ import annotations

import functools
from typing import Any, Callable

CACHED_FUNCTION = type(functools.cache(len))

_caches: dict[int, Any] = {}


def reduce_cached(function: Any) -> tuple[Any, ...]:
    """Python would pickle only its name, which means nothing outside the notebook."""
    return _cached, (id(function), function.__wrapped__, function.cache_parameters())


def _cached(key: int, function: Callable[..., Any], parameters: dict[str, Any]) -> Any:
    if key not in _caches:
        _caches[key] = functools.lru_cache(**parameters)(function)
    return _caches[key]
