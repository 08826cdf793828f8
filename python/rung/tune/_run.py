"""tune.run, the older way to start an experiment."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import fields
from typing import Any, Callable

from ._missing import refuse_arguments
from ._trainable import with_resources
from .analysis import ExperimentAnalysis
from .error import TuneError, unsupported
from .tune_config import CheckpointConfig, FailureConfig, RunConfig, TuneConfig
from .tuner import Tuner, storage_of


def run(
    run_or_experiment: Callable[..., object],
    name: str | None = None,
    *,
    config: Mapping[str, Any] | None = None,
    resources_per_trial: Mapping[str, float] | None = None,
    keep_checkpoints_num: int | None = None,
    checkpoint_score_attr: str | None = None,
    resume: bool | str | None = None,
    raise_on_failed_trial: bool = True,
    **settings: Any,
) -> ExperimentAnalysis:
    """As Tuner(...).fit(), except that it raises TuneError if a trial has failed.

    The other keywords are those of TuneConfig, RunConfig and FailureConfig.
    """
    of_tune, of_run, of_failures = (
        {each.name: settings.pop(each.name) for each in fields(kind) if each.name in settings}
        for kind in (TuneConfig, RunConfig, FailureConfig)
    )
    refuse_arguments("tune.run", {**settings, "failure_config": of_run.get("failure_config")})
    trainable = run_or_experiment
    if resources_per_trial is not None:
        trainable = with_resources(trainable, resources_per_trial)
    kept = of_run.get("checkpoint_config")
    if kept is None:
        kept = _older_checkpoint_config(keep_checkpoints_num, checkpoint_score_attr)
    elif isinstance(kept, Mapping):
        kept = CheckpointConfig(**kept)
    of_run.update(name=name, checkpoint_config=kept, failure_config=FailureConfig(**of_failures))
    run_config = RunConfig(**of_run)

    path = storage_of(run_config) / name if name else None
    tuner = _restored(trainable, path, resume) or Tuner(
        trainable, param_space=config, tune_config=TuneConfig(**of_tune), run_config=run_config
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
