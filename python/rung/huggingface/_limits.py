"""The uses of Hugging Face's Trainer that a trial refuses, and those that it warns of."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import transformers

from .._base.errors import RungError
from .._integration.versions import refuse_older
from .._runtime.attempt import Attempt
from ._weights import has_adapter

# tests/oldest/environment.yml has these versions.
_OLDEST = {"transformers": "5.3", "accelerate": "1.5", "peft": "0.15"}
_NEWEST_TESTED = "5.17"
_NEEDED_METHODS = ("_init_training_state", "_run_epoch", "_maybe_log_save_evaluate", "_evaluate")

_SHARDS = "shards the model, which fit() cannot save. Leave it out, or write a loop of your own."
_REFUSED_ARGUMENTS = {
    "deepspeed": _SHARDS,
    "fsdp": _SHARDS,
    "parallelism_config": _SHARDS,
    "auto_find_batch_size": (
        "starts training again after it has been reported. Set per_device_train_batch_size."
    ),
    "ignore_data_skip": "would make a resumed trial see the same data again. Leave it out.",
    "push_to_hub": (
        "would have every trial overwrite one repository. Leave it out, and upload the folder "
        "that `rung best DIR --out model/` writes."
    ),
    "enable_jit_checkpoint": "is not needed, since rung resumes each trial itself. Leave it out.",
}


def refuse_unfit(trainer: Any, attempt: Attempt, options: Mapping[str, Any]) -> None:
    for package, oldest in _OLDEST.items():
        if package != "peft" or has_adapter(trainer.model):
            refuse_older(package, oldest, "rung.huggingface.fit")
    if not all(hasattr(trainer, name) for name in _NEEDED_METHODS):
        raise RungError(
            f"the Trainer of transformers {transformers.__version__} has another training loop "
            f"than fit() knows. Install transformers {_NEWEST_TESTED}."
        )
    if attempt.has_begun:
        raise RungError(
            "a trial can have only one fit(), and no trial.epochs() or trial.report() beside it. "
            "Train earlier stages with trainer.train()."
        )
    if "resume_from_checkpoint" in options:
        raise RungError(
            "fit() takes no resume_from_checkpoint, since rung resumes each trial itself. To start "
            "from given weights, set the sweep's init_weights."
        )
    # Accelerate's variables can turn the first two on, and from_pretrained the third.
    enabled = {
        "deepspeed": trainer.is_deepspeed_enabled,
        "fsdp": trainer.is_fsdp_enabled,
        "parallelism_config": getattr(trainer.model, "tp_size", None),
    }
    for name, reason in _REFUSED_ARGUMENTS.items():
        if getattr(trainer.args, name, None) or enabled.get(name):
            raise RungError(f"the Trainer's {name} {reason}")
    if trainer.args.world_size != attempt.world_size:
        raise RungError(
            f"the trial has {attempt.world_size} ranks and the Trainer {trainer.args.world_size}. "
            'Give TrainingArguments use_cpu=trial.device == "cpu", and make them inside the '
            "training function."
        )
    if trainer.eval_dataset is None and attempt.metric not in (None, "train_loss"):
        raise RungError(
            f"the Trainer has no eval_dataset to measure '{attempt.metric}', the sweep's metric, "
            "on. Give it one, or set `metric: train_loss` and `mode: min`."
        )


def warnings_about(trainer: Any, attempt: Attempt) -> Iterator[str]:
    """For a Trainer that is about to train, and has worked out its steps."""
    state = trainer.state
    if attempt.report_every:
        unit, own, allowed, fix = "steps", state.max_steps, attempt.max_steps, "max_steps"
    else:
        unit, own, allowed = "epochs", state.num_train_epochs, attempt.max_epochs
        fix = "num_train_epochs"
    if own != allowed:
        effect = "end early" if own < allowed else "end before the learning rate's schedule does"
        yield (
            f"the Trainer is set to train for {'fewer' if own < allowed else 'more'} {unit} than "
            f"the sweep's {allowed}, so trials {effect}. Give it {fix}=trial.max_{unit}."
        )
