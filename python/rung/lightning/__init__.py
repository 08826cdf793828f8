"""A callback that runs Lightning's Trainer as a trial."""

from __future__ import annotations

from typing import Any, Callable

from .._base.errors import RungError
from .._checkpoints.checkpointed import load_init_weights
from .._runtime.seeds import end_persistent_workers, seed_loader
from .._runtime.trial import Trial, attempt_of
from ._fit import Fit
from ._limits import refuse_foreign_checkpoint, refuse_old_lightning, refuse_unfit_strategy
from ._package import Callback, LightningModule, Trainer, around_next, callbacks_of
from ._steps import FitInSteps

__all__ = ["TrialCallback"]


class TrialCallback(Callback):
    """Makes trainer.fit() restore the trial, report what was logged, and end at a pause.

    trainer = Trainer(callbacks=[TrialCallback(trial)], max_epochs=trial.max_epochs)
    """

    def __init__(self, trial: Trial) -> None:
        refuse_old_lightning()
        self._attempt = attempt_of(trial)
        self._tuned: set[str] = set()
        self._fit: Fit | None = None

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        if stage != "fit":
            return
        refuse_unfit_strategy(trainer, self._attempt)
        self._move_to_front(trainer)
        for finder in callbacks_of(trainer, "LearningRateFinder"):
            self._tuned |= {finder._attr_name} if finder._attr_name else {"lr", "learning_rate"}
        self._tuned |= {each._batch_arg_name for each in callbacks_of(trainer, "BatchSizeFinder")}
        if self._attempt.init_weights:
            self._start_from_init_weights(trainer, pl_module)

    def _move_to_front(self, trainer: Any) -> None:
        # Other callbacks expect their state to be restored before their on_fit_start, and take
        # their weights out of the model in their on_validation_epoch_end. Only the finders come
        # earlier, so that they see the same untrained model at every start.
        first = [*callbacks_of(trainer, "LearningRateFinder", "BatchSizeFinder"), self]
        trainer.callbacks = first + [each for each in trainer.callbacks if each not in first]

    def _start_from_init_weights(self, trainer: Trainer, module: LightningModule) -> None:
        # Here the module has all its layers, and no finder has tried it yet.
        def restore_then_load(restore: Callable[[], None]) -> None:
            restore()
            assert self._attempt.init_weights is not None
            load_init_weights(module, self._attempt.init_weights)
            for callback in callbacks_of(trainer, "WeightAveraging", "ModelPruning"):
                callback.setup(trainer, module, "fit")  # They have copied the random weights.

        connector = trainer._checkpoint_connector
        around_next(connector, "_restore_modules_and_callbacks", restore_then_load)

    def on_fit_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if self._attempt.has_objects:
            raise RungError(
                "a trial can have only one trainer.fit() with a TrialCallback, and no "
                "trial.epochs() beside it. Give earlier stages a Trainer without the callback."
            )
        refuse_foreign_checkpoint(trainer, self._attempt)
        kind = FitInSteps if self._attempt.report_every else Fit
        self._fit = kind(trainer, self._attempt, self._tuned, self)

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        end_persistent_workers(_loaders_of(trainer))

    def on_train_epoch_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        loaders = _loaders_of(trainer)
        self._attempt.note_loaders(loaders)
        for loader in loaders:
            seed_loader(loader, self._attempt.seed, trainer.current_epoch + 1)

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if self._fit:
            self._fit.ranks.note_logged()

    def on_validation_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if self._fit:
            end_persistent_workers(_loaders_of(trainer))

    def on_validation_batch_start(
        self, trainer: Trainer, pl_module: LightningModule, batch: Any, *indices: int
    ) -> None:
        if self._fit and trainer.world_size > 1 and not trainer.sanity_checking:
            self._fit.ranks.note_validation_batch(batch)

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


def _loaders_of(trainer: Trainer) -> list[Any]:
    loops = (trainer.fit_loop, trainer.fit_loop.epoch_loop.val_loop)
    combined = (loop._combined_loader for loop in loops)
    return [loader for each in combined if each is not None for loader in each.flattened]
