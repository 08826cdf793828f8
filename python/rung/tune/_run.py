"""tune.run, the older way to start an experiment."""

from __future__ import annotations

import datetime
import os
from collections.abc import Mapping
from typing import Any, Callable

from ._checkpoint import local_path
from ._missing import refuse_arguments
from ._trainable import with_resources
from .analysis import ExperimentAnalysis
from .error import TuneError, unsupported
from .schedulers import TrialScheduler
from .search import Searcher
from .tune_config import CheckpointConfig, FailureConfig, RunConfig, TuneConfig
from .tuner import USUAL_STORAGE, Tuner


def run(
    run_or_experiment: Callable[..., object],
    name: str | None = None,
    *,
    metric: str | None = None,
    mode: str | None = None,
    stop: Mapping[str, float] | None = None,
    time_budget_s: float | datetime.timedelta | None = None,
    config: Mapping[str, Any] | None = None,
    resources_per_trial: Mapping[str, float] | None = None,
    num_samples: int = 1,
    storage_path: str | os.PathLike[str] | None = None,
    local_dir: str | os.PathLike[str] | None = None,
    search_alg: Searcher | str | None = None,
    scheduler: TrialScheduler | str | None = None,
    checkpoint_config: CheckpointConfig | Mapping[str, Any] | None = None,
    keep_checkpoints_num: int | None = None,
    checkpoint_score_attr: str | None = None,
    max_failures: int = 0,
    fail_fast: Any = False,
    resume: bool | str | None = None,
    reuse_actors: bool | None = None,
    raise_on_failed_trial: bool = True,
    max_concurrent_trials: int | None = None,
    verbose: int | None = None,
    progress_reporter: object = None,
    log_to_file: object = False,
    trial_name_creator: object = None,
    trial_dirname_creator: object = None,
    **others: Any,
) -> ExperimentAnalysis:
    """As Tuner(...).fit(), except that it raises TuneError if a trial has failed."""
    refuse_arguments("tune.run", others)
    trainable = run_or_experiment
    if resources_per_trial is not None:
        trainable = with_resources(trainable, resources_per_trial)
    if isinstance(checkpoint_config, Mapping):
        checkpoint_config = CheckpointConfig(**checkpoint_config)
    storage = local_path(storage_path or local_dir or USUAL_STORAGE)

    tuner = _restored(trainable, storage / name if name else None, resume) or Tuner(
        trainable,
        param_space=config,
        tune_config=TuneConfig(
            metric=metric,
            mode=mode,
            search_alg=search_alg,
            scheduler=scheduler,
            num_samples=num_samples,
            max_concurrent_trials=max_concurrent_trials,
            time_budget_s=time_budget_s,
            reuse_actors=reuse_actors,
        ),
        run_config=RunConfig(
            name=name,
            storage_path=storage,
            failure_config=FailureConfig(max_failures, fail_fast),
            checkpoint_config=checkpoint_config
            or _older_checkpoint_config(keep_checkpoints_num, checkpoint_score_attr),
            verbose=verbose,
            stop=stop,
        ),
    )
    analysis = tuner.fit().analysis
    failed = [trial for trial in analysis.trials if trial.status == trial.ERROR]
    if failed and raise_on_failed_trial:
        first = str(failed[0].error).partition("\n")[0]
        raise TuneError(
            f"trials did not complete: {failed}, the first with {first}. To get the results all "
            "the same, give raise_on_failed_trial=False."
        )
    return analysis


def _older_checkpoint_config(keep: int | None, score: str | None) -> CheckpointConfig:
    order = "min" if score and score.startswith("min-") else "max"
    return CheckpointConfig(keep, score and score.removeprefix("min-"), order)


def _restored(
    trainable: Callable[..., object], path: os.PathLike[str] | None, resume: bool | str | None
) -> Tuner | None:
    if not resume:
        return None
    how, _, extra = ("LOCAL" if resume is True else resume).partition("+")
    if how not in ("LOCAL", "AUTO") or extra not in ("", "ERRORED"):
        raise unsupported(f"resume={resume!r}", "Use True, 'AUTO' or 'AUTO+ERRORED'.")
    if how == "AUTO" and not (path and Tuner.can_restore(path)):
        return None
    if path is None:
        raise TuneError("resume needs the `name` of the experiment")
    return Tuner.restore(path, trainable, resume_errored=bool(extra))
