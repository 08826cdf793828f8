"""Python objects in a space. The sweep, which is JSON, knows each by a stand-in such as "ReLU"."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from typing import Any

from .._base.stand_ins import is_json, is_section, unboxed, unused_stand_in

_NUMBER_KEYS = {"uniform", "loguniform", "int", "normal", "lognormal", "betavariate"}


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
        if not is_section(node):
            return self._constant(node, name, taken or [])
        if "choice" in node:
            options = node["choice"]
            if isinstance(options, (str, Mapping)) or not hasattr(options, "__iter__"):
                return node  # The engine refuses it, with its own message.
            options = list(options)
            plain = [option for option in options if is_json(option)]
            return {**node, "choice": [self._node(option, name, plain) for option in options]}
        if "value" in node:
            return {**node, "value": self._constant(node["value"], name, taken or [])}
        if is_section(node.get("mapping_of")):
            return {**node, "mapping_of": self.space_for_file(node["mapping_of"], f"{name}.")}
        return node if _NUMBER_KEYS & node.keys() else self.space_for_file(node, f"{name}.")

    def _constant(self, value: Any, name: str, taken: list[Any]) -> Any:
        if is_json(value := unboxed(value)):
            return value
        pairs = self._pairs.setdefault(name, [])
        for stand_in, thing in pairs:
            if are_same(thing, value):
                return stand_in
        stand_in = unused_stand_in(value, [*taken, *(stand_in for stand_in, _ in pairs)])
        pairs.append((stand_in, value))
        return stand_in

    def _stand_in_of(self, value: Any, name: str) -> Any:
        for stand_in, thing in self._pairs.get(name, ()):
            if are_same(thing, value):
                return stand_in
        return self.config_for_file(value, f"{name}.") if is_section(value) else value


def are_same(one: Any, other: Any) -> bool:
    try:
        return one is other or (type(one) is type(other) and (one == other) is True)
    except (ValueError, RuntimeError):  # Arrays inside tuples have no single answer.
        return False
