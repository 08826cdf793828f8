"""A trial's notes: the values that it records besides its metrics."""

from __future__ import annotations

import json
import math
import os
from collections.abc import Mapping
from typing import Any

from .errors import RungError
from .text import shortened

_MOST_BYTES = 64 << 10  # The trial protocol's limit.
_LONGEST_REPR = 1_000


class Notes:
    """One attempt's notes. Their size is checked here, so that the error has the user's line."""

    def __init__(self) -> None:
        self._notes: dict[str, Any] = {}

    def add(self, notes: Mapping[Any, Any]) -> dict[str, Any]:
        """Returns them as JSON can hold them."""
        for name, value in notes.items():  # Before a huge array is turned into lists.
            if _element_count(value) > _MOST_BYTES:
                raise _too_large([name])
        added: dict[str, Any] = as_json(notes)
        merged = {**self._notes, **added}
        text = json.dumps(merged, ensure_ascii=False, separators=(",", ":"))
        if len(text.encode(errors="replace")) > _MOST_BYTES:
            raise _too_large(list(added))
        self._notes = merged
        return added


def _too_large(names: list[str]) -> RungError:
    return RungError(
        f"with {shortened(', '.join(map(repr, names)), 200)}, the trial's notes take over "
        f"{_MOST_BYTES >> 10} KiB. Write large values to a file with trial.report(..., save=...)."
    )


def _element_count(value: Any) -> int:
    shape = getattr(value, "shape", None)
    return math.prod(shape) if isinstance(shape, tuple) else 1


def as_json(value: Any) -> Any:
    if hasattr(value, "tolist") and not isinstance(value, type):
        value = value.tolist()
    if isinstance(value, float):
        return value if math.isfinite(value) else str(value)
    if value is None or isinstance(value, (str, int)):
        return value
    if isinstance(value, Mapping):
        return {str(name): as_json(member) for name, member in value.items()}
    if isinstance(value, (list, tuple, set, frozenset)):
        return [as_json(member) for member in value]
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    return shortened(repr(value), _LONGEST_REPR)


def is_number(value: Any) -> bool:
    """Whether it is a number, or an array or tensor of one. True and False do not count."""
    if isinstance(value, type) or _element_count(value) != 1:
        return False
    if hasattr(value, "shape") and hasattr(value, "item"):
        value = value.item()
    return hasattr(value, "__float__") and not isinstance(value, (bool, complex))


def split_result(
    result: Mapping[Any, Any], metric: str | None, prefix: str = ""
) -> tuple[dict[str, Any], dict[str, Any]]:
    """A returned dict's numbers, by dotted name, and the rest. The metric is always a number."""
    metrics, notes = {}, {}
    for name, value in result.items():
        if isinstance(value, Mapping) and value:
            numbers, rest = split_result(value, metric, f"{prefix}{name}.")
            metrics.update(numbers)
            if rest:
                notes[str(name)] = rest
        elif is_number(value) or f"{prefix}{name}" == metric:
            metrics[f"{prefix}{name}"] = value
        else:
            notes[str(name)] = value
    return metrics, notes
