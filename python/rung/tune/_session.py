"""A trial as a Ray Tune function sees it: report, get_checkpoint and get_context."""

from __future__ import annotations

import contextlib
import inspect
import math
import os
import shutil
import sys
import tempfile
import time
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .._errors import users_traceback
from .._metrics import MOST_METRICS
from .._notes import is_number
from .._trial import Trial, TrialOver
from ._checkpoint import Checkpoint
from ._checkpoint_keeper import CheckpointKeeper
from ._rules import RETURNED_NUMBER, Rules, flat
from ._space import config_for_user
from ._trainable import Trainable
from ._trial_folder import TrialFolder
from .error import TuneError
from .schedulers._schedulers import ITERATION

_current: _Session | None = None


def trial_id(number: int) -> str:
    return f"{number:05}"


@dataclass(frozen=True)
class TuneFunction:
    """What rung.run would be given: a function of the trial."""

    func: Trainable
    rules: Rules

    def __call__(self, trial: Trial) -> None:
        global _current
        _current = session = _Session(trial, self.rules, self.func)
        try:
            session.run()
        except Exception as error:
            traceback = users_traceback(error)
            if session.folder.add_error(traceback) % (self.rules.max_failures + 1) == 0:
                raise
            sys.exit(traceback)  # rung tries a trial again after a crash, but not after an error.
        finally:
            _current = None


class _Session:
    def __init__(self, trial: Trial, rules: Rules, trainable: Trainable) -> None:
        sweep = Path(os.environ["RUNG_SWEEP_DIR"])
        self.trial, self.rules, self.trainable = trial, rules, trainable
        self.folder = TrialFolder(sweep, trial.id)
        self.folder.rewind(trial.epoch - 1)
        earlier = self.folder.results(until=trial.epoch - 1)
        self.checkpoints = CheckpointKeeper(self.folder, rules, earlier)
        # The function goes on from its checkpoint, which under PBT may be before the trial's epoch.
        self._iteration = self.checkpoints.restore(trial.resume_dir, trial.epoch - 1)
        if not earlier and trial.parent is not None:
            earlier = TrialFolder(sweep, trial.parent).results(until=trial.epoch - 1)
        self._seconds_before = earlier[max(earlier)]["time_total_s"] if earlier else 0.0
        self._restored_at = self._iteration
        self._began = self._reported_at = time.monotonic()
        if self._iteration == 0 and trial.epoch > 1:
            trial._warn(
                "the function has saved no checkpoint, so under PBT it starts from its first "
                "iteration after every pause. Report one at each perturbation_interval."
            )
        self.unreported: Path | None = None  # What tune.checkpoint_dir has been given since.

    def run(self) -> None:
        os.environ["TUNE_ORIG_WORKING_DIR"] = os.getcwd()
        if os.environ.get("RAY_CHDIR_TO_TRIAL_DIR") != "0":
            os.chdir(self.folder.path)
        older = {}
        if self.trainable.takes_checkpoint_dir:
            latest = self.checkpoints.latest
            older["checkpoint_dir"] = latest and str(latest)
        returned = self.trainable(config_for_user(self.trial.config), **older)
        for result in returned if inspect.isgenerator(returned) else ():
            self.report(_as_result(result), None)
        if returned is not None and not inspect.isgenerator(returned):
            self.report({**_as_result(returned), "done": True}, None)
        elif self.trial.epoch == 1:  # Ray lets a function say nothing, but rung needs one report.
            self.report({**dict.fromkeys(self.rules.required, math.nan), "done": True}, None)
        elif self.unreported:
            self.checkpoints.add(self._iteration, self.unreported, {})

    def report(self, metrics: Mapping[str, Any], checkpoint: Checkpoint | None) -> None:
        """Raises TrialOver if the function is to go no further."""
        if self.trial.should_stop:
            raise TrialOver
        files = Path(checkpoint.path) if checkpoint else self.unreported
        if files and not files.is_dir():
            raise TuneError(f"the checkpoint {files} is no folder; report it while it exists")
        self._iteration += 1
        result = {**metrics, **self._clock(), "checkpoint_dir_name": None}
        values = flat(result)
        numbers = self._numbers(flat(metrics), values)
        if files:
            kept = self.checkpoints.add(self._iteration, files, values)
            result["checkpoint_dir_name"] = kept.name
        self._forget_unreported()
        if self._iteration < self.trial.epoch:
            return  # It is catching up with an epoch that has already been recorded.
        if self.rules.is_open_ended and self._iteration == self.trial.max_epochs:
            self.trial._warn(
                f"a trial without a limit ends after {self._iteration:,} iterations; set another "
                f"with stop={{'{ITERATION}': N}}."
            )
        for name in self.rules.stop.keys() - {*values, "done"}:
            self.trial._warn(
                f"`stop` names '{name}', which a result lacks, so that did not stop it."
            )
        self.folder.add_result(result)
        self.trial._hold_report(numbers, 1, lambda to: self.checkpoints.offer(self._iteration, to))
        self.trial._end_epoch(last=self.rules.is_done(values))
        self.checkpoints.prune()
        if self.trial.should_stop:
            raise TrialOver

    def _forget_unreported(self) -> None:
        if self.unreported:
            shutil.rmtree(self.unreported, ignore_errors=True)
        self.unreported = None

    def _clock(self) -> dict[str, Any]:
        previous, self._reported_at = self._reported_at, time.monotonic()
        return {
            ITERATION: self._iteration,
            "time_this_iter_s": self._reported_at - previous,
            "time_total_s": self._seconds_before + self._reported_at - self._began,
            "time_since_restore": self._reported_at - self._began,
            "iterations_since_restore": self._iteration - self._restored_at,
            "timestamp": int(time.time()),
            "date": time.strftime("%Y-%m-%d_%H-%M-%S"),
            "pid": os.getpid(),
            "hostname": os.uname().nodename,
        }

    def _numbers(self, reported: Mapping[str, Any], values: Mapping[str, Any]) -> dict[str, Any]:
        """The metrics for rung's catalog. The rest of a result is only in the trial's folder."""
        for name in self.rules.required - values.keys() if self.rules.is_strict else ():
            raise TuneError(
                f"a result lacks '{name}', the metric that trials are ranked by; it has "
                f"{', '.join(reported) or 'nothing'}. Report it every time, or change `metric`."
            )
        required = {name: values.get(name) for name in self.rules.required}
        numbers = {name: math.nan if value is None else value for name, value in required.items()}
        for name, value in reported.items():
            if is_number(value) and len(numbers) < MOST_METRICS:
                numbers.setdefault(name, value)
        return numbers


def _as_result(returned: Any) -> Mapping[str, Any]:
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
    result = {**({} if metrics is None else _as_result(metrics)), **named}
    if _current is None:
        warnings.warn("tune.report does nothing outside a trial", stacklevel=2)
    else:
        _current.report(result, checkpoint)


def get_checkpoint() -> Checkpoint | None:
    """The latest checkpoint of this trial, or under PBT of the one that it goes on from."""
    latest = _current.checkpoints.latest if _current else None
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
