"""A callback that runs Lightning's Trainer as a trial."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any

from ._errors import RungError
from ._trial import Trial

# Lightning is published under two names, whose classes don't mix.
if TYPE_CHECKING or "pytorch_lightning" not in sys.modules or "lightning.pytorch" in sys.modules:
    from lightning.pytorch import Callback, LightningModule, Trainer
else:
    from pytorch_lightning import Callback, LightningModule, Trainer

__all__ = ["TrialCallback"]


class TrialCallback(Callback):
    """Makes trainer.fit() restore the trial, report what was logged, and end at a pause.

    trainer = Trainer(callbacks=[TrialCallback(trial)], max_epochs=trial.max_epochs)
    """

    def __init__(self, trial: Trial) -> None:
        self._trial = trial

    def on_fit_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        trial, loop = self._trial, trainer.fit_loop
        if trainer.world_size != trial.world_size:
            raise RungError(
                f"the trial has {trial.world_size} ranks and the Trainer {trainer.world_size}; "
                "give it devices=trial.local_world_size and num_nodes=trial.num_nodes"
            )
        if trainer.check_val_every_n_epoch != 1:
            raise RungError(
                "leave check_val_every_n_epoch at 1: each epoch's weights need metrics of their own"
            )
        epochs = trial.epochs(model=pl_module, trainer=_TrainerState(trainer))
        next(epochs)
        end_epoch = loop.on_advance_end

        # Every hook comes too early: after on_train_epoch_end, the module still logs, early
        # stopping decides, plateau schedulers step, and only then is the epoch counted.
        def end_epoch_and_report() -> None:
            end_epoch()
            trial.report(trainer.callback_metrics)
            if loop.done:
                trial._finish()  # Now, lest what follows fit() fail and take the epoch with it.
            elif next(epochs, None) is None:
                loop.max_epochs = trainer.current_epoch

        loop.on_advance_end = end_epoch_and_report  # type: ignore[method-assign]

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        # Lightning would skip steps to make up for a checkpoint from within an epoch.
        trainer.fit_loop.restarting = False


class _TrainerState:
    """Lightning's own checkpoint, less the weights, which the trial saves apart."""

    def __init__(self, trainer: Trainer) -> None:
        self._trainer = trainer
        self._connector = trainer._checkpoint_connector

    def state_dict(self) -> dict[str, Any]:
        checkpoint = self._connector.dump_checkpoint(weights_only=False)
        del checkpoint["state_dict"]
        return checkpoint

    def load_state_dict(self, checkpoint: dict[str, Any]) -> None:
        weights = self._trainer.lightning_module.state_dict()
        # Right after on_fit_start, the Trainer restores its loops and optimizers from here.
        self._connector._loaded_checkpoint = {**checkpoint, "state_dict": weights}
        self._connector.restore_model()
        self._connector.restore_datamodule()
        self._connector.restore_callbacks()
