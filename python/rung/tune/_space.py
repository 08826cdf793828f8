"""Ray's param_space as rung's `space` and `start_with`.

rung draws the values, except where Ray's meaning needs Python: then the first trials are listed.
"""

from __future__ import annotations

import itertools
import math
import random
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from .._config import Config
from .error import TuneError, unsupported
from .search.sample import Categorical, Domain, Float, Function, Integer, Normal

Place = tuple[str, ...]

# rung draws nothing inside a list, so one that holds domains becomes a mapping by index.
_SEQUENCE = "(sequence)"
_MOST_NAMED_VALUES = 12  # More numbers than this from a sample_from are shown as a range.


class Grid(Categorical):
    pass


class Section(dict[str, Any]):
    """A dict of the space, as against one that is a single value."""


class ParamSpace:
    def __init__(self, param_space: Mapping[str, Any]) -> None:
        self.root = _section(param_space, ())
        self.grids = sorted(_grids(self.root, ()), key=lambda pair: pair[0])
        self._computed: dict[Place, list[Any]] = {}  # What each sample_from has given.

    @property
    def has_functions(self) -> bool:
        return any(isinstance(node, Function) for node in _nodes(self.root))

    @property
    def is_only_grids(self) -> bool:
        return all(isinstance(node, Grid) for node in _nodes(self.root) if isinstance(node, Domain))

    def space(self) -> dict[str, Any]:
        """For the sweep file. Call it after the draws, which decide a sample_from's values."""
        return {name: self._distribution(node, (name,)) for name, node in self.root.items()}

    def varied(self) -> list[Place]:
        return [(name,) for name, node in self.root.items() if _varies(node)]

    def has(self, place: Place) -> bool:
        return _has(self.root, place)

    def put(self, place: Place, domain: Domain) -> None:
        section = self.root
        for name in place[:-1]:
            if not isinstance(section.get(name), Section):
                section[name] = Section()
            section = section[name]
        section[place[-1]] = _parsed(domain, place)

    def grid_points(self, given: Mapping[str, Any]) -> Iterator[dict[Place, Any]]:
        """Every combination of the grids that `given` leaves open, the first name's fastest."""
        grids = [(place, grid) for place, grid in reversed(self.grids) if not _has(given, place)]
        for options in itertools.product(*(grid.categories for _, grid in grids)):
            yield {place: option for (place, _), option in zip(grids, options)}

    def trial(
        self,
        given: Mapping[str, Any],
        point: Mapping[Place, Any],
        generator: random.Random,
        *,
        places: Sequence[Place],
    ) -> dict[str, Any]:
        """An entry of `start_with`: what is given, and the values at `places`."""
        config = _drawn(self.root, (), point, generator)
        _overlay(config, given)
        self._compute(config, generator)
        entry = _only(config, places)
        _overlay(entry, given)
        return entry

    def _compute(self, config: Section, generator: random.Random) -> None:
        waiting = list(_functions(config, ()))
        while waiting:
            for index, (holder, place) in enumerate(waiting):
                try:
                    value = holder[place[-1]].given(_View(config))
                except _NotYet:
                    continue
                while isinstance(value, Domain):
                    value = value.draw(generator)
                holder[place[-1]] = value
                self._computed.setdefault(place, []).append(value)
                del waiting[index]
                break
            else:
                names = ", ".join(".".join(place) for _, place in waiting)
                raise TuneError(f"the sample_from functions of {names} wait for one another")

    def _distribution(self, node: Any, place: Place) -> Any:
        if isinstance(node, (Float, Integer, Normal)):
            return node.distribution()
        if isinstance(node, Categorical):
            return {"choice": [self._distribution(option, place) for option in node.categories]}
        if isinstance(node, Function):
            return _holding(self._computed.get(place, [None]))
        if isinstance(node, Section):
            members = {name: self._distribution(it, (*place, name)) for name, it in node.items()}
            return {"mapping_of": members}
        return _constant(node)


def config_for_user(value: Any) -> Any:
    """A trial's values in the shape of param_space: plain dicts, lists and tuples."""
    if type(value) not in (dict, Config, Section):
        return value
    members = {name: config_for_user(member) for name, member in value.items()}
    kind = members.pop(_SEQUENCE, None)
    if kind is None:
        return members
    items = [members[str(index)] for index in range(len(members))]
    return tuple(items) if kind == "tuple" else items


def _section(members: Mapping[Any, Any], place: Place) -> Section:
    for name in (name for name in members if not isinstance(name, str)):
        raise TuneError(f"param_space has the key {name!r} beside a domain; names must be strings")
    return Section({name: _parsed(member, (*place, name)) for name, member in members.items()})


def _parsed(node: Any, place: Place) -> Any:
    if isinstance(node, dict) and list(node) == ["grid_search"]:
        return Grid([_parsed(option, place) for option in node["grid_search"]])
    if isinstance(node, Categorical):
        return Categorical([_parsed(option, place) for option in node.categories])
    if isinstance(node, (list, tuple)) and _has_domain(node):
        kind = "tuple" if isinstance(node, tuple) else "list"
        return _section({**{str(i): item for i, item in enumerate(node)}, _SEQUENCE: kind}, place)
    is_plain = type(node) is dict and node and all(isinstance(name, str) for name in node)
    if is_plain or (isinstance(node, dict) and _has_domain(node)):
        return _section(node, place)
    if (package := type(node).__module__.partition(".")[0]) in ("hyperopt", "optuna", "ray"):
        raise unsupported(
            f"{package}'s own {type(node).__name__} as the domain of {'.'.join(place)}",
            "Write it with the functions of rung.tune, such as tune.uniform and tune.choice.",
        )
    return node


def _has_domain(node: Any) -> bool:
    if isinstance(node, dict):
        return "grid_search" in node or any(map(_has_domain, node.values()))
    return (
        any(map(_has_domain, node)) if isinstance(node, (list, tuple)) else isinstance(node, Domain)
    )


def _nodes(node: Any) -> Iterator[Any]:
    yield node
    if isinstance(node, (Section, Categorical)):
        for child in node.values() if isinstance(node, Section) else node.categories:
            yield from _nodes(child)


def _varies(node: Any) -> bool:
    return any(isinstance(each, Domain) for each in _nodes(node))


def _grids(node: Any, place: Place) -> Iterator[tuple[Place, Grid]]:
    if isinstance(node, Section):
        for name, member in node.items():
            yield from _grids(member, (*place, name))
    elif any(isinstance(each, Grid) and each is not node for each in _nodes(node)):
        raise unsupported(
            f"a grid_search inside an option of {'.'.join(place)}",
            "List every combination as an option of one grid_search.",
        )
    elif isinstance(node, Grid):
        yield place, node


def _drawn(node: Any, place: Place, point: Mapping[Place, Any], generator: random.Random) -> Any:
    """With each sample_from left where it stands."""
    if isinstance(node, Section):
        return Section({n: _drawn(it, (*place, n), point, generator) for n, it in node.items()})
    if isinstance(node, Function) or not isinstance(node, Domain):
        return node
    if isinstance(node, Grid):
        return _drawn(point.get(place), place, point, generator)
    return _drawn(node.draw(generator), place, point, generator)


def _functions(section: Section, place: Place) -> Iterator[tuple[Section, Place]]:
    for name, member in section.items():
        if isinstance(member, Function):
            yield section, (*place, name)
        elif isinstance(member, Section):
            yield from _functions(member, (*place, name))


def _has(config: Any, place: Place) -> bool:
    if not place:
        return True
    return isinstance(config, Mapping) and place[0] in config and _has(config[place[0]], place[1:])


def _only(config: Mapping[str, Any], places: Sequence[Place]) -> dict[str, Any]:
    return {
        name: member
        if (name,) in places
        else _only(member, [p[1:] for p in places if p[0] == name])
        for name, member in config.items()
        if any(place[0] == name for place in places)
    }


def _overlay(config: dict[str, Any], given: Mapping[str, Any]) -> None:
    for name, value in given.items():
        if isinstance(value, Mapping) and isinstance(config.get(name), dict):
            _overlay(config[name], value)
        else:
            config[name] = value


def _constant(value: Any) -> Any:
    return {"value": value} if isinstance(value, Mapping) else value


def _holding(values: list[Any]) -> dict[str, Any]:
    """A distribution that could have given these."""
    are_floats = all(isinstance(value, float) and math.isfinite(value) for value in values)
    if are_floats and len(set(values)) > _MOST_NAMED_VALUES:
        return {"uniform": [min(values), max(values)]}
    simple = (str, int, float, type(None))
    distinct = {(type(v), v) if isinstance(v, simple) else id(v): v for v in values}
    return {"choice": [_constant(value) for value in distinct.values()]}


class _NotYet(BaseException):
    """A sample_from has asked for the value of another, which must go first."""


class _View(Mapping[str, Any]):
    """What a sample_from gets: both the config, and the older `spec` that holds it."""

    def __init__(self, section: Section) -> None:
        self._section = section

    def __getitem__(self, name: str) -> Any:
        if name == "config" and name not in self._section:
            return self
        value = self._section[name]
        if isinstance(value, Section) and _SEQUENCE not in value:
            return _View(value)
        if any(isinstance(node, Function) for node in _nodes(value)):
            raise _NotYet
        return config_for_user(value)

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(f"param_space has no '{name}'") from None

    def __iter__(self) -> Iterator[str]:
        return iter(self._section)

    def __len__(self) -> int:
        return len(self._section)
