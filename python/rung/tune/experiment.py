"""Trials as Ray's results describe them, read from a sweep's catalog and its trials' folders."""

from __future__ import annotations

import builtins
import collections
import contextlib
import functools
import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from .._base.notes import is_number
from .._client.sweep import Sweep, objects_of
from .._client.tracebacks import traceback_of
from ._checkpoint import Checkpoint
from ._checkpoint_keeper import reports_to_keep
from ._missing import explain_missing_names
from ._rules import ITERATION, Rules, flat
from ._session import trial_id
from ._space import config_for_user
from ._trial_folder import NUMBER, TrialFolder
from .error import TuneError

Json = Mapping[str, Any]


class Trial:
    PENDING, RUNNING, PAUSED = "PENDING", "RUNNING", "PAUSED"
    TERMINATED, ERROR = "TERMINATED", "ERROR"

    def __init__(
        self,
        sweep: Sweep,
        rules: Rules,
        entry: Json,
        reports: Mapping[int, Json],
        parent: Trial | None,
        status: str,
    ) -> None:
        self._sweep, self._rules, self._entry = sweep, rules, entry
        self._reports, self._parent = reports, parent
        self._folder = TrialFolder(sweep.folder, entry["trial"])
        self.trial_id = trial_id(entry["trial"])
        self.config: dict[str, Any] = config_for_user(objects_of(sweep).restored(entry["config"]))
        self.status = status
        self.path = self.local_path = self.logdir = str(self._folder.path)

    def __repr__(self) -> str:
        return f"trial_{self.trial_id}"

    def _number_of(self, epoch: int) -> int:
        return int(self._reports.get(epoch, {}).get(NUMBER, epoch))

    @functools.cached_property
    def _own_results(self) -> dict[int, dict[str, Any]]:
        """By the report's number. Any that result.json has lost come from the catalog."""
        committed = {
            self._number_of(epoch): {name: metrics[name] for name in metrics if name != NUMBER}
            for epoch, metrics in self._reports.items()
            if epoch <= self._entry["epochs"]
        }
        shared = {"trial_id": self.trial_id, "config": self.config, "done": False}
        return {
            number: {**result, ITERATION: result.get(ITERATION, number), **shared}
            for number, result in sorted({**committed, **self._folder.results()}.items())
        }

    @functools.cached_property
    def _results(self) -> dict[int, dict[str, Any]]:
        results, trial = dict(self._own_results), self._parent
        while trial is not None:
            first = min(results, default=trial._number_of(self._entry["epochs"]) + 1)
            results = {n: each for n, each in trial._own_results.items() if n < first} | results
            trial = trial._parent
        if results and self.status == self.TERMINATED:
            results[max(results)] = {**results[max(results)], "done": True}
        return results

    @functools.cached_property
    def results(self) -> list[dict[str, Any]]:
        """Every result in order. Under PBT, those of its ancestors come first."""
        return list(self._results.values())

    @property
    def last_result(self) -> dict[str, Any]:
        return (
            self.results[-1] if self.results else {"trial_id": self.trial_id, "config": self.config}
        )

    @functools.cached_property
    def metric_analysis(self) -> dict[str, dict[str, float]]:
        series = collections.defaultdict(list)
        for result in self.results:
            for name, value in flat(result).items():
                if (is_number(value) or isinstance(value, bool)) and not name.startswith("config/"):
                    series[name].append(value)
        return {name: _summary(values) for name, values in series.items()}

    def checkpoints(self) -> list[tuple[Checkpoint, dict[str, Any]]]:
        """Each checkpoint on the disk, with its result, oldest first."""
        folders = self._folder.latest_committed(self._entry["epochs"]) | self._folder.checkpoints()
        return [
            (Checkpoint(folder), self._results.get(number, {ITERATION: number}))
            for number, folder in sorted(folders.items())
        ]

    def best_checkpoints(self) -> list[tuple[Checkpoint, dict[str, Any]]]:
        """Those that CheckpointConfig asks for, the best last."""
        pairs = dict(enumerate(self.checkpoints()))
        wanted = reports_to_keep(
            {index: flat(pair[1]) for index, pair in pairs.items()}, self._rules
        )
        return [pairs[index] for index in wanted]

    @property
    def checkpoint(self) -> Checkpoint | None:
        """The latest."""
        return next((checkpoint for checkpoint, _ in reversed(self.checkpoints())), None)

    @functools.cached_property
    def error(self) -> Exception | None:
        """A TuneError with the traceback; also of the original's class, if that is Python's."""
        if self.status != self.ERROR:
            return None
        summary = self._entry["error"]
        text = f"{summary}\n{traceback_of(self._sweep.folder, self._entry['trial'])}".rstrip()
        original = getattr(builtins, summary.partition(":")[0], None)
        if isinstance(original, type) and issubclass(original, Exception):
            with contextlib.suppress(TypeError):  # Some need more than a message.
                error: Exception = type(original.__name__, (TuneError, original), {})(text)
                return error
        return TuneError(text)


def _summary(values: list[float]) -> dict[str, float]:
    known = [value for value in values if not math.isnan(value)] or [math.nan]
    means = {"avg": values, "last-5-avg": values[-5:], "last-10-avg": values[-10:]}
    return {
        "min": min(known),
        "max": max(known),
        "last": values[-1],
        **{name: sum(part) / len(part) for name, part in means.items()},
    }


def read_trials(sweep: Sweep, rules: Rules) -> list[Trial]:
    """Under PBT, the population: a trial that was replaced shows only in its children's history."""
    reports: dict[int, dict[int, Json]] = collections.defaultdict(dict)
    for report in sweep.metrics():
        reports[report["trial"]][report["epoch"]] = report["metrics"]
    has_ended = sweep.status()["state"] in ("finished", "limited")
    trials: dict[int, Trial] = {}
    shown = []
    for entry in sweep.trials():
        parent = trials.get(entry.get("parent", -1))
        status = _status(entry["state"], has_ended)
        trials[entry["trial"]] = Trial(sweep, rules, entry, reports[entry["trial"]], parent, status)
        if not (rules.rounds and entry["stop_reason"] == "ranked"):
            shown.append(trials[entry["trial"]])
    return shown


def _status(state: str, sweep_has_ended: bool) -> str:
    if state == "failed":
        return Trial.ERROR
    return (
        Trial.TERMINATED if sweep_has_ended or state in ("completed", "stopped") else state.upper()
    )


if not TYPE_CHECKING:
    __getattr__ = explain_missing_names(__name__)
