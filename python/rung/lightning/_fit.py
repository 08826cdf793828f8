"""Turns the epochs of Lightning's fit loop into a trial's."""

from __future__ import annotations

import contextlib
from typing import Any, Callable

from .._checkpoints.checkpointed import state_of
from .._checkpoints.layout import make_pruning_permanent
from .._checkpoints.snapshot import Snapshot
from .._integration.replacing import hooked
from .._runtime.attempt import Attempt
from ._package import Callback, around_next, callbacks_of
from ._ranks import RankMetrics
from ._state import TrainerState
from ._swa import Averaging


class Fit:
    """One call of trainer.fit(). Each of its epochs that validates ends an epoch of the trial."""

    def __init__(self, trainer: Any, attempt: Attempt, tuned: set[str], callback: Callback) -> None:
        self._trainer = trainer
        self._attempt = attempt
        self._callback = callback
        self._loop = trainer.fit_loop
        self._logged: set[str] | None = None  # The names that this epoch's last validation logged.
        self.ranks = RankMetrics(trainer)
        averagers = callbacks_of(trainer, "StochasticWeightAveraging")
        self._averaging = Averaging(averagers[0], trainer, attempt) if averagers else None
        self._state = TrainerState(trainer, attempt, tuned)
        attempt.restore({"model": trainer.lightning_module, "trainer": self._state}, loaders=[])
        self._epochs = attempt.count_epochs(loaders=[])
        next(self._epochs)
        attempt.seed_epoch(1)  # What comes before the first epoch draws the same at every start.
        if attempt.resume_dir:
            connector = trainer._checkpoint_connector
            around_next(
                connector, "restore_training_state", lambda _: self._state.resume_training()
            )
            # It ran before the first epoch, and its effects are in the checkpoint.
            around_next(trainer, "_run_sanity_check", lambda _: None)
        # Every hook comes too early: after on_train_epoch_end, the module still logs, early
        # stopping decides, plateau schedulers step, and only then is the epoch counted.
        self._hooks = contextlib.ExitStack()
        self._hook(self._loop, "on_advance_start", self._start_epoch)
        self._hook(self._loop, "on_advance_end", self._end_epoch)
        if self._averaging:
            batches = self._loop.epoch_loop
            self._hook(batches, "_should_check_val_fx", self._averaging.should_validate)
            self._hook(batches.val_loop, "run", self._averaging.validate)

    def keep_measured_weights(self) -> None:
        if self._attempt.rank == 0:
            self._state.measured = None  # Frees the old copy first.
            self._state.measured = Snapshot(self._weights())

    def note_validation(self) -> None:
        self._logged = set(self._trainer._logger_connector.metrics["callback"])
        self._state.validation_metrics |= self._logged
        self.ranks.note_logged()

    def end(self) -> None:
        self._hooks.close()
        self._attempt.end_fit(
            "trainer.fit() ended before any validation, so there is nothing to report. See that "
            "max_steps, max_epochs and limit_train_batches let training reach val_check_interval "
            "and check_val_every_n_epoch."
        )

    def _weights(self) -> Any:
        state = state_of(self._trainer.lightning_module)
        pruners = callbacks_of(self._trainer, "ModelPruning")
        if any(pruner._make_pruning_permanent for pruner in pruners):
            make_pruning_permanent(state)
        return state

    def _hook(self, loop: Any, name: str, hook: Callable[..., Any]) -> None:
        """Until end(), `hook` stands in for a method of `loop`, and is given it to call."""

        def unless_in_finder(method: Callable[..., Any], *arguments: Any) -> Any:
            # A learning-rate or batch-size finder runs the loop with the callbacks removed.
            is_ours = self._callback in self._trainer.callbacks
            return hook(method, *arguments) if is_ours else method(*arguments)

        self._hooks.enter_context(hooked(loop, name, unless_in_finder))

    def _start_epoch(self, start: Callable[[], None]) -> None:
        if self._trainer.current_epoch > 0:
            self._attempt.seed_epoch(self._trainer.current_epoch + 1)
        start()

    def _end_epoch(self, end: Callable[[], None]) -> None:
        end()
        if self._averaging and self._averaging.delays_report:
            pass
        elif self._report():
            self._go_on_or_leave()
        elif 0 < self._trainer.max_epochs <= self._attempt.max_epochs:
            self._attempt.warn(
                "an epoch of the Trainer that does not validate does not count as one of the "
                "trial, so the Trainer's max_epochs will end the trial early. Raise it, or give "
                "max_epochs=-1 and let rung end the fit."
            )
        self._logged = self._state.measured = None

    def _go_on_or_leave(self) -> None:
        """Sends the report of an epoch's end."""
        if self._loop.done:
            self._attempt.observe()
            self._attempt.end_epoch(last=True)  # Now, since what follows fit() may fail.
        elif next(self._epochs, None) is None:
            self._loop.max_epochs = self._trainer.current_epoch

    def _report(self) -> bool:
        """Returns false if this epoch has measured nothing."""
        attempt, measured = self._attempt, self._state.measured
        # Lightning keeps a metric until it is logged again, though the weights have moved on.
        stale = self._state.validation_metrics - (self._logged or set())
        if (self._logged is None and self._validates()) or attempt.metric in stale:
            return False
        logged = self._trainer.callback_metrics
        is_unknown = (
            attempt.rank == 0 and attempt.metric and attempt.metric not in (self._logged or ())
        )
        if is_unknown and not (measured and measured.matches(self._weights())):
            attempt.warn(
                f"'{attempt.metric}' is not logged during validation, so rung cannot know that it "
                "was measured on the weights saved with it. Log it in validation_step or "
                "on_validation_epoch_end."
            )
        if measured is None:
            self.keep_measured_weights()
        metrics = {name: value for name, value in logged.items() if name not in stale}
        attempt.hold_report(
            self.ranks.combined(metrics) if attempt.world_size > 1 else metrics,
            step=self._trainer.global_step if attempt.report_every else None,
            measured=self._state.measured,
        )
        return True

    def _validates(self) -> bool:
        validation = self._loop.epoch_loop.val_loop
        is_empty = validation._combined_loader is not None and validation.skip
        return bool(self._trainer.enable_validation) and not is_empty
