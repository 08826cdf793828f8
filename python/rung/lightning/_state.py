"""All that Lightning's Trainer needs to go on as if it had never paused."""

from __future__ import annotations

import contextlib
import copy
from collections.abc import Iterator
from typing import Any

from .._base.errors import RungError
from .._base.migrations import upgrade_lightning
from .._checkpoints.checkpointed import restore_live_weights
from .._checkpoints.inheritance import settings_in
from .._checkpoints.layout import layout_of, restore_layout
from .._checkpoints.snapshot import Snapshot, same
from .._checkpoints.state_files import read_state
from .._integration.data_position import keeping_random_state, of_every_rank
from .._runtime.attempt import Attempt
from ._package import around_next, callbacks_of, parsing

_OURS = "rung"
_COPIES_OF_WEIGHTS = ("state_dict", "current_model_state")  # The second is WeightAveraging's.


class TrainerState:
    """Lightning's own checkpoint, less the weights that the trial saves, plus what it omits."""

    def __init__(self, trainer: Any, attempt: Attempt, tuned: set[str]) -> None:
        """`tuned` names the attributes that a finder of learning rates or batch sizes sets."""
        self.measured: Snapshot | None = None  # The weights of this epoch's last validation.
        self.validation_metrics: set[str] = set()  # All that any validation has logged.
        self.position: dict[str, Any] | None = None  # Set while a checkpoint is within an epoch.
        self.resumed_position: dict[str, Any] | None = None  # This rank's, from such a checkpoint.
        self._loaders_at_start: list[Any] = []  # This rank's loaders' states at the epoch's start.
        self._trainer = trainer
        self._attempt = attempt
        self._tuned = tuned
        self._connector = trainer._checkpoint_connector
        self._gathered: dict[str, Any] = {}
        self._positions: list[dict[str, Any]] | None = None  # By rank.
        self._loaders: list[list[Any]] = []  # By rank, the states of those that have one.

    def saved_parts(self) -> list[Any]:
        trainer = self._trainer
        schedulers = [config.scheduler for config in trainer.lr_scheduler_configs]
        return [*trainer.optimizers, *schedulers, *trainer.callbacks, trainer.datamodule]

    def settings_for_children(self) -> dict[str, Any]:
        """The part of Lightning's checkpoint that configure_optimizers() has just decided."""
        trainer = self._trainer
        return {
            "optimizer_states": [
                {"param_groups": settings_in(each.param_groups)} for each in trainer.optimizers
            ],
            "lr_schedulers": [
                settings_in(each.scheduler.state_dict()) for each in trainer.lr_scheduler_configs
            ],
        }

    def note_epoch_start(self) -> None:
        """Called before the loaders are iterated, which for the first epoch Lightning has done."""
        if self._trainer.current_epoch > 0:
            self._loaders_at_start = self._loader_states()

    def _loader_states(self) -> list[Any]:
        states: list[Any] = self._trainer.fit_loop._combined_loader._state_dicts()
        return copy.deepcopy(states)

    def consolidate_state_dict(self) -> None:
        """Runs on every rank, since sharded optimizers and users' hooks talk to the others."""
        checkpoint = self._connector.dump_checkpoint(weights_only=False)
        self._gathered = checkpoint if self._attempt.rank == 0 else {}
        position, ranks = self.position, self._attempt.world_size
        self._positions = of_every_rank(position, ranks) if position else None
        # An epoch that is resumed has its earlier batches loaded again.
        loaders = self._loaders_at_start if position else self._loader_states()
        self._loaders = of_every_rank(loaders, ranks)

    def state_dict(self) -> dict[str, Any]:
        trainer, loop = self._trainer, self._trainer.fit_loop
        checkpoint, self._gathered = self._gathered, {}
        module, validation = trainer.lightning_module, loop.epoch_loop.val_loop
        checkpoint[_OURS] = {
            "weights": self._take_out_weights(checkpoint),
            "layout": layout_of(self._model_and_optimizers()),
            # Only a stop that still waits for min_epochs. Any other would block `resume --epochs`.
            "should_stop": trainer.should_stop and not loop._can_stop_early,
            "metrics": dict(trainer.callback_metrics),
            "validation_metrics": sorted(self.validation_metrics),
            "tuned": {
                name: parsing.lightning_getattr(module, name)
                for name in self._tuned
                if parsing.lightning_hasattr(module, name)
            },
            "rewound": [old.data_ptr() == new.data_ptr() for old, new in self._lottery_tickets()],
            "train_loader_epoch": loop._last_train_dl_reload_epoch,
            "val_loader_epoch": validation._last_val_dl_reload_epoch,
            "has_val_loader": validation._combined_loader is not None,
            "positions": self._positions,
            "loaders": self._loaders,
        }
        return checkpoint

    def _take_out_weights(self, checkpoint: dict[str, Any]) -> dict[str, str]:
        live = self._trainer.lightning_module.state_dict()
        taken = {}
        for key in filter(checkpoint.__contains__, _COPIES_OF_WEIGHTS):
            if same(checkpoint[key], live):
                taken[key] = "live"
            elif self.measured and self.measured.matches(checkpoint[key]):
                taken[key] = "measured"
        for key in taken:
            del checkpoint[key]
        return taken

    def load_state_dict(self, checkpoint: dict[str, Any]) -> None:
        """Restores what Lightning would have before on_fit_start. The model has its weights."""
        module = self._trainer.lightning_module
        upgrade_lightning(checkpoint, self._attempt.warn)
        assert self._attempt.resume_dir is not None
        for key, source in checkpoint[_OURS]["weights"].items():
            if source == "live":  # A copy, since callbacks load other weights into the module.
                checkpoint[key] = Snapshot(module.state_dict()).state
            else:
                checkpoint[key] = read_state(self._attempt.resume_dir, "weights")
        self._connector._loaded_checkpoint = checkpoint
        module.on_load_checkpoint(checkpoint)
        self._connector.restore_datamodule()
        self._connector.restore_callbacks()
        if checkpoint[_OURS]["layout"]:
            for callback in callbacks_of(self._trainer, "BaseFinetuning"):
                callback._restarting = False  # Its parameter groups come with the layout.

    def resume_training(self) -> None:
        """Takes the place of Lightning's restore_training_state, which follows on_fit_start."""
        trainer, loop = self._trainer, self._trainer.fit_loop
        assert self._attempt.resume_dir is not None
        # Once more, since a hook may have initialized them as if this were the first start.
        restore_live_weights(trainer.lightning_module, self._attempt.resume_dir)
        ours = self._connector._loaded_checkpoint[_OURS]
        if ours["layout"]:
            restore_layout(self._model_and_optimizers(), ours["layout"])
        for name, value in ours["tuned"].items():  # The finder may have found another this time.
            parsing.lightning_setattr(trainer.lightning_module, name, value)
        # Rewinding on the CPU makes the two share memory, so that later rewinds do nothing.
        for (old, new), rewound in zip(self._lottery_tickets(), ours["rewound"]):
            if rewound:
                old.data = new.data
        self._rebuild_loaders(ours)
        self._restore_loaders(ours["loaders"])
        trainer.should_stop = trainer.should_stop or ours["should_stop"]
        trainer._logger_connector._callback_metrics.update(ours["metrics"])
        self.validation_metrics = set(ours["validation_metrics"])
        if ours["positions"]:
            self._resume_within_epoch(ours)
        type(self._connector).restore_training_state(self._connector)
        # Lightning would skip steps, hooks and reshuffling to make up for a checkpoint from within
        # an epoch. Ours is from between two steps, so the next is like any other.
        for each in (loop, loop.epoch_loop, loop.epoch_loop.val_loop):
            each._restarting = each._loaded_from_state_dict = False
            each._resuming_from_checkpoint = False

    def _resume_within_epoch(self, ours: dict[str, Any]) -> None:
        if len(ours["positions"]) != self._attempt.world_size:
            raise RungError(
                f"the checkpoint is from within an epoch that {len(ours['positions'])} ranks were "
                "sharing out, so only as many can go on from it. Set resources.ranks back."
            )
        self.resumed_position = ours["positions"][self._attempt.rank]

    def _model_and_optimizers(self) -> dict[str, Any]:
        optimizers = enumerate(self._trainer.optimizers)
        named = {f"optimizer {index}": optimizer for index, optimizer in optimizers}
        return {"model": self._trainer.lightning_module, **named}

    def _lottery_tickets(self) -> Iterator[tuple[Any, Any]]:
        """Each initial weight that ModelPruning rewinds to, and the parameter that it is for."""
        for pruner in callbacks_of(self._trainer, "ModelPruning"):
            for original in (pruner._original_layers or {}).values():
                for index, name in original["names"]:
                    layer = pruner._parameters_to_prune[index][0]
                    present = getattr(layer, f"{name}_orig", getattr(layer, name))
                    yield getattr(original["data"], name), present

    def _rebuild_loaders(self, ours: dict[str, Any]) -> None:
        """Rebuilds each loader as of the epoch that last built it, since it may depend on that."""
        trainer, loop = self._trainer, self._trainer.fit_loop
        validation = loop.epoch_loop.val_loop
        if ours["has_val_loader"]:
            with keeping_random_state(), self._as_in_epoch(ours["val_loader_epoch"]):
                validation._combined_loader = None
                trainer.validating = True
                validation.setup_data()
                trainer.training = True
            validation._last_val_dl_reload_epoch = ours["val_loader_epoch"]
        with self._as_in_epoch(ours["train_loader_epoch"]):
            loop._combined_loader = None
            loop.setup_data()
        # The loop begins with this call. A reload that is due must wait for the epoch's seed.
        around_next(loop, "setup_data", lambda _: None)

    def _restore_loaders(self, by_rank: list[list[Any]]) -> None:
        """Lightning has only rank 0's states, and restores them only if it resumes by itself."""
        if not any(by_rank):
            return
        if len(by_rank) != self._attempt.world_size:
            raise RungError(
                f"the checkpoint has the states of {len(by_rank)} ranks' training loaders, so only "
                "as many can go on from it. Set resources.ranks back."
            )
        self._loaders_at_start = by_rank[self._attempt.rank]
        loaders = self._trainer.fit_loop._combined_loader
        loaders._load_state_dicts(copy.deepcopy(self._loaders_at_start))

    @contextlib.contextmanager
    def _as_in_epoch(self, index: float) -> Iterator[None]:
        progress = self._trainer.fit_loop.epoch_progress.current
        before = progress.processed, progress.completed
        if index > 0:
            progress.processed = progress.completed = int(index)
            self._attempt.seed_epoch(int(index) + 1)
        try:
            yield
        finally:
            progress.processed, progress.completed = before
