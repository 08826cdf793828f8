"""Python objects in a space. The sweep, which is JSON, knows each by a stand-in such as "ReLU"."""

from __future__ import annotations

import copy
import enum
import functools
import itertools
import json
import math
from collections.abc import Mapping
from typing import Any

from .._base.text import shortened

_NUMBER_KEYS = {"uniform", "loguniform", "int", "normal", "lognormal", "betavariate"}
_LONGEST_LABEL = 60
_MOST_ITEMS = 100  # A longer list is data, which has no place in each trial's row of a table.


class Objects:
    """The objects of one space, by the dotted name under which a config has their stand-ins."""

    def __init__(self) -> None:
        self._pairs: dict[str, list[tuple[Any, Any]]] = {}

    def space_for_file(self, space: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
        """`space` with stand-ins for the objects, which are remembered."""
        return {name: self._node(node, f"{prefix}{name}") for name, node in space.items()}

    def config_for_file(self, config: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
        """A configuration of that space, such as one of `start_with`, with the same stand-ins."""
        return {name: self._stand_in_of(value, f"{prefix}{name}") for name, value in config.items()}

    def restored(self, config: dict[str, Any], prefix: str = "") -> dict[str, Any]:
        """A copy of a trial's `config`, with the objects in it."""
        result = copy.copy(config)
        for name, value in config.items():
            pairs = self._pairs.get(f"{prefix}{name}", ())
            if found := [thing for stand_in, thing in pairs if stand_in == value]:
                result[name] = found[0]
            elif isinstance(value, dict):
                result[name] = self.restored(value, f"{prefix}{name}.")
        return result

    def by_name(self) -> dict[str, Any]:
        """Each name's object, or a list if it has several."""
        lists = {name: [thing for _, thing in pairs] for name, pairs in self._pairs.items()}
        return {name: things[0] if len(things) == 1 else things for name, things in lists.items()}

    def _node(self, node: Any, name: str, taken: list[Any] | None = None) -> Any:
        if not _is_section(node):
            return self._constant(node, name, taken or [])
        if "choice" in node:
            options = node["choice"]
            if isinstance(options, (str, Mapping)) or not hasattr(options, "__iter__"):
                return node  # The engine refuses it, with its own message.
            options = list(options)
            plain = [option for option in options if _is_json(option)]
            return {**node, "choice": [self._node(option, name, plain) for option in options]}
        if "value" in node:
            return {**node, "value": self._constant(node["value"], name, taken or [])}
        if _is_section(node.get("mapping_of")):
            return {**node, "mapping_of": self.space_for_file(node["mapping_of"], f"{name}.")}
        return node if _NUMBER_KEYS & node.keys() else self.space_for_file(node, f"{name}.")

    def _constant(self, value: Any, name: str, taken: list[Any]) -> Any:
        if _is_json(value := _unboxed(value)):
            return value
        pairs = self._pairs.setdefault(name, [])
        for stand_in, thing in pairs:
            if are_same(thing, value):
                return stand_in
        first = _stand_in(value)
        label = first if isinstance(first, str) else json.dumps(first)
        numbered = (f"{label} #{number}" for number in itertools.count(2))
        taken = [*taken, *(stand_in for stand_in, _ in pairs)]
        stand_in = next(each for each in itertools.chain([first], numbered) if each not in taken)
        pairs.append((stand_in, value))
        return stand_in

    def _stand_in_of(self, value: Any, name: str) -> Any:
        for stand_in, thing in self._pairs.get(name, ()):
            if are_same(thing, value):
                return stand_in
        return self.config_for_file(value, f"{name}.") if _is_section(value) else value


def _is_section(node: Any) -> bool:
    """Whether it is a mapping that a sweep file could hold, rather than an object that is one."""
    return isinstance(node, Mapping) and all(isinstance(name, str) for name in node)


def _unboxed(value: Any) -> Any:
    is_scalar = type(value).__module__ == "numpy" and getattr(value, "shape", None) == ()
    return value.item() if is_scalar else value


def _is_json(value: Any) -> bool:
    """Whether it comes back from a sweep file as it went in."""
    if type(value) is list:
        return len(value) <= _MOST_ITEMS and all(_is_json(_unboxed(item)) for item in value)
    if type(value) is dict:
        return _is_section(value) and _is_json(list(value.values()))
    if type(value) is float:
        return math.isfinite(value)
    if type(value) is int:
        return abs(value) < 2**63
    return value is None or type(value) in (str, bool)


def are_same(one: Any, other: Any) -> bool:
    try:
        return one is other or (type(one) is type(other) and (one == other) is True)
    except (ValueError, RuntimeError):  # Arrays inside tuples have no single answer.
        return False


def _stand_in(value: Any) -> Any:
    """A readable name for it, which is the same in every process."""
    if _is_json(value := _unboxed(value)):
        return value
    if isinstance(value, (list, tuple, dict)) and len(value) > _MOST_ITEMS:
        return f"{type(value).__name__} of {len(value)}"
    if isinstance(value, (list, tuple)):
        return [_stand_in(item) for item in value]
    if isinstance(value, functools.partial):
        given = [*map(_stand_in, value.args)]
        given += [f"{name}={_stand_in(item)}" for name, item in value.keywords.items()]
        text = f"{_stand_in(value.func)}({', '.join(map(str, given))})"
    elif isinstance(value, enum.Enum):
        text = f"{type(value).__name__}.{value.name}"
    elif callable(value) and isinstance(getattr(value, "__name__", None), str):
        text = value.__name__
    elif isinstance(getattr(value, "shape", None), tuple):
        text = f"{type(value).__name__}{list(value.shape)}"
    else:
        text = " ".join(repr(value).split())
    return type(value).__name__ if " at 0x" in text else shortened(text, _LONGEST_LABEL)
