"""Ray's trial schedulers. Each turns its arguments into a sweep file's `scheduler` section."""

from __future__ import annotations

import math
import warnings
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from .._missing import SCHEDULER, explain_missing_names, refuse_arguments
from .._rules import ITERATION
from ..error import TuneError, unsupported

_OPEN_ENDED = 1_000_000  # rung shows this max_epochs as no limit.
_MOST_CHECKS = 10_000


class TrialScheduler:
    metric: str | None = None
    mode: str | None = None
    max_t: int | None = None

    def __init_subclass__(cls) -> None:
        if cls.__module__ != __name__:
            raise unsupported(f"a scheduler written in Python ({cls.__name__})", SCHEDULER)

    def section(self, last: int | None) -> dict[str, Any]:
        """`last` is the iteration at which trials end, if there is one."""
        return {"type": "none", "max_epochs": last or _OPEN_ENDED}

    def _rank_by(self, time_attr: str, metric: str | None, mode: str | None) -> None:
        if time_attr != ITERATION:
            raise unsupported(
                f"{type(self).__name__}(time_attr={time_attr!r})",
                f"Give time_attr={ITERATION!r}, and its periods as numbers of reports.",
            )
        self.metric, self.mode = metric, mode

    def _whole(self, name: str, value: float, least: int) -> int:
        if value != int(value) or value < least:
            raise TuneError(
                f"{type(self).__name__}({name}={value}): rung needs a whole number from {least}"
            )
        return int(value)

    def _refuse_unless(self, condition: bool, argument: str, instead: str) -> None:
        if not condition:
            raise unsupported(f"{type(self).__name__}({argument})", instead)


class FIFOScheduler(TrialScheduler):
    """Every trial runs to its end."""


class AsyncHyperBandScheduler(TrialScheduler):
    """ASHA in the stopping form, as Ray has it: no trial is ever paused."""

    max_t: int

    def __init__(
        self,
        time_attr: str = ITERATION,
        metric: str | None = None,
        mode: str | None = None,
        max_t: int = 100,
        grace_period: int = 1,
        reduction_factor: float = 4,
        brackets: int = 1,
        stop_last_trials: bool = True,
    ) -> None:
        self._rank_by(time_attr, metric, mode)
        self._refuse_unless(brackets == 1, f"brackets={brackets}", "Use one bracket.")
        self._refuse_unless(stop_last_trials, "stop_last_trials=False", "Raise max_t.")
        self.max_t = self._whole("max_t", max_t, 1)
        self._factor = self._whole("reduction_factor", reduction_factor, 2)
        self._first = self._whole("grace_period", grace_period, 1)
        if self._first > self.max_t:
            raise TuneError(f"grace_period is {grace_period}, which is past max_t ({max_t})")

    def _rungs(self) -> list[int]:
        rungs = [self._first]
        while rungs[-1] < self.max_t:
            rungs.append(rungs[-1] * self._factor)
        return rungs

    def section(self, last: int | None) -> dict[str, Any]:
        halving = {"rungs": self._rungs(), "reduction_factor": self._factor, "pause": False}
        return {"type": "asha", "max_epochs": last, **halving}


ASHAScheduler = AsyncHyperBandScheduler


class HyperBandScheduler(AsyncHyperBandScheduler):
    """HyperBand's first bracket, without its waiting, so that a function needs no checkpoints."""

    def __init__(
        self,
        time_attr: str = ITERATION,
        metric: str | None = None,
        mode: str | None = None,
        max_t: int = 81,
        reduction_factor: float = 3,
        stop_last_trials: bool = True,
    ) -> None:
        super().__init__(time_attr, metric, mode, max_t, 1, reduction_factor, 1, stop_last_trials)
        warnings.warn(
            "rung runs HyperBandScheduler as asynchronous halving in one bracket, which judges "
            f"every trial from iteration {self._rungs()[0]}. To spare them longer, use "
            "ASHAScheduler(grace_period=...).",
            stacklevel=2,
        )

    def _rungs(self) -> list[int]:
        rungs = [self.max_t]
        while rungs[0] >= self._factor:
            rungs.insert(0, rungs[0] // self._factor)
        return rungs


class MedianStoppingRule(TrialScheduler):
    def __init__(
        self,
        time_attr: str = "time_total_s",
        metric: str | None = None,
        mode: str | None = None,
        grace_period: float = 60,
        min_samples_required: int = 3,
        min_time_slice: int = 0,
        hard_stop: bool = True,
    ) -> None:
        self._rank_by(time_attr, metric, mode)
        refuse_arguments("MedianStoppingRule", {"min_time_slice": min_time_slice})
        self._refuse_unless(hard_stop, "hard_stop=False", "rung.run's own ASHA pauses trials.")
        self._first = max(1, math.ceil(grace_period))
        self._others = self._whole("min_samples_required", min_samples_required, 1)

    def section(self, last: int | None) -> dict[str, Any]:
        last = last or _MOST_CHECKS
        checks = {"min_epochs": min(self._first, last), "every": math.ceil(last / _MOST_CHECKS)}
        return {"type": "median", "max_epochs": last, "min_trials": self._others, **checks}


class PopulationBasedTraining(TrialScheduler):
    """Always synchronous: the population is compared once all of it has reached an interval."""

    def __init__(
        self,
        time_attr: str = "time_total_s",
        metric: str | None = None,
        mode: str | None = None,
        perturbation_interval: float = 60,
        burn_in_period: float = 0,
        hyperparam_mutations: Mapping[str, Any] | None = None,
        quantile_fraction: float = 0.25,
        resample_probability: float = 0.25,
        perturbation_factors: tuple[float, float] = (1.2, 0.8),
        custom_explore_fn: object = None,
        log_config: bool = True,
        require_attrs: bool = True,
        synch: bool = False,
    ) -> None:
        self._rank_by(time_attr, metric, mode)
        self._every = self._whole("perturbation_interval", perturbation_interval, 1)
        self._first = max(self._every, math.ceil(burn_in_period))
        refuse_arguments("PopulationBasedTraining", {"custom_explore_fn": custom_explore_fn})
        self._refuse_unless(quantile_fraction > 0, "quantile_fraction=0", "Use FIFOScheduler.")
        if not hyperparam_mutations:
            raise TuneError("PopulationBasedTraining needs hyperparam_mutations")
        self.mutations = hyperparam_mutations
        self._fraction = quantile_fraction
        self._changes = {"resample": resample_probability, "factors": sorted(perturbation_factors)}

    def section(self, last: int | None) -> dict[str, Any]:
        last = last or _MOST_CHECKS
        rounds = {"min_epochs": min(self._first, last), "every": self._every}
        return {"type": "pbt", "max_epochs": last, "replace_ties": True, **rounds, **self._changes}

    def population(self, size: int) -> dict[str, Any]:
        """The rest of the section. Ray rounds the number replaced up, and rung down."""
        replaced = math.ceil(size * self._fraction)
        return {"population": size, "fraction": min(0.5, (replaced + 0.5) / size)}


_BY_NAME: dict[str, type[TrialScheduler]] = {
    "async_hyperband": AsyncHyperBandScheduler,
    "asynchyperband": AsyncHyperBandScheduler,
    "fifo": FIFOScheduler,
    "hyperband": HyperBandScheduler,
}


def as_scheduler(given: object) -> TrialScheduler:
    if isinstance(given, TrialScheduler):
        return given
    if given is None or (isinstance(given, str) and given.lower() in _BY_NAME):
        return _BY_NAME[(given or "fifo").lower()]()
    raise unsupported(f"the scheduler {given!r}", SCHEDULER)


if not TYPE_CHECKING:
    __getattr__ = explain_missing_names(__name__)
