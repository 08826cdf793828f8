"""Settings from Python, as the `rung` program takes them."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from typing import Any

from .._base.errors import RungError


def to_yaml(value: Any) -> str:
    try:  # YAML reads JSON.
        return json.dumps(value, default=_plain, ensure_ascii=False, allow_nan=False, indent=2)
    except (TypeError, ValueError) as error:
        raise RungError(f"the sweep cannot be written as a file: {error}") from None


def assignments(settings: Mapping[str, Any] | None) -> list[str]:
    """For --set."""
    return [f"{name}={to_yaml(value)}" for name, value in (settings or {}).items()]


def _plain(thing: Any) -> Any:
    if isinstance(thing, os.PathLike):
        return os.fspath(thing)
    if isinstance(thing, Mapping):
        return dict(thing)
    if isinstance(thing, range):
        return list(thing)
    if hasattr(thing, "tolist"):
        return thing.tolist()
    raise RungError(
        f"a sweep can hold numbers, strings, lists and dicts, but not {thing!r}. Put a name in its "
        "place, and look that up in the training script. Only the space of rung.run(function) "
        "may hold other objects."
    )
