"""What a Tuner was given, as the settings of a sweep and the rules that its trials follow."""

from __future__ import annotations

import datetime
import math
import os
import random
import sys
from collections.abc import Mapping
from typing import Any

from ._mutations import mutation_domains, widened
from ._rules import ITERATION, RETURNED_NUMBER, Rules
from ._space import ParamSpace, at, has
from ._trainable import Trainable
from .error import TuneError, unsupported
from .schedulers import FIFOScheduler, PopulationBasedTraining, TrialScheduler, as_scheduler
from .search import Searcher, as_searcher
from .tune_config import CheckpointConfig, FailureConfig, RunConfig, TuneConfig, require_mode

_ENDLESS = 1_000_000_000
_MOST_EPOCHS = 100_000_000
_ENDLESS_RETRIES = 1_000_000


def make_plan(
    name: str, trainable: Trainable, space: Mapping[str, Any], tune: TuneConfig, run: RunConfig
) -> tuple[dict[str, Any], Rules]:
    searcher, scheduler = as_searcher(tune.search_alg), as_scheduler(tune.scheduler)
    failures = run.failure_config or FailureConfig()
    checkpoints = run.checkpoint_config or CheckpointConfig()
    stop = dict(run.stop or {})
    end = min(stop.get(ITERATION, math.inf), scheduler.max_t or math.inf)
    last = max(1, math.ceil(end)) if end <= _MOST_EPOCHS else None
    objectives = _objectives(tune, searcher, scheduler)
    retries = _ENDLESS_RETRIES if failures.max_failures < 0 else failures.max_failures
    if failures.fail_fast and retries:
        raise TuneError("fail_fast and max_failures contradict each other; keep one of them")

    section = scheduler.section(last)
    settings: dict[str, Any] = {
        "name": name,
        "seed": _fresh_seed() if searcher.seed is None else int(searcher.seed),
        "rank_by": "last",
        "scheduler": section,
        "resources": trainable.resources(),
        "limits": {"retries": retries, "retry_errors": True, **_time_limit(tune.time_budget_s)},
        "reuse_processes": tune.reuse_actors is not False,
    }
    if len(objectives) > 1:
        settings["objectives"] = objectives
    else:
        [(settings["metric"], settings["mode"])] = (objectives or {ITERATION: "max"}).items()
    _add_search(settings, _space_of(space, searcher), searcher, scheduler, tune.num_samples)
    if limits := [each for each in (tune.max_concurrent_trials, searcher.max_concurrent) if each]:
        settings["limits"]["concurrent"] = min(limits)
    is_needed = RETURNED_NUMBER not in objectives or _ranks_trials(searcher, scheduler)
    rules = Rules(
        name=name,
        metric=tune.metric or (next(iter(objectives)) if len(objectives) == 1 else None),
        mode=tune.mode or (next(iter(objectives.values())) if len(objectives) == 1 else None),
        required=list(objectives) or [ITERATION],
        is_strict=is_needed and os.environ.get("TUNE_DISABLE_STRICT_METRIC_CHECKING") != "1",
        stop={key: float(value) for key, value in stop.items()},
        is_open_ended=last is None,
        fail_fast=failures.fail_fast,
        num_to_keep=checkpoints.num_to_keep,
        keep_by=checkpoints.checkpoint_score_attribute,
        keep_order=checkpoints.checkpoint_score_order,
        rounds=[section["min_epochs"], section["every"]] if section["type"] == "pbt" else None,
        quiet=run.verbose is not None and not run.verbose,
        judges=not isinstance(scheduler, FIFOScheduler),
    )
    return settings, rules


def _ranks_trials(searcher: Searcher, scheduler: TrialScheduler) -> bool:
    return searcher.learns or not isinstance(scheduler, FIFOScheduler)


def _objectives(tune: TuneConfig, searcher: Searcher, scheduler: TrialScheduler) -> dict[str, str]:
    """Each metric that ranks trials, with its mode. There may be none."""

    def agreed(what: str) -> list[str]:
        given = (getattr(holder, what) for holder in (tune, searcher, scheduler))
        lists = [[each] if isinstance(each, str) else list(each) for each in given if each]
        if any(each != lists[0] for each in lists):
            raise unsupported(
                f"another {what} for the scheduler or the searcher than for the results ({lists})",
                "Give it once, in TuneConfig; get_best_result takes any other.",
            )
        return lists[0] if lists else []

    metrics, modes = agreed("metric"), agreed("mode")
    if not modes:
        if _ranks_trials(searcher, scheduler):
            raise TuneError(
                "the scheduler or the searcher needs to know what is better: give "
                "TuneConfig(metric=..., mode=...)"
            )
        return {}
    for mode in modes:
        require_mode("mode", mode)
    metrics = metrics or [RETURNED_NUMBER]
    if len(metrics) != len(modes):
        raise TuneError(f"there are the metrics {metrics} and the modes {modes}; give one for each")
    return dict(zip(metrics, modes))


def _fresh_seed() -> int:
    """Ray draws from NumPy's generator, so programs seed that one to be repeatable."""
    generator = sys.modules.get("numpy.random", random)
    return int(generator.random() * 2**31)


def _time_limit(budget: float | datetime.timedelta | None) -> dict[str, float]:
    if isinstance(budget, datetime.timedelta):
        budget = budget.total_seconds()
    return {} if budget is None else {"time": budget}


def _space_of(param_space: Mapping[str, Any], searcher: Searcher) -> ParamSpace:
    space = ParamSpace({**param_space, **(searcher.space or {})})
    if searcher.learns and (space.grids or space.needs_python):
        raise unsupported(
            f"grid_search or sample_from under {type(searcher).__name__}",
            "Use tune.choice, and work out values that depend on others in the function.",
        )
    return space


def _add_search(
    settings: dict[str, Any],
    space: ParamSpace,
    searcher: Searcher,
    scheduler: TrialScheduler,
    samples: int,
) -> None:
    mutations = {}
    if isinstance(scheduler, PopulationBasedTraining):
        if searcher.learns:
            raise unsupported("a search algorithm under PBT", "Leave out search_alg.")
        mutations = dict(mutation_domains(scheduler.mutations))
        for place in (place for place in mutations if not has(space.root, place)):
            space.put(place, mutations[place])
    points = [space.preset(point) for point in searcher.points_to_evaluate or ()]
    outliers = [place for place, _ in space.outliers()]
    if outliers and searcher.learns:
        raise unsupported(
            f"points_to_evaluate outside the space under {type(searcher).__name__}",
            f"Widen the domain of {'.'.join(outliers[0])}.",
        )
    is_constant = searcher.constant_grid_search and bool(space.grids)
    lists_all = space.needs_python or mutations or outliers or is_constant
    if (lists_all or space.grids) and samples < 0:
        raise unsupported(
            "num_samples=-1 with grid_search, sample_from, PBT or points outside the space",
            "Give a number of samples.",
        )
    if not searcher.learns:  # Ray then runs every point, however few the samples.
        settings["search"] = "random"
        samples = max(samples, len(points)) if samples > 0 else samples
    if lists_all:
        points += [{}] * (samples - len(points))
    elif space.grids:
        settings["grid"] = [".".join(place) for place in sorted(space.grids, reverse=True)]
    places = [*space.varied(), *mutations, *outliers] if lists_all else list(space.grids)
    first = space.start_with(points, places, settings["seed"], draws_before_grid=is_constant)

    if isinstance(scheduler, PopulationBasedTraining):
        for place, domain in mutations.items():
            starts = [at(trial, place) for trial in first]
            space.put(place, widened(".".join(place), domain, starts))
        settings["scheduler"].update(scheduler.population(len(first)))
        settings["scheduler"]["mutate"] = [".".join(place) for place in mutations]
    else:
        unlisted = (samples - len(points)) * math.prod(space.grids.values())
        settings["trials"] = _ENDLESS if samples < 0 else len(first) + unlisted
    settings["space"] = space.space()
    if first:
        settings["start_with"] = first
