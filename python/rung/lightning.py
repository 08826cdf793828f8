"""A callback that runs Lightning's Trainer as a trial."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, Callable

from ._checkpoint import load_init_weights, state_of
from ._errors import RungError
from ._layout import make_pruning_permanent
from ._lightning_limits import refuse_foreign_checkpoint, refuse_unfit_strategy, warnings_about
from ._lightning_package import Callback, LightningModule, Trainer, around_next, callbacks_of
from ._lightning_state import TrainerState
from ._seeds import epoch_seed, seed_generators, seed_loader
from ._snapshot import Snapshot
from ._trial import Trial

__all__ = ["TrialCallback"]


class TrialCallback(Callback):
    """Makes trainer.fit() restore the trial, report what was logged, and end at a pause.

    trainer = Trainer(callbacks=[TrialCallback(trial)], max_epochs=trial.max_epochs)
    """

    def __init__(self, trial: Trial) -> None:
        self._trial = trial
        self._tuned: set[str] = set()
        self._fit: _Fit | None = None

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        if stage != "fit":
            return
        refuse_unfit_strategy(trainer, self._trial)
        self._go_first(trainer)
        for finder in callbacks_of(trainer, "LearningRateFinder"):
            self._tuned |= {finder._attr_name} if finder._attr_name else {"lr", "learning_rate"}
        self._tuned |= {each._batch_arg_name for each in callbacks_of(trainer, "BatchSizeFinder")}
        if self._trial.init_weights:
            self._start_from_init_weights(trainer, pl_module)

    def _go_first(self, trainer: Any) -> None:
        # Other callbacks expect their state to be restored before their on_fit_start, and take
        # their weights out of the model in their on_validation_epoch_end. Only the finders come
        # earlier, so that they see the same untrained model at every start.
        first = [*callbacks_of(trainer, "LearningRateFinder", "BatchSizeFinder"), self]
        trainer.callbacks = first + [each for each in trainer.callbacks if each not in first]

    def _start_from_init_weights(self, trainer: Trainer, module: LightningModule) -> None:
        # Here the module has all its layers, and no finder has tried it yet.
        def restore_then_load(restore: Callable[[], None]) -> None:
            restore()
            assert self._trial.init_weights is not None
            load_init_weights(module, self._trial.init_weights)
            for callback in callbacks_of(trainer, "WeightAveraging", "ModelPruning"):
                callback.setup(trainer, module, "fit")  # They have copied the random weights.

        connector = trainer._checkpoint_connector
        around_next(connector, "_restore_modules_and_callbacks", restore_then_load)

    def on_fit_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if self._trial._objects is not None:
            raise RungError(
                "a trial can have only one trainer.fit() with a TrialCallback, and no "
                "trial.epochs() beside it. Give earlier stages a Trainer without the callback."
            )
        refuse_foreign_checkpoint(trainer, self._trial)
        self._fit = _Fit(trainer, self._trial, self._tuned, self)

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        for warning in warnings_about(trainer, self._trial):
            self._trial._warn(warning)

    def on_train_epoch_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        loops = (trainer.fit_loop, trainer.fit_loop.epoch_loop.val_loop)
        combined = (loop._combined_loader for loop in loops)
        loaders = [loader for each in combined if each is not None for loader in each.flattened]
        self._trial._note_loaders(loaders)
        for loader in loaders:
            seed_loader(loader, self._trial.seed, trainer.current_epoch + 1)

    def on_validation_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if self._fit and not trainer.sanity_checking:
            self._fit.keep_measured_weights()

    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if self._fit and not trainer.sanity_checking:
            self._fit.note_validation()

    def on_fit_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        fit, self._fit = self._fit, None
        if fit:
            fit.end()


class _Fit:
    """One call of trainer.fit(). Each of its epochs that validates ends an epoch of the trial."""

    def __init__(self, trainer: Any, trial: Trial, tuned: set[str], callback: Callback) -> None:
        self._trainer = trainer
        self._trial = trial
        self._callback = callback
        self._loop = trainer.fit_loop
        self._logged: set[str] | None = None  # By this epoch's last validation, if it had one.
        self._state = TrainerState(trainer, trial, tuned)
        self._epochs: Iterator[int] = trial.epochs(
            model=trainer.lightning_module, trainer=self._state
        )
        next(self._epochs)
        self._seed(epoch=1)  # What comes before the first epoch draws the same at every start.
        if trial.resume_dir:
            connector = trainer._checkpoint_connector
            around_next(
                connector, "restore_training_state", lambda _: self._state.resume_training()
            )
            # It ran before the first epoch, and its effects are in the checkpoint.
            around_next(trainer, "_run_sanity_check", lambda _: None)
        # Every hook comes too early: after on_train_epoch_end, the module still logs, early
        # stopping decides, plateau schedulers step, and only then is the epoch counted.
        self._start_epoch, self._end_epoch = self._loop.on_advance_start, self._loop.on_advance_end
        self._loop.on_advance_start = self._seed_and_start_epoch
        self._loop.on_advance_end = self._end_epoch_and_report

    def keep_measured_weights(self) -> None:
        if self._trial.rank == 0:
            self._state.measured = None  # Makes room first.
            self._state.measured = Snapshot(self._weights())

    def note_validation(self) -> None:
        self._logged = set(self._trainer._logger_connector.metrics["callback"])
        self._state.validation_metrics |= self._logged

    def end(self) -> None:
        self._loop.on_advance_start, self._loop.on_advance_end = self._start_epoch, self._end_epoch
        if not self._trial._has_reported:
            raise RungError(
                "trainer.fit() ended before any validation, so there is nothing to report. See "
                "that max_steps, max_epochs and limit_train_batches let training reach "
                "val_check_interval and check_val_every_n_epoch."
            )
        if self._trial._folder is not None:  # Lightning stopped between two validations.
            self._trial.finished = True

    def _weights(self) -> Any:
        state = state_of(self._trainer.lightning_module)
        pruners = callbacks_of(self._trainer, "ModelPruning")
        if any(pruner._make_pruning_permanent for pruner in pruners):
            make_pruning_permanent(state)
        return state

    def _is_probing(self) -> bool:
        """Whether a finder has borrowed the loop, which it does without the callbacks."""
        return self._callback not in self._trainer.callbacks

    def _seed(self, epoch: int) -> None:
        seed_generators(epoch_seed(self._trial.seed, epoch, self._trial.rank))

    def _seed_and_start_epoch(self) -> None:
        if self._trainer.current_epoch > 0 and not self._is_probing():
            self._seed(self._trainer.current_epoch + 1)
        self._start_epoch()

    def _end_epoch_and_report(self) -> None:
        self._end_epoch()
        if self._is_probing():
            return
        if self._report():
            if self._loop.done:
                self._trial._observe()
                self._trial._finish()  # Now, lest what follows fit() fail and take the epoch along.
            elif next(self._epochs, None) is None:
                self._loop.max_epochs = self._trainer.current_epoch
        elif 0 < self._trainer.max_epochs <= self._trial.max_epochs:
            self._trial._warn(
                "an epoch of the Trainer that does not validate does not count as one of the "
                "trial, so the Trainer's max_epochs will end the trial early. Raise it, or give "
                "max_epochs=-1 and let rung end the fit."
            )
        self._logged = self._state.measured = None

    def _report(self) -> bool:
        """Returns false if this epoch has measured nothing."""
        trial, measured = self._trial, self._state.measured
        # Lightning keeps a metric until it is logged again, though the weights have moved on.
        stale = self._state.validation_metrics - (self._logged or set())
        if (self._logged is None and self._validates()) or trial._metric in stale:
            return False
        logged = self._trainer.callback_metrics
        is_unknown = trial.rank == 0 and trial._metric and trial._metric not in (self._logged or ())
        if is_unknown and not (measured and measured.matches(self._weights())):
            trial._warn(
                f"'{trial._metric}' is not logged during validation, so rung cannot know that it "
                "was measured on the weights saved with it. Log it in validation_step or "
                "on_validation_epoch_end."
            )
        if measured is None:
            self.keep_measured_weights()
        trial._measured = self._state.measured
        trial.report({name: value for name, value in logged.items() if name not in stale})
        return True

    def _validates(self) -> bool:
        validation = self._loop.epoch_loop.val_loop
        is_empty = validation._combined_loader is not None and validation.skip
        return bool(self._trainer.enable_validation) and not is_empty
