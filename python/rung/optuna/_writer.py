"""Copies a sweep's trials into the study, each once."""

from __future__ import annotations

import contextlib
import pickle
import sys
import time
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Any

import optuna
from optuna.trial import FrozenTrial, TrialState, create_trial

from .._base.errors import RungError
from .._client.sweep import Sweep
from ._objective import Call, Record

# System attributes. The last is Optuna's own.
_LATEST_CALL = "rung:call"  # Of the study.
_SOURCE = "rung:source"  # Of a trial: its call's token, and its id in that sweep.
_FIXED = "fixed_params"  # Of an enqueued trial: its values.

_SECONDS_TO_END = 15  # For the sweep of a process that was killed.


class _InTheTrial(Exception):
    """The cause of an error from another process, to show where it was raised."""


class StudyWriter:
    """The study alone says what has been written, so another process can go on after a kill."""

    def __init__(self, study: optuna.Study, call: Call) -> None:
        self.error: BaseException | None = None  # The first that is to end optimize().
        self._study, self._storage, self._call = study, study._storage, call
        self._read_study()

    @classmethod
    def begin(cls, study: optuna.Study, call: Call) -> StudyWriter:
        study._storage.set_study_system_attr(study._study_id, _LATEST_CALL, list(call))
        return cls(study, call)

    @classmethod
    def catch_up(cls, study: optuna.Study) -> None:
        """Writes what the latest call's sweep has, after a kill or a `rung resume`."""
        if latest := study._storage.get_study_system_attrs(study._study_id).get(_LATEST_CALL):
            writer = cls(study, Call(*latest))
            deadline = time.monotonic() + _SECONDS_TO_END
            while writer._record(0) and Sweep(writer._call.folder).status()["state"] == "running":
                if time.monotonic() > deadline:
                    raise RungError(
                        f"the study's sweep in {writer._call.folder} is still running. Wait for "
                        "it, or stop it; for more trials at once, give one call more CPUs."
                    )
                time.sleep(0.2)
            writer.finish()

    def _read_study(self) -> None:
        self._written: set[int] = set()  # By id in the sweep, as is the next.
        self._places: dict[int, int] = {}  # Ids in the storage, of trials that await a result.
        for trial in self._study.get_trials(deepcopy=False):
            token, index = trial.system_attrs.get(_SOURCE, (None, None))
            if token != self._call.token:
                if trial.state != TrialState.WAITING or trial.number not in self._call.enqueued:
                    continue
                index = self._call.enqueued.index(trial.number)
            if trial.state.is_finished():
                self._written.add(index)
            else:
                self._places[index] = trial._trial_id
        self._first_unwritten = 0
        self._next = max([len(self._call.enqueued) - 1, *self._written, *self._places]) + 1

    def _unwritten(self) -> Iterator[tuple[dict[str, Any], Record]]:
        while self._first_unwritten in self._written:
            self._first_unwritten += 1
        if Path(self._call.folder, "catalog.db").is_file():
            for row in Sweep(self._call.folder).trials(where=f"trial>={self._first_unwritten}"):
                if row["trial"] not in self._written and (record := self._record(row["trial"])):
                    yield row, record

    def _record(self, index: int) -> Record | None:
        """None if the objective has not begun, or if the folder now holds another sweep."""
        with contextlib.suppress(FileNotFoundError, EOFError):  # Only a finished one is synced.
            record: Record = pickle.loads(self._call.record_of(index).read_bytes())
            return record
        return None

    def write_ended(self) -> Iterator[FrozenTrial]:
        """Yields those that callbacks are to hear of."""
        for row, record in self._unwritten():
            trial, error = record.trial, None
            if row["state"] not in ("completed", "stopped", "failed"):
                continue
            if record.error:
                error = pickle.loads(record.error)
                error.__cause__ = _InTheTrial(f"\n{record.traceback}")
            if not trial.state.is_finished():
                if row["state"] == "failed":
                    error = error or RungError(f"trial {trial.number} failed: {row['error']}")
                elif row["stop_reason"] != "requested":
                    continue  # It has been told to stop, and is yet to say what came of it.
                trial.state = TrialState.FAIL if error else TrialState.PRUNED
                trial.datetime_complete = datetime.now()
            try:
                self._write(row["trial"], trial)
            except (TypeError, ValueError) as refusal:  # Such as an attribute that is no JSON.
                self._write(row["trial"], create_trial(state=TrialState.FAIL))
                error = RungError(f"the study's storage refuses trial {trial.number}: {refusal}")
            self._written.add(row["trial"])
            self.error = self.error or error
            if error is None:
                yield trial

    def finish(self) -> None:
        """Once the sweep has ended. Trials that were cut off are enqueued, with their values."""
        self._read_study()  # An interruption may have come in the middle of a write.
        for _ in self.write_ended():
            pass
        for row, record in self._unwritten():
            if record.trial.params:
                place = self._place_of(row["trial"])
                fixed = self._storage.get_trial(place).system_attrs.get(_FIXED, {})
                self._storage.set_trial_system_attr(place, _FIXED, fixed | record.trial.params)
        for index, place in self._places.items():
            if index not in self._written:
                self._storage.set_trial_state_values(place, TrialState.WAITING)

    def _append(self, index: int, trial: FrozenTrial) -> int:
        """Earlier trials get places first, so that each has the number that it was told."""
        for earlier in range(self._next, index):
            self._place_of(earlier)
        trial.system_attrs = {**trial.system_attrs, _SOURCE: [self._call.token, index]}
        place = int(self._storage.create_new_trial(self._study._study_id, trial))
        self._next = max(self._next, index + 1)
        told, number = self._call.number_of(index), self._storage.get_trial_number_from_id(place)
        if number != told:
            trial.number = number
            print(f"rung: the objective's trial {told} is the study's {number}", file=sys.stderr)
            self.error = self.error or RungError(
                "a callback or another process has added trials to the study, so trial.number is "
                "no longer the study's. Enqueue trials between calls of optimize()."
            )
        return place

    def _place_of(self, index: int) -> int:
        if index not in self._places:
            self._places[index] = self._append(index, create_trial(state=TrialState.RUNNING))
        return self._places[index]

    def _write(self, index: int, trial: FrozenTrial) -> None:
        if index not in self._places:
            self._append(index, trial)  # In one transaction, which is much the quicker.
            return
        storage, place = self._storage, self._places[index]
        storage.set_trial_system_attr(place, _SOURCE, [self._call.token, index])
        storage.set_trial_state_values(place, TrialState.RUNNING)  # If it was waiting.
        written = storage.get_trial(place).params
        for name, value in trial.params.items():
            if name not in written:
                kind = trial.distributions[name]
                storage.set_trial_param(place, name, kind.to_internal_repr(value), kind)
        for step, value in trial.intermediate_values.items():
            storage.set_trial_intermediate_value(place, step, value)
        for key, value in trial.user_attrs.items():
            storage.set_trial_user_attr(place, key, value)
        for key, value in trial.system_attrs.items():
            storage.set_trial_system_attr(place, key, value)
        storage.set_trial_state_values(place, trial.state, trial.values)
