"""The results of Tuner.fit."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from ._checkpoint import Checkpoint
from ._rules import flat
from .analysis import ExperimentAnalysis, best_among, frame
from .experiment import Trial

if TYPE_CHECKING:
    import pandas


class Result:
    """One trial. `metrics` is its last result, and `checkpoint` its latest checkpoint."""

    def __init__(self, trial: Trial) -> None:
        self._trial = trial
        self.config = trial.config
        self.path = trial.path

    def __repr__(self) -> str:
        shown = {name: value for name, value in self.metrics.items() if name != "config"}
        error = f"error={type(self.error).__name__!r}, " if self.error else ""
        return f"Result({error}metrics={shown}, path={self.path!r}, checkpoint={self.checkpoint})"

    @property
    def metrics(self) -> dict[str, Any]:
        return self._trial.last_result

    @property
    def error(self) -> Exception | None:
        return self._trial.error

    @property
    def checkpoint(self) -> Checkpoint | None:
        return self._trial.checkpoint

    @property
    def best_checkpoints(self) -> list[tuple[Checkpoint, dict[str, Any]]]:
        """Those that CheckpointConfig keeps, each with the result that it was reported with."""
        return self._trial.best_checkpoints()

    @property
    def metrics_dataframe(self) -> pandas.DataFrame:
        return frame(self._trial.results)

    def get_best_checkpoint(self, metric: str, mode: str) -> Checkpoint:
        if not (pairs := self.best_checkpoints):
            raise RuntimeError(f"{self._trial} has no checkpoint")
        best = best_among(((each, flat(result).get(metric)) for each, result in pairs), mode)
        if best is None:
            raise RuntimeError(f"no checkpoint of {self._trial} was reported with '{metric}'")
        return best


class ResultGrid:
    def __init__(self, experiment_analysis: ExperimentAnalysis) -> None:
        self.analysis = experiment_analysis
        self._in_order = [Result(trial) for trial in experiment_analysis.trials]
        self.experiment_path = experiment_analysis.experiment_path
        self.sweep = experiment_analysis.sweep
        """The same results as rung has them."""

    def __repr__(self) -> str:
        return f"ResultGrid({len(self)} trials in {self.experiment_path!r})"

    def _repr_html_(self) -> str:
        return self.sweep._repr_html_()

    def __len__(self) -> int:
        return len(self._in_order)

    def __getitem__(self, index: int) -> Result:
        return self._in_order[index]

    def __iter__(self) -> Iterator[Result]:
        return iter(self._in_order)

    def get_best_result(
        self,
        metric: str | None = None,
        mode: str | None = None,
        scope: str = "last",
        filter_nan_and_inf: bool = True,
    ) -> Result:
        """By each trial's last value of the metric, or with scope="all" by its best."""
        trial = self.analysis.get_best_trial(metric, mode, scope, filter_nan_and_inf)
        if trial is None:
            name = metric or self.analysis.default_metric
            raise RuntimeError(f"there is no best trial: none has a finite '{name}'")
        return self[self.analysis.trials.index(trial)]

    def get_dataframe(
        self, filter_metric: str | None = None, filter_mode: str | None = None
    ) -> pandas.DataFrame:
        """A row for each trial: its last result, or its best by the metric and mode given."""
        return self.analysis.dataframe(filter_metric, filter_mode)

    @property
    def errors(self) -> list[Exception]:
        return [result.error for result in self if result.error]

    @property
    def num_errors(self) -> int:
        return sum(trial.status == Trial.ERROR for trial in self.analysis.trials)

    @property
    def num_terminated(self) -> int:
        return sum(trial.status == Trial.TERMINATED for trial in self.analysis.trials)
