"""What a study's sampler, pruner and trials mean for a sweep."""

from __future__ import annotations

import math
import secrets
import sys
from collections.abc import Mapping
from typing import Any

import optuna
from optuna import pruners, samplers
from optuna.trial import FrozenTrial, TrialState

from .._base.errors import RungError
from .._runtime.asking import labels_of
from ._objective import VIOLATION, Rules, as_ours, metric_names, violation_of
from ._outside import outside_state

_NO_END = 1_000_000
# A study's budget is in trials, and none can be paused. The usual rungs would let only one or two
# of a hundred long trials finish.
_STOPPING = {"type": "auto", "reduction_factor": 2, "rungs": [2 * 5**power for power in range(8)]}
_LEARNING = (
    samplers.TPESampler,
    samplers.GPSampler,
    samplers.CmaEsSampler,
    samplers.NSGAIISampler,
    samplers.NSGAIIISampler,
)
_COMPARING = (
    pruners.MedianPruner,
    pruners.PercentilePruner,
    pruners.SuccessiveHalvingPruner,
    pruners.HyperbandPruner,
)
_STUDYS_OWN = {"trials", "metric", "mode", "objectives", "search", "scheduler", "space", "repeats"}
_STUDYS_OWN |= {"learn_from", "start_with", "add", "baseline", "grid", "rank_by", "constraints"}


def refuse_unfit(study: Any, function: Any, settings: Mapping[str, Any]) -> None:
    if not isinstance(study, optuna.Study):
        raise RungError(f"optimize() takes the study first, but got a {type(study).__name__}")
    for key in _STUDYS_OWN & settings.keys():
        raise RungError(f"optimize() takes no `{key}`, which is the study's to say; use rung.run()")
    distributed = sys.modules.get("torch.distributed")
    is_a_rank = distributed and distributed.is_available() and distributed.is_initialized()
    if is_a_rank or settings.get("resources", {}).get("ranks", 1) > 1:
        raise RungError(
            "an Optuna objective runs as one process, without TorchDistributedTrial. For several "
            "ranks use rung.run(objective, resources={'ranks': N}), whose trials also suggest."
        )
    for name, value in outside_state(function).items():
        if value is study:
            raise RungError(
                f"the objective uses the study, as `{name}`, but it runs in another process, which "
                "would see an old copy. Move that to a callback."
            )


class Translation:
    """Raises RungError for what would give other results than the user asked for."""

    def __init__(self, study: optuna.Study, n_trials: int | None, n_jobs: int | None) -> None:
        trials = study.get_trials(deepcopy=False)
        waiting = [trial for trial in trials if trial.state == TrialState.WAITING][:n_trials]
        self.enqueued, self.first_new = [trial.number for trial in waiting], len(trials)
        self._replaced: list[str] = []
        names = metric_names(len(study.directions))
        self.keys: dict[str, Any] = {
            "objectives": {
                name: way.name[:3].lower() for name, way in zip(names, study.directions)
            },
            "rank_by": "last",
            "trials": _NO_END if n_trials is None else n_trials - len(waiting),
            "add": [_labelled(trial.system_attrs.get("fixed_params", {})) for trial in waiting],
            "space": {},
        }
        sampler = self._translate_sampler(study.sampler)
        self.rules = self._translate_pruner(
            study.pruner, getattr(sampler, "_constraints_func", None)
        )
        if self.rules.constraints:
            self.keys["constraints"] = [f"{VIOLATION} <= 0"]
        self.precedents = [
            self._precedent(trial, names) for trial in trials if trial.state.is_finished()
        ]
        if isinstance(sampler, samplers.GridSampler):
            tried = [trial.params for trial in trials if trial.state.is_finished()]
            if all(dict(zip(sampler._param_names, each)) in tried for each in sampler._all_grids):
                self.keys["trials"], self.precedents = min(self.keys["trials"], 1), []  # As Optuna.

        generator = getattr(sampler, "_cma_rng", None) or sampler._rng
        is_seeded = generator._rng is not None
        self.keys["seed"] = int(generator.rng.randint(2**31)) if is_seeded else secrets.randbits(31)
        self.summary = (
            f"the study's {type(sampler).__name__} and {type(study.pruner).__name__} hold"
        )
        if self._replaced:
            self.summary = f"`auto` stands in for the study's {' and '.join(self._replaced)}"
        # Optuna makes an unseeded generator at its first use, after which it looks the same.
        if n_jobs is None and is_seeded and self._replaced:  # Those depend on which ends first.
            self.summary += "; to honour any seed, trials run one at a time unless n_jobs is given"
            n_jobs = 1
        if n_jobs is not None and n_jobs > 0:
            self.keys["limits"] = {"concurrent": n_jobs}

    def _translate_sampler(self, sampler: Any) -> Any:
        """Returns the one that does the sampling."""
        kind = type(sampler)
        if kind is samplers.PartialFixedSampler:
            inner = self._translate_sampler(sampler._base_sampler)
            for name, value in _labelled(sampler._fixed_params).items():
                self.keys["space"][name] = {"value": value}
            return inner
        if kind is samplers.GridSampler:
            for name, values in sampler._search_space.items():
                self.keys["space"][name] = as_ours(
                    optuna.distributions.CategoricalDistribution(values)
                )
            self.keys["search"] = "grid"
        elif kind is samplers.RandomSampler:
            self.keys["search"] = "random"
        elif kind in _LEARNING:
            self.keys["search"] = "auto"
            self._replaced.append(kind.__name__)
        else:
            raise RungError(
                f"the study's sampler is a {kind.__name__}, which rung cannot run or stand in for. "
                "Take it out of create_study() to have rung's search, or keep study.optimize()."
            )
        return sampler

    def _translate_pruner(self, pruner: Any, constraints: Any) -> Rules:
        kind = type(pruner)
        self.keys["scheduler"] = {"type": "none", "pause": False, "max_epochs": _NO_END}
        is_patience_alone = kind is pruners.PatientPruner and pruner._wrapped_pruner is None
        # These look at no other trial, and so can run beside the objective.
        if is_patience_alone or kind in (pruners.NopPruner, pruners.ThresholdPruner):
            return Rules(pruner, 0, constraints)
        if kind not in _COMPARING:
            raise RungError(
                f"the study's pruner is a {kind.__name__}, which rung cannot run or stand in for. "
                "Take it out of create_study() to have rung's, or keep study.optimize()."
            )
        if len(self.keys["objectives"]) == 1:
            self.keys["scheduler"].update(_STOPPING)
            self._replaced.append(kind.__name__)
        first = getattr(pruner, "_n_warmup_steps", None) or getattr(pruner, "_min_resource", None)
        first = (first or 0) * getattr(pruner, "_reduction_factor", 1) ** getattr(
            pruner, "_min_early_stopping_rate", 0
        )
        return Rules(pruners.NopPruner(), first, constraints)

    def _precedent(self, trial: FrozenTrial, names: list[str]) -> dict[str, Any]:
        steps = sorted(step for step in trial.intermediate_values if step >= self.rules.first_step)
        results = [[trial.intermediate_values[step]] for step in steps]
        if trial.state == TrialState.COMPLETE:
            results.append(trial.values)
        elif self.keys["scheduler"]["type"] == "none" or trial.state == TrialState.FAIL:
            results = []
        violation = {VIOLATION: violation_of(trial)} if self.rules.constraints else {}
        are_finite = all(math.isfinite(value) for values in results for value in values)
        return {
            "config": _labelled(trial.params),
            "distributions": {name: as_ours(each) for name, each in trial.distributions.items()},
            "reports": [
                {**dict(zip(names, values)), **violation} for values in results if are_finite
            ],
        }


def _labelled(values: Mapping[str, Any]) -> dict[str, Any]:
    return {name: labels_of([value])[0] for name, value in values.items()}
