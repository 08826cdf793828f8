"""The uses of Lightning's Trainer that a trial refuses, and those that it warns of."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ._errors import RungError
from ._lightning_package import callbacks_of, is_a
from ._trial import Trial


def refuse_unfit_strategy(trainer: Any, trial: Trial) -> None:
    if trainer.world_size != trial.world_size:
        raise RungError(
            f"the trial has {trial.world_size} ranks and the Trainer {trainer.world_size}; "
            "give it devices=trial.local_world_size and num_nodes=trial.num_nodes"
        )
    if is_a(trainer.strategy, "FSDPStrategy", "DeepSpeedStrategy", "ModelParallelStrategy"):
        raise RungError(
            f"{type(trainer.strategy).__name__} shards the model over the ranks, so rank 0 cannot "
            'save it. Use strategy="ddp", with ZeroRedundancyOptimizer if memory is short.'
        )


def refuse_foreign_checkpoint(trainer: Any, trial: Trial) -> None:
    # On a resume, the trial's own checkpoint replaces whatever Lightning has loaded.
    if trainer._checkpoint_connector._loaded_checkpoint and not trial.resume_dir:
        raise RungError(
            f"ckpt_path ({trainer.ckpt_path}) would give this trial the optimizer, learning rate "
            "and epoch of another run. Leave it out, along with OnExceptionCheckpoint: rung "
            "resumes each trial itself. To start from given weights, set the sweep's init_weights."
        )


def warnings_about(trainer: Any, trial: Trial) -> Iterator[str]:
    """For a Trainer that is about to train, and has its loaders."""
    for callback in callbacks_of(trainer, "StochasticWeightAveraging"):
        # With batch norm, it adds an epoch on the averaged weights, which is validated.
        if not (callback._model_contains_batch_norm and 0 < trainer.max_epochs <= trial.max_epochs):
            yield (
                "StochasticWeightAveraging puts its average in the model only after the trial's "
                "last validation, so the metrics and weights are those without averaging. Use "
                "WeightAveraging, which validates the average."
            )
    if not trial.resume_dir:
        return
    if getattr(trainer, "_val_check_time_interval", None) is not None:
        yield (
            "val_check_interval is a time, which starts again after a pause, so a resumed trial "
            "validates at other steps than one that never paused. Give it a number of batches."
        )
    for loader in trainer.fit_loop._combined_loader.flattened:
        if hasattr(loader, "load_state_dict"):
            yield (
                f"the training loader ({type(loader).__name__}) has a state of its own, which "
                "Lightning does not restore between epochs, so a resumed trial may see other data "
                "than one that never paused. Save it in a LightningDataModule's state_dict."
            )
