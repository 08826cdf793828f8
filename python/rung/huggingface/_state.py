"""All that Hugging Face's Trainer needs to go on as if it had never paused."""

from __future__ import annotations

import contextlib
import copy
import functools
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Callable

from safetensors.torch import load_file
from torch.optim.lr_scheduler import LambdaLR

from .._base.errors import RungError
from .._base.migrations import upgrade_huggingface
from .._base.pytorch import is_a
from .._checkpoints.checkpointed import Stateful
from .._checkpoints.inheritance import inherited, settings_in
from .._checkpoints.layout import layout_of, restore_layout
from .._checkpoints.snapshot import size_of
from .._checkpoints.state_files import has_state, read_state, write_state
from .._integration.data_position import DataPosition, of_every_rank
from .._integration.replacing import replaced
from .._runtime.attempt import Attempt
from ._weights import has_adapter, load_weights
from ._writing import BackgroundFiles

_OURS = "state.huggingface"  # By this file, `rung best --out FOLDER/` knows what to leave out.


class TrainerCheckpoints:
    """The files of the Trainer's own checkpoint, and one more with what that omits."""

    def __init__(self, trainer: Any, attempt: Attempt, parts: Mapping[str, Stateful]) -> None:
        """The state of each of `parts` is written later, so it must not change once it is given."""
        self._trainer = trainer
        self._parts = parts
        self._attempt = attempt
        self._files = BackgroundFiles(trainer, attempt.writer)
        self._saved = self._read(attempt.resume_dir) if attempt.resume_dir else {}
        self._built_with: dict[str, Any] = {}

    @property
    def place(self) -> tuple[int, int] | None:
        """Where a resumed trial goes on: the Trainer's epoch, and the batches done in it."""
        return self._saved.get("place")

    @property
    def position(self) -> Any:
        """What this rank's DataPosition saved."""
        return self._saved["ranks"][self._attempt.rank]["position"]

    def save(self, folder: Path, place: tuple[int, int], position: DataPosition) -> None:
        """Every rank must call it, but only rank 0 writes."""
        trainer = self._trainer
        own = {"position": position.state_dict(), "unlogged_loss": trainer._tr_loss.item()}
        ranks = of_every_rank(own, self._attempt.world_size)
        trainer.store_flos()
        with self._files.saving_into(folder), self._saving_keys_as_they_are():
            trainer.save_model(str(folder), _internal_call=True)
            trainer._save_optimizer_and_scheduler(str(folder))
        trainer._save_scaler(str(folder))
        if self._attempt.rank != 0:
            return
        trainer.state.save_to_json(str(folder / "trainer_state.json"))
        ours = {
            "place": place,
            "ranks": ranks,
            "batch": self._batch(),
            "layout": layout_of(self._model_and_optimizer()),
            "built_with": self._built_with,
            "callbacks": {
                key: each.state().get("attributes", {}) for key, each in self._stateful()
            },
            "logged": (trainer._total_loss_scalar, trainer._globalstep_last_logged),
        }
        ours = copy.deepcopy(ours)
        ours["parts"] = {name: part.state_dict() for name, part in self._parts.items()}
        self._attempt.writer.submit(
            lambda: write_state(ours, folder, _OURS), size_of(ours["parts"])
        )

    def load_model(self, load: Callable[..., None], folder: str, *model: Any) -> None:
        load(folder, *model)
        # Of several adapters, as with TRL's reference, the Trainer loads all but the default one.
        ours, file = self._trainer.model, Path(folder, "adapter_model.safetensors")
        if has_adapter(ours) and len(ours.peft_config) > 1 and file.exists():
            load_weights(ours, load_file(file), "default")

    def load_optimizer(self, load: Callable[[str], None], folder: str) -> None:
        """Restores it and the scheduler, except for a child's mutated values."""
        trainer = self._trainer
        self._built_with = ours = self._settings()
        restore_layout(self._model_and_optimizer(), self._saved["layout"])
        # The Trainer would have torch.load map the state to "cpu:0", a place that it does not know.
        with self._on_plain_cpu():
            load(folder)
        if not self._attempt.inheritable:
            return
        optimizer, schedule = trainer.optimizer, trainer.lr_scheduler
        theirs = self._saved["built_with"]
        inherited(optimizer.param_groups, theirs["groups"], ours["groups"])
        schedule.load_state_dict(
            inherited(schedule.state_dict(), theirs["schedule"], ours["schedule"])
        )
        if isinstance(schedule, LambdaLR):
            # During a warm-up both were built with a rate of 0, which hides that they differ.
            factors = (factor(schedule.last_epoch) for factor in schedule.lr_lambdas)
            schedule._last_lr = [base * factor for base, factor in zip(schedule.base_lrs, factors)]
            for group, rate in zip(optimizer.param_groups, schedule._last_lr):
                group["lr"] = rate

    def begin_training(self, position: DataPosition) -> None:
        """Called after the Trainer and its callbacks have been set up as for a first start."""
        trainer, saved = self._trainer, self._saved
        if not saved:
            self._built_with = self._settings()
            return
        for key, callback in self._stateful():
            vars(callback).update(saved["callbacks"].get(key, {}))
        own = saved["ranks"][self._attempt.rank]
        trainer._tr_loss += own["unlogged_loss"]
        trainer._total_loss_scalar, trainer._globalstep_last_logged = saved["logged"]
        for name, state in saved.pop("parts").items():
            self._parts[name].load_state_dict(state)
        position.restore_generators(self.position)

    def _read(self, folder: Path) -> Any:
        if not has_state(folder, _OURS):
            raise RungError(
                f"the checkpoint in {folder} was not written by rung.huggingface.fit. To start "
                "from its weights, begin a new sweep with init_weights."
            )
        upgrade_huggingface(saved := read_state(folder, _OURS))
        for name, value in self._batch().items():
            if value != saved["batch"][name]:
                raise RungError(
                    f"{name} is {value}, but was {saved['batch'][name]} when the checkpoint was "
                    "saved, and the Trainer's steps and schedule depend on it. Keep it the same; "
                    "under pbt, leave it out of `mutate`."
                )
        return saved

    def _batch(self) -> dict[str, int]:
        names = ("per_device_train_batch_size", "gradient_accumulation_steps", "world_size")
        return {name: getattr(self._trainer.args, name) for name in names}

    def _settings(self) -> dict[str, Any]:
        trainer = self._trainer
        groups = [{**group, "params": None} for group in trainer.optimizer.param_groups]
        return {
            "groups": settings_in(groups),
            "schedule": settings_in(trainer.lr_scheduler.state_dict()),
        }

    def _model_and_optimizer(self) -> dict[str, Any]:
        return {"model": self._trainer.model, "optimizer": self._trainer.optimizer}

    def _stateful(self) -> Iterator[tuple[tuple[str, int], Any]]:
        """The callbacks that export a state, by their class and their number within it."""
        names: list[str] = []
        for callback in self._trainer.callback_handler.callbacks:
            if is_a(callback, "ExportableState"):
                names.append(type(callback).__name__)
                yield (names[-1], names.count(names[-1])), callback

    def _saving_keys_as_they_are(self) -> contextlib.AbstractContextManager[None]:
        # save_pretrained would give the weights the names that they had in the pretrained file,
        # such as LayerNorm.gamma, and the Trainer passes over names that it does not know.
        model = self._trainer.model
        if not hasattr(model, "save_pretrained"):
            return contextlib.nullcontext()
        save = functools.partial(model.save_pretrained, save_original_format=False)
        return replaced(model, "save_pretrained", save)

    def _on_plain_cpu(self) -> contextlib.AbstractContextManager[None]:
        arguments = self._trainer.args
        if arguments.device.type != "cpu":
            return contextlib.nullcontext()
        return replaced(arguments, "_setup_devices", type(arguments.device)("cpu"))
