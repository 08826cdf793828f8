"""A trial's values, in which `optim.lr` and `optim: {lr: ...}` are two spellings of one name."""

from __future__ import annotations

import collections
import copy
from collections.abc import Iterator, Mapping
from typing import Any, NoReturn

from .errors import RungError
from .imports import when_imported


class Config(dict[str, Any]):
    """Holds each value under one spelling, and finds it under the other too."""

    def __missing__(self, name: str) -> Any:
        if isinstance(name, str):
            for section, rest in _sections_of(self, name):
                if rest in (members := Config(section)):
                    return members[rest]
            if members := Config(_members_of(self, name)):
                return members
        self._raise_missing(name)

    def _raise_missing(self, name: object) -> NoReturn:
        raise KeyError(name)

    def __contains__(self, name: object) -> bool:
        return self.get(name, self) is not self

    def get(self, name: Any, default: Any = None) -> Any:
        try:
            return self[name]
        except KeyError:
            return default

    def copy(self) -> Config:
        return type(self)(self)

    __copy__ = copy

    def __deepcopy__(self, memo: dict[int, Any]) -> Config:
        return type(self)(copy.deepcopy(dict(self), memo))

    def __reduce__(self) -> tuple[Any, ...]:
        # A config may end up in a file that torch.load(weights_only=True) reads without rung.
        sections = (name.partition(".")[0] for name in self if isinstance(name, str))
        names = [*self, *sections, *(name for name, _ in by_dotted_name(self))]
        items = {name: self[name] for name in names if name in self}
        return collections.OrderedDict, (), None, None, iter(items.items())


def resolved(defaults: Mapping[str, Any], values: Mapping[str, Any]) -> dict[str, Any]:
    """`values` over a copy of `defaults`, so that no trial can change those of the next."""
    if not (_has_dotted_name(defaults) or _has_dotted_name(values)):
        return _merged(defaults, values)
    result = _new_config()
    for layer in (copy.deepcopy(dict(defaults)), values):
        counts = collections.Counter(name for name, _ in by_dotted_name(layer))
        for name in (name for name, count in counts.items() if count > 1):
            raise RungError(f"'{name}' is given twice, dotted and nested; keep one of the two")
        for name, value in layer.items():
            _put(result, name, value)
    return result


def readable_both_ways(values: Mapping[str, Any]) -> dict[str, Any]:
    """A recorded config, as its trial saw it without defaults."""
    try:
        return resolved({}, values)
    except RungError:  # Results must stay readable, whatever the sweep was given.
        return dict(values)


def _new_config() -> Config:
    when_imported("yaml", "config", _register_with_yaml)
    return Config()


def _register_with_yaml(yaml: Any) -> None:
    # PyYAML goes by the exact class, and would refuse a subclass of dict.
    for name in ("SafeDumper", "Dumper", "CSafeDumper", "CDumper"):
        if dumper := getattr(yaml, name, None):
            dumper.add_multi_representer(Config, dumper.represent_dict)


def _merged(defaults: Mapping[str, Any], values: Mapping[str, Any]) -> dict[str, Any]:
    result = copy.deepcopy(dict(defaults)) if defaults else {}
    for name, value in values.items():
        both_nest = isinstance(value, Mapping) and isinstance(result.get(name), Mapping)
        result[name] = _merged(result[name], value) if both_nest else value
    return result


def _has_dotted_name(values: Mapping[Any, Any]) -> bool:
    return any(
        (isinstance(name, str) and "." in name)
        or (isinstance(value, Mapping) and _has_dotted_name(value))
        for name, value in values.items()
    )


def by_dotted_name(
    values: Mapping[Any, Any], prefix: str = "", separator: str = "."
) -> Iterator[tuple[str, Any]]:
    for name, value in values.items():
        if isinstance(value, Mapping):
            yield from by_dotted_name(value, f"{prefix}{name}{separator}", separator)
        else:
            yield f"{prefix}{name}", value


def _sections_of(values: Mapping[Any, Any], name: str) -> Iterator[tuple[dict[str, Any], str]]:
    """Each nested dict that the dotted `name` leads into, and the rest of the name."""
    for key, value in values.items():
        if isinstance(value, dict) and name.startswith(f"{key}."):
            yield value, name.removeprefix(f"{key}.")


def _members_of(values: Mapping[Any, Any], section: str) -> dict[str, Any]:
    """The values whose dotted names begin with `section`, by the rest of their names."""
    prefix = f"{section}."
    return {
        name.removeprefix(prefix): value
        for name, value in values.items()
        if isinstance(name, str) and name.startswith(prefix)
    }


def _put(target: dict[str, Any], name: Any, value: Any) -> None:
    """Stores a dotted name as it is, or inside its section if that exists as a dict."""
    for section, rest in _sections_of(target, name) if isinstance(name, str) else ():
        return _put(section, rest, value)
    if not isinstance(value, Mapping):
        target[name] = value
        return
    if not isinstance(dict.get(target, name), dict):
        target[name] = Config()
    for rest in _members_of(target, name):
        _put(target[name], rest, target.pop(f"{name}.{rest}"))
    for rest, member in value.items():
        _put(target[name], rest, member)
