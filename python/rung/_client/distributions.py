"""A space's distributions as functions. Each returns what a sweep file would say."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from .._base.errors import RungError

Distribution = dict[str, Any]


def _distribution(key: str, numbers: list[Any], **options: Any) -> Distribution:
    return {key: numbers, **{name: value for name, value in options.items() if value is not None}}


def uniform(
    low: float, high: float, *, step: float | None = None, round: float | None = None
) -> Distribution:
    """A float from `low` to `high`."""
    return _distribution("uniform", [low, high], step=step, round=round)


def loguniform(
    low: float, high: float, *, step: float | None = None, round: float | None = None
) -> Distribution:
    """A float from `low` to `high`, each decade as likely as another."""
    return _distribution("loguniform", [low, high], step=step, round=round)


def randint(low: int, high: int, *, step: int | None = None, log: bool = False) -> Distribution:
    """An integer from `low` to `high`, both included, as from Python's random.randint."""
    return _distribution("int", [low, high], step=step, log=log or None)


def normal(
    mean: float,
    deviation: float,
    *,
    within: tuple[float, float] | None = None,
    step: float | None = None,
    round: float | None = None,
) -> Distribution:
    """A float within 4 deviations of the mean, or within the ends given."""
    return _distribution("normal", [mean, deviation], within=within, step=step, round=round)


def lognormal(
    mean: float,
    deviation: float,
    *,
    within: tuple[float, float] | None = None,
    step: float | None = None,
    round: float | None = None,
) -> Distribution:
    """A float whose natural logarithm is normal."""
    return _distribution("lognormal", [mean, deviation], within=within, step=step, round=round)


def betavariate(alpha: float, beta: float, *, round: float | None = None) -> Distribution:
    """A float from 0 to 1, from the beta distribution."""
    return _distribution("betavariate", [alpha, beta], round=round)


def choice(options: Iterable[Any], *, probabilities: Iterable[float] | None = None) -> Distribution:
    """One of the options. For a function they may be any objects that can be pickled."""
    if isinstance(options, (str, bytes, set, frozenset)) or not isinstance(options, Iterable):
        raise RungError(f"rung.choice takes a list of options, not {options!r}")
    weights = None if probabilities is None else list(probabilities)
    return _distribution("choice", list(options), probabilities=weights)
