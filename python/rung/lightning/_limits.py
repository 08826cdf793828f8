"""The uses of Lightning's Trainer that a trial refuses."""

from __future__ import annotations

from typing import Any

from .._base.errors import RungError
from .._base.pytorch import is_a
from .._integration.versions import refuse_older
from .._runtime.attempt import Attempt
from ._package import Trainer

_OLDEST = "2.2"  # tests/oldest/environment.yml has it.


def refuse_old_lightning() -> None:
    refuse_older(Trainer.__module__.partition(".")[0], _OLDEST, "TrialCallback")


def refuse_unfit_strategy(trainer: Any, attempt: Attempt) -> None:
    if trainer.world_size != attempt.world_size:
        raise RungError(
            f"the trial has {attempt.world_size} ranks and the Trainer {trainer.world_size}; "
            "give it devices=trial.local_world_size and num_nodes=trial.num_nodes"
        )
    if is_a(trainer.strategy, "FSDPStrategy", "DeepSpeedStrategy", "ModelParallelStrategy"):
        raise RungError(
            f"{type(trainer.strategy).__name__} shards the model over the ranks, so rank 0 cannot "
            'save it. Use strategy="ddp", with ZeroRedundancyOptimizer if memory is short.'
        )


def refuse_foreign_checkpoint(trainer: Any, attempt: Attempt) -> None:
    # On a resume, the trial's own checkpoint replaces whatever Lightning has loaded.
    if trainer._checkpoint_connector._loaded_checkpoint and not attempt.resume_dir:
        raise RungError(
            f"ckpt_path ({trainer.ckpt_path}) would give this trial the optimizer, learning rate "
            "and epoch of another run. Leave it out, along with OnExceptionCheckpoint: rung "
            "resumes each trial itself. To start from given weights, set the sweep's init_weights."
        )
