"""PBT's hyperparam_mutations. rung changes a value within its domain, so these become domains."""

from __future__ import annotations

import dataclasses
import math
import statistics
import warnings
from collections.abc import Iterator, Mapping
from typing import Any

from ._space import Place
from .error import unsupported
from .search.sample import Categorical, Domain, Float, Function, Integer, Normal

_DRAWS = 1_000
_MOST_OPTIONS = 50


def mutation_domains(
    mutations: Mapping[str, Any], at: Place = ()
) -> Iterator[tuple[Place, Domain]]:
    for name, given in mutations.items():
        place = (*at, name)
        if isinstance(given, Mapping):
            yield from mutation_domains(given, place)
        elif isinstance(given, (list, tuple)):
            yield place, Categorical(list(given))
        elif isinstance(given, Domain) and not isinstance(given, Function):
            yield place, given
        elif callable(given):
            yield place, _fitted_domain(".".join(place), [given() for _ in range(_DRAWS)])
        else:
            raise unsupported(
                f"{given!r} in hyperparam_mutations, for {'.'.join(place)}",
                "Give a list, or a domain such as tune.uniform(...).",
            )


def _fitted_domain(name: str, draws: list[Any]) -> Domain:
    """A domain that fits a function's values. The engine cannot call the function itself."""
    distinct = list({repr(value): value for value in draws}.values())
    if not all(hasattr(value, "__float__") for value in distinct):
        return Categorical(distinct[:_MOST_OPTIONS])
    if len(distinct) <= _MOST_OPTIONS:
        return Categorical(sorted(distinct))
    low, high, middle = min(draws), max(draws), statistics.median(draws)
    log = bool(low > 0 and abs(middle - (low * high) ** 0.5) < abs(middle - (low + high) / 2))
    are_whole = all(hasattr(value, "__index__") for value in distinct)
    warnings.warn(
        f"rung cannot call the function that hyperparam_mutations has for {name}. Going by "
        f"{_DRAWS:,} of its values, it draws {'log-' if log else ''}uniformly from {low:.4g} to "
        f"{high:.4g}. Give a domain such as tune.uniform(...) to choose for yourself.",
        stacklevel=2,
    )
    return Integer(int(low), int(high), log) if are_whole else Float(float(low), float(high), log)


def widened(name: str, domain: Domain, starts: list[Any]) -> Domain:
    """The domain, extended to hold the values that the population starts from."""
    if isinstance(domain, Categorical):
        options = list(domain.categories)
        for value in starts:
            options += [] if value in options else [value]
        is_ordered = all(isinstance(option, (int, float)) for option in options)
        has_grown = len(options) > len(domain.categories)
        return Categorical(sorted(options) if is_ordered and has_grown else options)
    if not all(hasattr(value, "__float__") for value in starts):
        raise unsupported(
            f"mutating {name} as a number, when param_space starts it at another kind of value",
            "Give hyperparam_mutations a list of its values.",
        )
    if isinstance(domain, Normal):
        return domain
    assert isinstance(domain, (Float, Integer))
    if isinstance(domain, Float) and all(isinstance(value, int) for value in starts):
        # In Ray, what starts as an integer stays one.
        domain = Integer(math.ceil(domain.lower), math.floor(domain.upper), domain.log)
    low = min(domain.lower, *starts)
    log = domain.log and low > 0
    if isinstance(domain, Float):
        return dataclasses.replace(domain, lower=low, upper=max(domain.upper, *starts), log=log)
    step = domain.step if all(value % domain.step == 0 for value in starts) else 1
    return Integer(low, max(domain.last, *starts), log, step)
