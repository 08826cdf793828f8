"""Hands a function's reports to rung as epochs.

rung's policies judge a trial at given epochs, and Ray's at the first report that has the metric and
has reached a given iteration. So under a scheduler, such a report stands for every epoch up to its
iteration. Any other report is no epoch, and is only in the trial's folder.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Mapping
from typing import Any

from .._base.metrics import MOST_METRICS
from .._base.notes import is_number
from .._runtime.trial import Trial, attempt_of
from ._checkpoint_keeper import CheckpointKeeper
from ._rules import ITERATION, Rules
from ._trial_folder import NUMBER
from .error import unsupported

_LONGEST_JUMP = 10_000  # Each of these epochs is a row of the catalog.


class Epochs:
    def __init__(self, trial: Trial, rules: Rules, checkpoints: CheckpointKeeper) -> None:
        self._trial, self._rules, self._checkpoints = trial, rules, checkpoints
        self._attempt = attempt_of(trial)
        self._unsent: tuple[int, dict[str, Any]] | None = None  # The latest report with the metric.

    def add(self, number: int, result: Mapping[str, Any], reported: Mapping[str, Any]) -> bool:
        """Takes a flat result, and the function's part of it. Returns whether the trial goes on."""
        trial, rules = self._trial, self._rules
        is_last, reached = rules.is_done(result), 0
        if all(result.get(name) is not None for name in rules.required):
            metrics = {name: result[name] for name in rules.required}
            for name, value in reported.items():
                if is_number(value) and name != NUMBER and len(metrics) < MOST_METRICS - 1:
                    metrics.setdefault(name, value)
            self._unsent = number, metrics
            reached = min(int(result[ITERATION]), trial.max_epochs if rules.judges else trial.epoch)
        if reached == trial.max_epochs and rules.is_open_ended:
            self._attempt.warn(
                f"a trial without a limit ends after {reached:,} iterations; set another with "
                f"stop={{'{ITERATION}': N}}."
            )
        if is_last or reached == trial.max_epochs:
            self.finish(number)
            return False
        self._advance(reached)
        return not trial.should_stop

    def finish(self, number: int) -> None:
        """Completes the trial, whose last report had that number."""
        if self._unsent:
            if self._rules.rounds and not self._checkpoints.latest:
                self._attempt.warn(
                    "the function saved no checkpoint, so PBT could not change it. Report one at "
                    "each perturbation_interval."
                )
            self._send(*self._unsent, saves=True, last=True)
        elif self._trial.epoch == 1:  # Ray lets a trial go without the metric, but rung needs one.
            self._send(number, dict.fromkeys(self._rules.required, math.nan), saves=True, last=True)

    def _advance(self, reached: int) -> None:
        trial, report = self._trial, self._unsent
        if reached - trial.epoch > _LONGEST_JUMP:
            raise unsupported(
                f"a reported {ITERATION} that rises by over {_LONGEST_JUMP:,} under a scheduler",
                "Count in larger units, there and in the scheduler's arguments.",
            )
        while report and trial.epoch <= reached and not trial.should_stop:
            is_round = self._rules.is_round(trial.epoch)
            if is_round and not self._checkpoints.latest:
                return  # Without a checkpoint, a pause would lose all its training.
            self._send(*report, saves=is_round or trial.epoch == reached, last=False)

    def _send(self, number: int, metrics: Mapping[str, Any], *, saves: bool, last: bool) -> None:
        epoch, self._unsent = self._trial.epoch, None
        offer = functools.partial(self._checkpoints.offer, number, epoch) if saves else None
        numbered = metrics if number == epoch else {**metrics, NUMBER: number}
        self._attempt.hold_report(numbered, 1, offer)
        self._attempt.end_epoch(last=last)
