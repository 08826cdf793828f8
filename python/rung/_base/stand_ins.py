"""JSON in place of Python objects, such as "ReLU" for a class, since a sweep can hold only that."""

from __future__ import annotations

import enum
import functools
import itertools
import json
import math
from collections.abc import Container, Mapping
from typing import Any

from .text import shortened

_LONGEST_LABEL = 60
_MOST_ITEMS = 100  # A longer list is data, which has no place in each trial's row of a table.


def is_section(node: Any) -> bool:
    """Whether it is a mapping that a sweep file could hold, rather than an object that is one."""
    return isinstance(node, Mapping) and all(isinstance(name, str) for name in node)


def unboxed(value: Any) -> Any:
    is_scalar = type(value).__module__ == "numpy" and getattr(value, "shape", None) == ()
    return value.item() if is_scalar else value


def is_json(value: Any) -> bool:
    """Whether it comes back from a sweep file as it went in."""
    if type(value) is list:
        return len(value) <= _MOST_ITEMS and all(is_json(unboxed(item)) for item in value)
    if type(value) is dict:
        return is_section(value) and is_json(list(value.values()))
    if type(value) is float:
        return math.isfinite(value)
    if type(value) is int:
        return abs(value) < 2**63
    return value is None or type(value) in (str, bool)


def stand_in_for(value: Any) -> Any:
    """A readable name for it, which is the same in every process."""
    if is_json(value := unboxed(value)):
        return value
    if isinstance(value, (list, tuple, dict)) and len(value) > _MOST_ITEMS:
        return f"{type(value).__name__} of {len(value)}"
    if isinstance(value, (list, tuple)):
        return [stand_in_for(item) for item in value]
    if isinstance(value, functools.partial):
        given = [*map(stand_in_for, value.args)]
        given += [f"{name}={stand_in_for(item)}" for name, item in value.keywords.items()]
        text = f"{stand_in_for(value.func)}({', '.join(map(str, given))})"
    elif isinstance(value, enum.Enum):
        text = f"{type(value).__name__}.{value.name}"
    elif callable(value) and isinstance(getattr(value, "__name__", None), str):
        text = value.__name__
    elif isinstance(getattr(value, "shape", None), tuple):
        text = f"{type(value).__name__}{list(value.shape)}"
    else:
        text = " ".join(repr(value).split())
    return type(value).__name__ if " at 0x" in text else shortened(text, _LONGEST_LABEL)


def unused_stand_in(value: Any, taken: Container[Any]) -> Any:
    """Its stand-in, with a number after it if that is taken."""
    first = stand_in_for(value)
    label = first if isinstance(first, str) else json.dumps(first)
    numbered = (f"{label} #{number}" for number in itertools.count(2))
    return next(each for each in itertools.chain([first], numbered) if each not in taken)
