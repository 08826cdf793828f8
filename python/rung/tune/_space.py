"""Ray's param_space as rung's `space` and `start_with`.

rung draws the values and walks the grid. Trials are listed here only where a sweep file cannot
express the space. That is chiefly for sample_from, which must run in this process, since it may
keep state from one trial to the next, and may return a grid.
"""

from __future__ import annotations

import contextlib
import functools
import math
import numbers
import operator
import random
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from .._base.config import Config
from .._base.notes import is_number
from .._function.objects import are_same
from .error import TuneError, unsupported
from .search.sample import Categorical, Domain, Float, Function, Integer, Normal

Place = tuple[str, ...]

# rung draws nothing inside a list, so one that holds domains becomes a mapping by index.
_SEQUENCE = "(sequence)"
_MOST_NAMED_VALUES = 12  # More numbers than this from a sample_from are shown as a range.
_MOST_VALUES_LISTED = 15_000  # In `start_with`, for a sweep file to stay within its size.


class Grid(Categorical):
    pass


class Section(dict[str, Any]):
    """A dict whose members are parameters. Any other dict is a single value."""


class ParamSpace:
    def __init__(self, param_space: Mapping[str, Any]) -> None:
        self.root = _section(param_space, ())
        self.grids = {
            p: len(it.categories) for p, it in _domains(self.root) if isinstance(it, Grid)
        }
        """The size of each grid that is not inside an option."""
        self._computed: dict[Place, list[Any]] = {}  # What each sample_from has given.
        self._preset: list[tuple[Place, Any]] = []  # The values of points_to_evaluate.

    @property
    def needs_python(self) -> bool:
        """Whether it has a sample_from, or a grid inside an option."""
        grids = sum(isinstance(node, Grid) for node in _nodes(self.root))
        return grids > len(self.grids) or any(isinstance(n, Function) for n in _nodes(self.root))

    def space(self) -> dict[str, Any]:
        """For the sweep file. Call it after the draws, which decide a sample_from's values."""
        return self._members(self.root, ())

    def varied(self) -> list[Place]:
        return [(name,) for name, node in self.root.items() if _varies(node)]

    def put(self, place: Place, domain: Domain) -> None:
        section = self.root
        for name in place[:-1]:
            if not isinstance(section.get(name), Section):
                section[name] = Section()
            section = section[name]
        section[place[-1]] = _parsed(domain, place)

    def preset(self, point: Mapping[str, Any]) -> dict[Place, Any]:
        """The values of one of points_to_evaluate, by place. space() will allow them."""
        values = dict(_presets(self.root, point, ()))
        self._preset += values.items()
        return values

    def outliers(self) -> list[tuple[Place, Any]]:
        """The values of points_to_evaluate that lie outside their domains."""
        return [pair for pair in self._preset if not _holds(at(self.root, pair[0]), pair[1])]

    def start_with(
        self,
        presets: Sequence[Mapping[Place, Any]],
        places: Sequence[Place],
        seed: int,
        *,
        draws_before_grid: bool,
    ) -> list[dict[str, Any]]:
        """A whole grid of trials for each preset, with its values and those at `places`."""
        generator, trials = random.Random(seed), []
        for preset in presets:
            config = _copied(self.root)
            for place, value in preset.items():
                _assign(config, place, value)
            for variant, computed in _variants(config, [], generator, draws_before_grid):
                for place in reversed(computed):  # A nested sample_from before its outer one.
                    _assign(variant, place, config_for_user(at(variant, place)))
                    self._computed.setdefault(place, []).append(at(variant, place))
                trials.append(_restricted_to(variant, [*places, *preset]))
                if len(trials) * (len(places) + 1) > _MOST_VALUES_LISTED:
                    raise unsupported(
                        f"more than {_MOST_VALUES_LISTED:,} values, over all trials, from "
                        "sample_from, PBT, points_to_evaluate or constant_grid_search",
                        "Use fewer samples, or work out such values in the function.",
                    )
        return trials

    def _members(self, section: Section, place: Place) -> dict[str, Any]:
        """A member that has outliers becomes a choice between its distribution and those."""
        members = {name: self._distribution(it, (*place, name)) for name, it in section.items()}
        outliers = self.outliers()
        for name in section:
            if others := [_constant(it) for where, it in outliers if where == (*place, name)]:
                members[name] = {"choice": [members[name], *others]}
        return members

    def _distribution(self, node: Any, place: Place) -> Any:
        if isinstance(node, (Float, Integer, Normal)):
            return node.distribution()
        if isinstance(node, Categorical):
            return {"choice": [self._distribution(option, place) for option in node.categories]}
        if isinstance(node, Function):
            return _distribution_of(self._computed.get(place, [None]))
        if isinstance(node, Section):
            return {"mapping_of": self._members(node, place)}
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
    if isinstance(node, dict) and list(node) == ["eval"] and isinstance(node["eval"], str):
        raise unsupported(f"{node!r} as the value of {'.'.join(place)}", "Use tune.sample_from.")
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


def at(config: Mapping[str, Any], place: Place) -> Any:
    return functools.reduce(operator.getitem, place, config)


def _assign(config: Section, place: Place, value: Any) -> None:
    at(config, place[:-1])[place[-1]] = _copied(value)


def _copied(node: Any) -> Any:
    is_section = isinstance(node, Section)
    return Section({name: _copied(each) for name, each in node.items()}) if is_section else node


def _domains(section: Section, place: Place = ()) -> Iterator[tuple[Place, Domain]]:
    """The domains that are not inside an option of another domain."""
    for name, member in section.items():
        if isinstance(member, Domain):
            yield (*place, name), member
        elif isinstance(member, Section):
            yield from _domains(member, (*place, name))


def _variants(
    config: Section, computed: list[Place], generator: random.Random, draws_before_grid: bool
) -> Iterator[tuple[Section, list[Place]]]:
    """Each configuration that `config` stands for, with the places that a sample_from has filled.

    An option, or what a sample_from returns, may hold any other domain, and even a grid.
    """
    while domains := dict(_domains(config)):
        grids = {place: node for place, node in domains.items() if isinstance(node, Grid)}
        if draws_before_grid or not grids:
            drawn = [place for place in domains if not isinstance(domains[place], (Grid, Function))]
            for place in drawn:
                _assign(config, place, domains[place].draw(generator))
            if drawn:
                continue
            if filled := _compute_one(config, domains):
                computed = [*computed, filled]
                continue
        if not grids:
            names = ", ".join(".".join(place) for place in domains)
            raise TuneError(f"the sample_from functions of {names} wait for one another")
        slowest = max(grids)  # In Ray's order, the first name varies fastest.
        for option in grids[slowest].categories:
            _assign(variant := _copied(config), slowest, option)
            yield from _variants(variant, computed, generator, draws_before_grid)
        return
    yield config, computed


def _compute_one(config: Section, domains: Mapping[Place, Domain]) -> Place | None:
    """Calls the first sample_from that needs no value which is still open."""
    for place, domain in domains.items():
        if isinstance(domain, Function):
            with contextlib.suppress(_StillOpen):
                _assign(config, place, _parsed(domain.given(_View(config)), place))
                return place
    return None


def _presets(node: Any, given: Any, place: Place) -> Iterator[tuple[Place, Any]]:
    if not isinstance(node, Section):
        yield place, given
        return
    if _SEQUENCE in node and isinstance(given, (list, tuple)):
        given = {str(index): item for index, item in enumerate(given)}
    if not isinstance(given, Mapping):
        raise unsupported(
            f"{given!r} in points_to_evaluate, for the whole of {'.'.join(place) or 'a trial'}",
            "Give it the shape that it has in param_space.",
        )
    for name, value in given.items():
        if name not in node:
            raise TuneError(
                f"points_to_evaluate gives {'.'.join((*place, str(name)))}, which param_space "
                "lacks; add it there"
            )
        yield from _presets(node[name], value, (*place, name))


def _holds(node: Any, value: Any) -> bool:
    if isinstance(node, (Float, Integer, Normal)):
        return is_number(value) and node.holds(value)
    if isinstance(node, Categorical):
        return any(_holds(option, value) for option in node.categories)
    if isinstance(node, Section):
        return isinstance(value, Mapping) and all(
            name in node and _holds(node[name], member) for name, member in value.items()
        )
    return bool(node == value) if is_number(node) and is_number(value) else are_same(node, value)


def has(config: Any, place: Place) -> bool:
    if not place:
        return True
    return isinstance(config, Mapping) and place[0] in config and has(config[place[0]], place[1:])


def _restricted_to(config: Mapping[str, Any], places: Sequence[Place]) -> dict[str, Any]:
    return {
        name: member
        if (name,) in places
        else _restricted_to(member, [p[1:] for p in places if p[0] == name])
        for name, member in config.items()
        if any(place[0] == name for place in places)
    }


def _constant(value: Any) -> Any:
    return {"value": value} if isinstance(value, Mapping) else value


def _distribution_of(values: list[Any]) -> dict[str, Any]:
    """A distribution that holds these values, as `start_with` requires of the space."""
    are_floats = all(isinstance(value, float) and math.isfinite(value) for value in values)
    if are_floats and len(set(values)) > _MOST_NAMED_VALUES:
        return {"uniform": [min(values), max(values)]}
    distinct = {_identity(value): value for value in values}
    return {"choice": [_constant(value) for value in distinct.values()]}


def _identity(value: Any) -> object:
    """A key that is equal for values that are interchangeable."""
    if type(value) is dict:
        return dict, _identity(list(value.items()))
    if type(value) in (list, tuple):
        return type(value), *map(_identity, value)
    return (type(value), value) if isinstance(value, (str, numbers.Number)) else id(value)


class _StillOpen(BaseException):
    """A sample_from has asked for a value that is still open."""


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
        if _varies(value):
            raise _StillOpen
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
