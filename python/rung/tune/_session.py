"""A trial as a Ray Tune function sees it: report, get_checkpoint and get_context."""

from __future__ import annotations

import contextlib
import functools
import inspect
import math
import os
import shutil
import tempfile
import time
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .._base.errors import users_traceback
from .._base.notes import is_number
from .._runtime.attempt import TrialOver
from .._runtime.seeds import epoch_seed
from .._runtime.trial import Trial, attempt_of
from ._checkpoint import Checkpoint
from ._checkpoint_keeper import CheckpointKeeper
from ._epochs import Epochs
from ._rules import ITERATION, RETURNED_NUMBER, Rules, flat
from ._space import config_for_user
from ._trainable import Trainable
from ._trial_folder import TrialFolder
from .error import TuneError

_TOTALS = {
    "time_this_iter_s": "time_total_s",
    "timesteps_this_iter": "timesteps_total",
    "episodes_this_iter": "episodes_total",
}

_current: _Session | None = None
_rules_of = functools.cache(Rules.of)  # A rank serves one sweep.


def trial_id(number: int) -> str:
    return f"{number:05}"


@dataclass(frozen=True)
class TuneFunction:
    """Wraps a Ray function as a function of the trial, which is what a sweep stores."""

    func: Trainable

    def __call__(self, trial: Trial) -> None:
        global _current
        _current = session = _Session(trial, self.func)
        try:
            session.run()
        except Exception as error:
            session.folder.add_error(users_traceback(error))
            raise
        finally:
            _current = None


class _Session:
    def __init__(self, trial: Trial, trainable: Trainable) -> None:
        sweep = Path(os.environ["RUNG_SWEEP_DIR"])
        self.rules = rules = _rules_of(sweep)
        self.trial, self.trainable = trial, trainable
        self._attempt = attempt_of(trial)
        self.folder = TrialFolder(sweep, trial.id)
        self.checkpoints = CheckpointKeeper(
            self.folder, rules, self._attempt.resume_dir, trial.epoch - 1
        )
        self._epochs = Epochs(trial, rules, self.checkpoints)
        self._number = self._restored_at = self.checkpoints.number  # Of the latest report.
        earlier = self.folder.results()
        if not earlier and trial.parent is not None:
            earlier = TrialFolder(sweep, trial.parent).results()
        before = earlier.get(self._number, {})
        self._totals = {name: before[name] for name in _TOTALS.values() if name in before}
        self._seconds_before = self._totals.get("time_total_s", 0.0)
        self._reported_at = time.monotonic()
        self._is_over = False
        self.unreported: Path | None = None  # Filled under checkpoint_dir(), for the next report.

    def run(self) -> None:
        os.environ["TUNE_ORIG_WORKING_DIR"] = os.getcwd()
        if os.environ.get("RAY_CHDIR_TO_TRIAL_DIR") != "0":
            os.chdir(self.folder.path)
        if failures := self.folder.failures():  # With the same draws, it would fail the same way.
            self._attempt.own_loop.reseed(epoch_seed(self.trial.seed, self.trial.epoch, failures))
        older = {}
        if self.trainable.takes_checkpoint_dir:
            latest = get_checkpoint()
            older["checkpoint_dir"] = latest and latest.path
        returned = self.trainable(config_for_user(self.trial.config), **older)
        if inspect.isgenerator(returned):
            self._attempt.suspended_frames.append(returned.gi_frame)
            for result in filter(None, map(_as_result, returned)):
                self.report(result, None)
        elif result := _as_result(returned):
            self.report({**result, "done": True}, None)
        if self._is_over:
            return
        if self._number == 0:
            self._record({"done": True}, self.unreported)
        elif self.unreported:
            self.checkpoints.add(self._number, self.unreported, {})
        self._epochs.finish(self._number)

    def report(self, metrics: Mapping[str, Any], checkpoint: Checkpoint | None) -> None:
        """Raises TrialOver if the function is to go no further."""
        if self._is_over:
            raise TrialOver
        self._attempt.own_loop.end_set_up()
        files = Path(checkpoint.path) if checkpoint else self.unreported
        if files and not files.is_dir():
            raise TuneError(f"the checkpoint {files} is no folder; report it while it exists")
        reported = flat(metrics)
        iteration = reported.get(ITERATION, 0)
        if not (is_number(iteration) and math.isfinite(iteration)):
            raise TuneError(f"a result's {ITERATION} is {iteration!r}; give a number, or none")
        values = self._record(metrics, files)
        for name in self.rules.required - values.keys() if self.rules.is_strict else ():
            raise TuneError(
                f"a result lacks '{name}', the metric that trials are ranked by; it has "
                f"{', '.join(reported) or 'nothing'}. Report it every time, change `metric`, or "
                "set the variable TUNE_DISABLE_STRICT_METRIC_CHECKING=1."
            )
        for name in self.rules.stop.keys() - {*values, "done"}:
            self._attempt.warn(
                f"`stop` names '{name}', which a result lacks, so that did not stop it."
            )
        self._is_over = not self._epochs.add(self._number, values, reported)
        self.checkpoints.prune()
        if self._is_over:
            raise TrialOver

    def _record(self, metrics: Mapping[str, Any], files: Path | None) -> dict[str, Any]:
        """Puts the next report into the trial's folder, and returns its whole result, flat."""
        self._number += 1
        result = {**self._completed(metrics), "checkpoint_dir_name": None}
        values = flat(result)
        if files:
            result["checkpoint_dir_name"] = self.checkpoints.add(self._number, files, values).name
        if self.unreported:
            shutil.rmtree(self.unreported, ignore_errors=True)
        self.unreported = None
        self.folder.add_result(self._number, result)
        return values

    def _completed(self, metrics: Mapping[str, Any]) -> dict[str, Any]:
        """Adds what Ray adds to a result. The function may give the iteration and its time."""
        previous, self._reported_at = self._reported_at, time.monotonic()
        result = dict(metrics)
        result.setdefault(ITERATION, self._number)
        result.setdefault("time_this_iter_s", self._reported_at - previous)
        for part, total in _TOTALS.items():
            if result.get(part) is not None:
                self._totals[total] = self._totals.get(total, 0) + result[part]
        seconds = self._totals.get("time_total_s", 0.0)
        return {
            **self._totals,
            **result,
            "time_total_s": seconds,
            "time_since_restore": seconds - self._seconds_before,
            "iterations_since_restore": self._number - self._restored_at,
            "timestamp": int(time.time()),
            "date": time.strftime("%Y-%m-%d_%H-%M-%S"),
            "pid": os.getpid(),
            "hostname": os.uname().nodename,
        }


def _as_result(returned: Any) -> Mapping[str, Any]:
    if returned is None:
        return {}
    if is_number(returned):
        return {RETURNED_NUMBER: returned}
    if not isinstance(returned, Mapping):
        raise TuneError(
            f"the function gave a {type(returned).__name__}; return a dict, a number or nothing"
        )
    return returned


def report(metrics: Any = None, *, checkpoint: Checkpoint | None = None, **named: Any) -> None:
    """Ends an iteration with these metrics, given as a dict or in the older way, as keywords.

    The checkpoint's files are copied. If the trial is to stop, this does not return.
    """
    if not isinstance(checkpoint, (Checkpoint, type(None))):
        raise TuneError("report takes checkpoint=Checkpoint.from_directory(FOLDER)")
    result = {**_as_result(metrics), **named}
    if _current is None:
        warnings.warn("tune.report does nothing outside a trial", stacklevel=2)
    else:
        _current.report(result, checkpoint)


def get_checkpoint() -> Checkpoint | None:
    """The latest checkpoint of this trial, or under PBT of the one that it goes on from."""
    if _current is None:
        return None
    attempt_of(_current.trial).own_loop.on_loading()
    latest = _current.checkpoints.latest
    return Checkpoint(latest) if latest else None


@contextlib.contextmanager
def checkpoint_dir(step: int | None = None) -> Iterator[str]:
    """The older way to save: what is written into this folder goes with the next report."""
    if _current is None:
        with tempfile.TemporaryDirectory(prefix="checkpoint-") as folder:
            yield folder
        return
    unreported = _current.folder.path / ".unreported"
    shutil.rmtree(unreported, ignore_errors=True)
    unreported.mkdir()
    yield str(unreported)
    _current.unreported = unreported


@dataclass(frozen=True)
class TrialResources:
    required_resources: dict[str, float]

    @property
    def bundles(self) -> list[dict[str, float]]:
        return [self.required_resources]


class TuneContext:
    """Outside a trial, every answer is None."""

    def __init__(self, session: _Session | None) -> None:
        self._session = session

    def get_experiment_name(self) -> str | None:
        return self._session.rules.name if self._session else None

    def get_trial_id(self) -> str | None:
        return trial_id(self._session.trial.id) if self._session else None

    def get_trial_name(self) -> str | None:
        return f"trial_{self.get_trial_id()}" if self._session else None

    def get_trial_dir(self) -> str | None:
        return str(self._session.folder.path) if self._session else None

    def get_trial_resources(self) -> TrialResources | None:
        if self._session is None:
            return None
        amounts = {"CPU": self._session.trainable.cpus, "GPU": self._session.trainable.gpus}
        return TrialResources({name: float(amount) for name, amount in amounts.items() if amount})


def get_context() -> TuneContext:
    return TuneContext(_current)
