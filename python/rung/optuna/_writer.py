"""Copies a sweep's trials into the study, each once and under the number that it was told."""

from __future__ import annotations

import contextlib
import pickle
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Any

import optuna
from optuna.trial import FrozenTrial, TrialState, create_trial

from .._base.errors import RungError
from .._client.sweep import Sweep
from ._objective import Numbering, Record

# A system attribute of the study: the sweep that is yet to be copied in full.
_SWEEP = "rung:sweep"
_FIXED = "fixed_params"  # Optuna's, for the values of an enqueued trial.


class _InTheTrial(Exception):
    """The cause of an error from another process, to show where it was raised."""


class StudyWriter:
    """The study alone says what has been written, so another process can go on after a kill."""

    def __init__(self, study: optuna.Study, folder: Path, numbering: Numbering) -> None:
        self.error: BaseException | None = None  # The first that the objective did not catch.
        self._study, self._storage = study, study._storage
        self._folder, self._numbering = folder, numbering
        self._states = [trial.state for trial in study.get_trials(deepcopy=False)]  # By number.
        self._first_unwritten = 0

    @classmethod
    def begin(cls, study: optuna.Study, folder: Path, numbering: Numbering) -> StudyWriter:
        sweep = [str(folder), list(numbering.enqueued), numbering.first_new]
        study._storage.set_study_system_attr(study._study_id, _SWEEP, sweep)
        return cls(study, folder, numbering)

    @classmethod
    def finish_earlier(cls, study: optuna.Study) -> None:
        """Does what a call that was killed has left undone."""
        if sweep := study._storage.get_study_system_attrs(study._study_id).get(_SWEEP):
            folder, enqueued, first_new = sweep
            with contextlib.suppress(RungError):  # It may never have been made.
                Sweep(folder).wait()
            writer = cls(study, Path(folder), Numbering({each: {} for each in enqueued}, first_new))
            writer.finish()

    def _rows(self, **query: Any) -> list[dict[str, Any]]:
        if not (self._folder / "catalog.db").is_file():
            return []
        return Sweep(self._folder).trials(where=f"trial>={self._first_unwritten}", **query)

    def has_begun(self) -> bool:
        return self._first_unwritten > 0 or bool(self._rows(limit=1))

    def explains_failure(self) -> bool:
        """Whether a sweep's failure is only that of trials, which the study records."""
        sweep = Sweep(self._folder)
        has_error = any(self._record(row).error for row in sweep.trials(where="state=failed"))
        return has_error or sweep.status()["state"] != "failed"

    def write_ended(self) -> Iterator[FrozenTrial]:
        for row in self._rows():
            number = self._numbering.of(row["trial"])
            if not self._is_written(number) and (record := self._if_ended(row)):
                self._study._stop_flag |= record.stops_study
                if record.error and self.error is None:
                    self.error = pickle.loads(record.error)
                    self.error.__cause__ = _InTheTrial(f"\n{record.traceback}")
                self._write(number, record.trial)
                while self._is_written(self._numbering.of(self._first_unwritten)):
                    self._first_unwritten += 1
                if not record.error:
                    yield record.trial

    def finish(self) -> None:
        """Once the sweep has ended. Trials that were cut off are enqueued, with their values."""
        for _ in self.write_ended():
            pass
        for row in self._rows():
            number = self._numbering.of(row["trial"])
            if not self._is_written(number):
                trial_id = self._reserve(number)
                self._storage.set_trial_system_attr(
                    trial_id,
                    _FIXED,
                    {
                        **self._storage.get_trial(trial_id).system_attrs.get(_FIXED, {}),
                        **self._record(row).trial.params,
                    },
                )
                self._storage.set_trial_state_values(trial_id, TrialState.WAITING)
        self._storage.set_study_system_attr(self._study._study_id, _SWEEP, None)

    def _is_written(self, number: int) -> bool:
        return number < len(self._states) and self._states[number].is_finished()

    def _record(self, row: dict[str, Any]) -> Record:
        path = Record.path(self._folder, row["trial"])
        with contextlib.suppress(FileNotFoundError, EOFError):  # Only a finished one is synced.
            record: Record = pickle.loads(path.read_bytes())
            return record
        return Record(create_trial(state=TrialState.RUNNING))

    def _if_ended(self, row: dict[str, Any]) -> Record | None:
        if row["state"] not in ("completed", "stopped", "failed"):
            return None
        record = self._record(row)
        if record.trial.state.is_finished():
            return record
        if row["state"] != "failed" and row["stop_reason"] != "requested":
            return None  # It has been told to stop, and is yet to say what came of it.
        record.trial.state = TrialState.FAIL if row["state"] == "failed" else TrialState.PRUNED
        record.trial.datetime_complete = datetime.now()
        record.trial.number = self._numbering.of(row["trial"])
        if row["state"] == "failed":
            error = RungError(f"trial {record.trial.number} failed: {row['error']}")
            return record._replace(error=pickle.dumps(error))
        return record

    def _append(self, trial: FrozenTrial | None) -> None:
        trial_id = self._storage.create_new_trial(self._study._study_id, trial)
        number = self._storage.get_trial_number_from_id(trial_id)
        if number != len(self._states):
            raise RungError(
                "a callback or another process has added trials to the study, so trial.number "
                "would not be the study's. Let only this call add any. Its own are in "
                f"{self._folder}."
            )
        self._states.append(trial.state if trial else TrialState.RUNNING)

    def _reserve(self, number: int) -> int:
        """Adds running trials up to that number, and returns its id in the storage."""
        while len(self._states) <= number:
            self._append(None)
        return int(
            self._storage.get_trial_id_from_study_id_trial_number(self._study._study_id, number)
        )

    def _write(self, number: int, trial: FrozenTrial) -> None:
        if number >= len(self._states):  # In one transaction, which is much the quicker.
            if number > len(self._states):
                self._reserve(number - 1)
            return self._append(trial)
        storage, trial_id = self._storage, self._reserve(number)
        if self._states[number] == TrialState.WAITING:
            storage.set_trial_state_values(trial_id, TrialState.RUNNING)
        written = storage.get_trial(trial_id).params
        for name, value in trial.params.items():
            if name not in written:
                distribution = trial.distributions[name]
                storage.set_trial_param(
                    trial_id, name, distribution.to_internal_repr(value), distribution
                )
        for step, value in trial.intermediate_values.items():
            storage.set_trial_intermediate_value(trial_id, step, value)
        for key, value in trial.user_attrs.items():
            storage.set_trial_user_attr(trial_id, key, value)
        for key, value in trial.system_attrs.items():
            storage.set_trial_system_attr(trial_id, key, value)
        storage.set_trial_state_values(trial_id, trial.state, trial.values)
        self._states[number] = trial.state
