"""The functions that describe a search space. A domain can draw, and give rung's distribution."""

from __future__ import annotations

import inspect
import math
import random
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Callable

from ..._client import distributions
from ..error import TuneError

_DEVIATIONS = 8  # rung's normal needs bounds. A draw this far out is too rare to matter.


class Domain:
    def draw(self, generator: random.Random) -> Any:
        raise NotImplementedError

    def sample(self, config: object = None, size: int = 1) -> Any:
        """One value, or a list of `size`."""
        generator = random.Random(random.getrandbits(64))
        values = [self.draw(generator) for _ in range(size)]
        return values[0] if size == 1 else values


@dataclass(frozen=True)
class Float(Domain):
    lower: float
    upper: float
    log: bool = False
    q: float | None = None

    def draw(self, generator: random.Random) -> float:
        if self.log:
            value = math.exp(generator.uniform(math.log(self.lower), math.log(self.upper)))
        else:
            value = generator.uniform(self.lower, self.upper)
        return _rounded(min(max(value, self.lower), self.upper), self.q)

    def holds(self, value: float) -> bool:
        return self.lower <= value <= self.upper and (self.q is None or _divides(self.q, value))

    def distribution(self) -> dict[str, Any]:
        kind = distributions.loguniform if self.log else distributions.uniform
        return kind(float(self.lower), float(self.upper), round=self.q and float(self.q))


@dataclass(frozen=True)
class Normal(Domain):
    mean: float
    sd: float
    q: float | None = None

    def draw(self, generator: random.Random) -> float:
        return _rounded(generator.gauss(self.mean, self.sd), self.q)

    def holds(self, value: float) -> bool:
        low, high = self.distribution()["within"]
        return Float(low, high, q=self.q).holds(value)

    def distribution(self) -> dict[str, Any]:
        within = (self.mean - _DEVIATIONS * self.sd, self.mean + _DEVIATIONS * self.sd)
        return distributions.normal(
            self.mean, self.sd, within=within, round=self.q and float(self.q)
        )


@dataclass(frozen=True)
class Integer(Domain):
    lower: int
    last: int
    """The greatest value that can be drawn."""
    log: bool = False
    step: int = 1

    def draw(self, generator: random.Random) -> int:
        if not self.log:
            return generator.randrange(self.lower, self.last + 1, self.step)
        value = Float(self.lower, self.last + self.step, log=True).draw(generator)
        return min(self.last, self.lower + int((value - self.lower) // self.step) * self.step)

    def holds(self, value: float) -> bool:
        return self.lower <= value <= self.last and (value - self.lower) % self.step == 0

    def distribution(self) -> dict[str, Any]:
        return distributions.randint(self.lower, self.last, step=self.step, log=self.log)


@dataclass(frozen=True, eq=False)
class Categorical(Domain):
    categories: list[Any]

    def draw(self, generator: random.Random) -> Any:
        return generator.choice(self.categories)


@dataclass(frozen=True, eq=False)
class Function(Domain):
    func: Callable[..., Any]

    def draw(self, generator: random.Random) -> Any:
        return self.given({})

    def given(self, config: object) -> Any:
        return self.func(config) if inspect.signature(self.func).parameters else self.func()


def _rounded(value: float, q: float | None) -> float:
    return value if q is None else float(f"{round(value / q) * q:.15g}")


def _divides(q: float, number: float) -> bool:
    return math.isclose(number / q, round(number / q))


def _float(call: str, lower: float, upper: float, log: bool, q: float | None = None) -> Float:
    if not lower <= upper or (log and lower <= 0):
        raise TuneError(
            f"tune.{call}({lower}, {upper}) needs {'0 < ' if log else ''}lower <= upper"
        )
    if q is not None and not (q > 0 and _divides(q, lower) and _divides(q, upper)):
        raise TuneError(f"tune.{call}({lower}, {upper}, {q}) needs bounds that q divides")
    return Float(lower, upper, log, q)


def _integer(call: str, lower: float, upper: float, log: bool, q: int = 1) -> Integer:
    if q < 1 or q != int(q):
        raise TuneError(f"tune.{call} needs a whole q from 1, not {q}")
    # As in Ray, the upper bound is left out unless there is a q other than 1.
    first, last = math.ceil(lower / q) * q, math.ceil(upper) - 1 if q == 1 else upper // q * q
    if first > last or (log and first < 1):
        raise TuneError(
            f"tune.{call}({lower}, {upper}) holds no {'positive ' if log else ''}value to draw"
        )
    return Integer(int(first), int(last), log, int(q))


def _options(call: str, values: Iterable[Any]) -> list[Any]:
    if isinstance(values, Domain) or not isinstance(values, Iterable):
        raise TuneError(f"tune.{call} takes a list of values, not {values!r}")
    if not (options := list(values)):
        raise TuneError(f"tune.{call} needs at least one value")
    return options


def uniform(lower: float, upper: float) -> Float:
    return _float("uniform", lower, upper, log=False)


def quniform(lower: float, upper: float, q: float) -> Float:
    """Rounded to a multiple of q, so the upper bound can be drawn."""
    return _float("quniform", lower, upper, log=False, q=q)


def loguniform(lower: float, upper: float, base: float = 10) -> Float:
    """The base makes no difference, here or in the other logarithmic domains."""
    return _float("loguniform", lower, upper, log=True)


def qloguniform(lower: float, upper: float, q: float, base: float = 10) -> Float:
    return _float("qloguniform", lower, upper, log=True, q=q)


def randn(mean: float = 0.0, sd: float = 1.0) -> Normal:
    return Normal(mean, sd)


def qrandn(mean: float, sd: float, q: float) -> Normal:
    return Normal(mean, sd, q)


def randint(lower: int, upper: int) -> Integer:
    """Without the upper bound."""
    return _integer("randint", lower, upper, log=False)


def qrandint(lower: int, upper: int, q: int = 1) -> Integer:
    """A multiple of q; with the upper bound, unless q is 1."""
    return _integer("qrandint", lower, upper, log=False, q=q)


def lograndint(lower: int, upper: int, base: float = 10) -> Integer:
    return _integer("lograndint", lower, upper, log=True)


def qlograndint(lower: int, upper: int, q: int, base: float = 10) -> Integer:
    return _integer("qlograndint", lower, upper, log=True, q=q)


def choice(categories: Iterable[Any]) -> Categorical:
    return Categorical(_options("choice", categories))


def sample_from(func: Callable[..., Any]) -> Function:
    """The function may take the trial's other values, as `config[NAME]` or `spec.config.NAME`."""
    return Function(func)


def grid_search(values: Iterable[Any]) -> dict[str, list[Any]]:
    """Every value is tried, with every other grid's, `num_samples` times."""
    return {"grid_search": _options("grid_search", values)}
