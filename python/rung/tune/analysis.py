"""The results of tune.run, on which a ResultGrid is built too."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, TypeVar

from .._client.sweep import Sweep
from ._checkpoint import Checkpoint
from ._rules import RETURNED_NUMBER, Rules, flat
from .experiment import Trial, read_trials

if TYPE_CHECKING:
    import os

    import pandas

Item = TypeVar("Item")

_SCOPES = ("last", "all", "avg", "last-5-avg", "last-10-avg")


def frame(rows: Iterable[Mapping[str, Any]]) -> pandas.DataFrame:
    import pandas

    return pandas.DataFrame([flat(row) for row in rows])


def best_among(scored: Iterable[tuple[Item, Any]], mode: str) -> Item | None:
    """The first of the best. What has no score is left out, and NaN comes last."""
    if mode not in ("min", "max"):
        raise ValueError(f"mode is {mode!r}; it must be 'min' or 'max'")
    sign = 1 if mode == "min" else -1
    known = [(item, score) for item, score in scored if score is not None]
    best = min(known, key=lambda pair: (math.isnan(pair[1]), sign * pair[1]), default=None)
    return best[0] if best else None


class ExperimentAnalysis:
    """Given a folder, it loads no pickle, so configs have names in place of Python objects."""

    def __init__(
        self,
        experiment_checkpoint_path: str | os.PathLike[str] | Sweep,
        *,
        default_metric: str | None = None,
        default_mode: str | None = None,
    ) -> None:
        given = experiment_checkpoint_path
        self.sweep = given if isinstance(given, Sweep) else Sweep(given)
        """The same results as rung has them."""
        rules = Rules.of(self.sweep.folder)
        self.experiment_path = str(self.sweep.folder)
        self.default_metric = default_metric or rules.metric
        self.default_mode = default_mode or rules.mode
        self.trials = read_trials(self.sweep, rules)

    def _repr_html_(self) -> str:
        return self.sweep._repr_html_()

    def _objective(self, metric: str | None, mode: str | None) -> tuple[str, str]:
        if not (mode := mode or self.default_mode):
            raise ValueError(
                "say what is best: give `metric` and `mode` here, or to TuneConfig or tune.run"
            )
        return metric or self.default_metric or RETURNED_NUMBER, mode

    def get_best_trial(
        self,
        metric: str | None = None,
        mode: str | None = None,
        scope: str = "last",
        filter_nan_and_inf: bool = True,
    ) -> Trial | None:
        """By each trial's last value of the metric, or with scope="all" by its best."""
        if len(self.trials) == 1:
            return self.trials[0]
        metric, mode = self._objective(metric, mode)
        if scope not in _SCOPES:
            raise ValueError(f"scope is {scope!r}; it must be one of {', '.join(_SCOPES)}")
        scored = [
            (trial, trial.metric_analysis[metric][mode if scope == "all" else scope])
            for trial in self.trials
            if metric in trial.metric_analysis
        ]
        wanted = (pair for pair in scored if math.isfinite(pair[1]) or not filter_nan_and_inf)
        return best_among(wanted, mode)

    def get_best_config(
        self, metric: str | None = None, mode: str | None = None, scope: str = "last"
    ) -> dict[str, Any] | None:
        trial = self.get_best_trial(metric, mode, scope)
        return trial.config if trial else None

    def get_best_logdir(
        self, metric: str | None = None, mode: str | None = None, scope: str = "last"
    ) -> str | None:
        trial = self.get_best_trial(metric, mode, scope)
        return trial.path if trial else None

    def get_best_checkpoint(
        self, trial: Trial, metric: str | None = None, mode: str | None = None
    ) -> Checkpoint | None:
        """Without a metric anywhere, the latest."""
        if not (metric or self.default_metric):
            return trial.checkpoint
        metric, mode = self._objective(metric, mode)
        scored = ((each, flat(result).get(metric)) for each, result in trial.best_checkpoints())
        return best_among(scored, mode)

    def get_last_checkpoint(self, trial: Trial | None = None) -> Checkpoint | None:
        """Of that trial, or else of the one that went furthest."""
        trial = trial or self.get_best_trial("training_iteration", "max")
        return trial.checkpoint if trial else None

    def get_all_configs(self, prefix: bool = False) -> dict[str, dict[str, Any]]:
        return {t.trial_id: flat(t.config, "config/") if prefix else t.config for t in self.trials}

    def dataframe(self, metric: str | None = None, mode: str | None = None) -> pandas.DataFrame:
        """A row for each trial: its last result, or its best by the metric and mode given."""
        if mode:
            metric, mode = self._objective(metric, mode)
        rows = []
        for trial in (trial for trial in self.trials if trial.results):
            scored = ((result, flat(result).get(metric or "")) for result in trial.results)
            best = best_among(scored, mode) if mode else None
            rows.append({**(best or trial.last_result), "logdir": trial.path})
        return frame(rows)

    @property
    def best_trial(self) -> Trial:
        if (trial := self.get_best_trial()) is None:
            raise ValueError(f"no trial has a finite '{self._objective(None, None)[0]}'")
        return trial

    @property
    def best_config(self) -> dict[str, Any]:
        return self.best_trial.config

    @property
    def best_result(self) -> dict[str, Any]:
        return self.best_trial.last_result

    @property
    def best_checkpoint(self) -> Checkpoint | None:
        return self.get_best_checkpoint(self.best_trial)

    @property
    def best_path(self) -> str:
        return self.best_trial.path

    best_logdir = best_path

    @property
    def best_dataframe(self) -> pandas.DataFrame:
        return frame(self.best_trial.results)

    @property
    def best_result_df(self) -> pandas.DataFrame:
        return frame([self.best_result]).set_index("trial_id")

    @property
    def results(self) -> dict[str, dict[str, Any]]:
        return {trial.trial_id: trial.last_result for trial in self.trials}

    @property
    def results_df(self) -> pandas.DataFrame:
        return frame(self.results.values()).set_index("trial_id")

    @property
    def trial_dataframes(self) -> dict[str, pandas.DataFrame]:
        return {trial.trial_id: frame(trial.results) for trial in self.trials}
