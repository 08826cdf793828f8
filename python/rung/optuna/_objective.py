"""The objective in a rank. It gets a real trial of Optuna's, in a study that holds no other."""

from __future__ import annotations

import contextlib
import copy
import math
import os
import pickle
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

import cloudpickle
import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, IntDistribution
from optuna.trial import FrozenTrial, TrialState

from .._base.errors import RungError, SweepFault, users_traceback
from .._client.sweep import Sweep
from .._runtime.asking import ask_choice, ask_number, labels_of, range_of
from .._runtime.attempt import Attempt
from .._runtime.trial import Trial, attempt_of
from ._outside import Watch

VIOLATION = "violation"
_CONSTRAINTS = "constraints"  # Optuna's system attribute.


def metric_names(count: int) -> list[str]:
    return ["value"] if count == 1 else [f"value_{index}" for index in range(count)]


def violation_of(trial: FrozenTrial) -> float:
    return float(sum(max(each, 0) for each in trial.system_attrs.get(_CONSTRAINTS) or ()))


def as_ours(distribution: Any) -> dict[str, Any]:
    if isinstance(distribution, CategoricalDistribution):
        return {"choice": labels_of(distribution.choices)}
    ends, integers = (
        (distribution.low, distribution.high),
        isinstance(distribution, IntDistribution),
    )
    return range_of(*ends, distribution.step, distribution.log, integers=integers)


class Call(NamedTuple):
    """One of optimize(). Its sweep's first trials are the enqueued, and the rest are new."""

    folder: str
    token: str  # Tells its sweep from any later one in that folder.
    enqueued: list[int]  # Numbers in the study, as is the next.
    first_new: int

    def number_of(self, trial: int) -> int:
        new = trial - len(self.enqueued)
        return self.enqueued[trial] if new < 0 else self.first_new + new

    def record_of(self, trial: int) -> Path:
        return Path(self.folder, "trials", f"{trial:06}", "output", f"optuna-{self.token}.pickle")


class Rules(NamedTuple):
    pruner: optuna.pruners.BasePruner  # Besides the sweep's.
    first_step: int  # Reports before it are warm-up, and the sweep does not hear of them.
    constraints: Callable[[FrozenTrial], Any] | None


class Record(NamedTuple):
    """A trial as far as it has got, in its output folder."""

    trial: FrozenTrial
    error: bytes | None = None  # Pickled, if optimize() is to raise it.
    traceback: str = ""

    def save(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.with_suffix(".new").open("wb") as file:
            cloudpickle.dump(self, file)
            if self.trial.state.is_finished():
                file.flush()
                os.fsync(file.fileno())
        path.with_suffix(".new").replace(path)


class _LoneStudy(optuna.Study):
    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise SweepFault(
            "the objective uses trial.study for more than its name, directions, user_attrs and "
            "stop(), but it runs in another process. Read the study in a callback, and add trials "
            "between calls."
        )

    get_trials = _get_best_trial = set_user_attr = enqueue_trial = add_trial = _refuse


class _Trial(optuna.Trial):
    def __init__(self, study: optuna.Study, attempt: Attempt, call: Call, rules: Rules) -> None:
        super().__init__(study, study._storage.create_new_trial(study._study_id))
        self._attempt, self._rules = attempt, rules
        self._number, self.record = (
            call.number_of(attempt.trial_id),
            call.record_of(attempt.trial_id),
        )
        self._names = metric_names(len(study.directions))

    @property
    def number(self) -> int:
        return self._number

    def __deepcopy__(self, _: object) -> _Trial:
        return self  # As when scikit-learn clones a model with its callbacks.

    def __reduce__(self) -> NoReturn:
        raise pickle.PicklingError(
            "under rung.optuna a trial cannot be pickled or go to another process, as it would "
            "with ddp_spawn. Keep trial.params instead. For several ranks, use rung.run()."
        )

    def frozen(self) -> FrozenTrial:
        trial: FrozenTrial = copy.copy(self.storage.get_trial(self._trial_id))
        trial.number = self._number
        return trial

    def _suggest(self, name: str, distribution: BaseDistribution) -> Any:
        if isinstance(distribution, CategoricalDistribution):
            value = ask_choice(self._attempt, name, distribution.choices)
        else:
            value = ask_number(self._attempt, name, as_ours(distribution))
        self._fixed_params = {name: value}
        value = super()._suggest(name, distribution)
        Record(self.frozen()).save(self.record)  # In case the process dies.
        return value

    def report(self, value: float, step: int) -> None:
        before = len(self._cached_frozen_trial.intermediate_values)
        super().report(value, step)
        is_new = len(self._cached_frozen_trial.intermediate_values) > before
        if is_new and step >= self._rules.first_step:
            self.hold([float(value)])

    def should_prune(self) -> bool:
        if self._attempt.holds_report:
            self._attempt.end_epoch(last=False)
        return bool(super().should_prune()) or self._attempt.is_over

    def set_constraint(self, key: str, value: float) -> NoReturn:
        raise SweepFault(
            "trial.set_constraint is not supported; give the sampler a constraints_func"
        )

    def hold(self, values: list[float], violation: float = 0) -> None:
        """The sweep can stop a trial only at a report that should_prune() follows."""
        if self._attempt.holds_report:
            self._attempt.end_epoch(last=False, ahead=True)
        if not self._attempt.is_over:
            extra = {VIOLATION: violation} if self._rules.constraints else {}
            self._attempt.hold_report({**dict(zip(self._names, values)), **extra})


class Objective:
    """The function that the sweep stores."""

    def __init__(
        self,
        function: Callable[[optuna.Trial], Any],
        study: optuna.Study,
        call: Call,
        rules: Rules,
        catch: tuple[type[Exception], ...],
    ) -> None:
        self.function, self._call, self._rules, self._catch = function, call, rules, catch
        trials = study.get_trials(deepcopy=False)
        self._attributes = {number: trials[number].user_attrs for number in call.enqueued}
        self._study = study.study_name, study.directions, study.user_attrs

    def _lone_study(self) -> optuna.Study:
        name, directions, attributes = self._study
        storage = optuna.storages.InMemoryStorage()
        with _quietly():
            study_id = storage.create_new_study(directions, name)
        for key, value in attributes.items():
            storage.set_study_user_attr(study_id, key, value)
        study = _LoneStudy(name, storage, optuna.samplers.RandomSampler(), self._rules.pruner)
        study._thread_local.in_optimize_loop = True
        return study

    def __call__(self, ours: Trial) -> None:
        study, call = self._lone_study(), self._call._replace(folder=os.environ["RUNG_SWEEP_DIR"])
        trial = _Trial(study, attempt_of(ours), call, self._rules)
        Record(trial.frozen()).save(trial.record)
        for key, value in self._attributes.get(trial.number, {}).items():
            trial.set_user_attr(key, value)
        error = self._run(trial)
        frozen = trial.frozen()
        if self._rules.constraints and frozen.state != TrialState.FAIL:
            constraints = tuple(self._rules.constraints(frozen))
            frozen.system_attrs = {**frozen.system_attrs, _CONSTRAINTS: constraints}
        if study._stop_flag:
            Sweep(call.folder).drain()
        if error is not None:
            Record(frozen, _pickled(error), users_traceback(error)).save(trial.record)
            text = (
                str(error) if isinstance(error, RungError) else f"{type(error).__name__}: {error}"
            )
            raise SweepFault(text).with_traceback(error.__traceback__)
        Record(frozen).save(trial.record)
        is_complete = frozen.state == TrialState.COMPLETE
        trial.hold(
            frozen.values if is_complete else [math.nan] * len(study.directions),
            violation_of(frozen),
        )

    def _run(self, trial: _Trial) -> Exception | None:
        """Ends the trial in its study. Returns the error that is to end optimize(), if any."""
        watch = Watch(self.function)
        try:
            returned = self.function(trial)
            if changed := watch.changed():
                raise SweepFault(
                    f"the objective changes {', '.join(changed)}, but it runs in another process, "
                    "where that is lost. Keep results with trial.set_user_attr(), and data with "
                    "functools.cache."
                )
            trial.study.tell(trial, returned)
        except optuna.TrialPruned:
            trial.study.tell(trial, state=TrialState.PRUNED)
        except Exception as error:
            if "out of memory" in str(error) and not isinstance(error, self._catch):
                Record(trial.frozen(), _pickled(error), users_traceback(error)).save(trial.record)
                raise  # The sweep tries again with more room, if other trials were in the way.
            trial.study.tell(trial, state=TrialState.FAIL)
            if isinstance(error, SweepFault) or not isinstance(error, self._catch):
                return error
            print(users_traceback(error), end="", file=sys.stderr)
        return None


def _pickled(error: Exception) -> bytes:
    try:
        pickle.loads(data := cloudpickle.dumps(error))
    except Exception:  # Such as one whose arguments are not those that it keeps.
        return pickle.dumps(RungError(f"{type(error).__name__}: {error}"))
    return bytes(data)


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    level = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    try:
        yield
    finally:
        optuna.logging.set_verbosity(level)
