"""Takes the metrics of Lightning and of Hugging Face's Trainer from the framework itself."""

from __future__ import annotations

import functools
import math
import sys
from typing import Any

from .imports import when_imported
from .nan import has_diverged
from .witness import Witness

_AFTER_AN_EPOCH = ("on_train_epoch_start", "on_train_batch_start", "on_train_end", "teardown")


def _watch_lightning(witness: Witness, calls: Any) -> None:
    """Wraps Lightning's dispatcher. A callback would show in the trainer's list and pickle."""
    original = getattr(calls, "_call_callback_hooks", None)
    if original is None:
        return  # Before Lightning 2.0.
    is_due = False

    @functools.wraps(original)
    def call_hooks(trainer: Any, hook: str, *arguments: Any, **options: Any) -> Any:
        nonlocal is_due
        # Only by then has the epoch logged all that it will.
        if is_due and hook in _AFTER_AN_EPOCH:
            is_due = False
            # The public property would reduce metrics over the ranks, at a time of its own.
            witness.on_metrics(trainer._logger_connector._callback_metrics)
        result = original(trainer, hook, *arguments, **options)
        if hook == "on_train_batch_start":
            witness.on_training(trainer.lightning_module)
        elif hook in ("on_validation_batch_start", "on_test_batch_start"):
            witness.on_evaluating(trainer.lightning_module, sys._getframe(1))
        elif hook in ("on_validation_end", "on_test_end"):
            is_due = not trainer.sanity_checking
        elif hook == "on_train_epoch_end" and not trainer.enable_validation:
            is_due = True
        return result

    calls._call_callback_hooks = call_hooks


def _watch_trainer(witness: Witness, callbacks: Any) -> None:
    original = callbacks.CallbackHandler.on_evaluate

    @functools.wraps(original)
    def on_evaluate(handler: Any, *arguments: Any, **options: Any) -> Any:
        names = ("processing_class", "tokenizer")
        witness.tokenizer = next(filter(None, (getattr(handler, n, None) for n in names)), None)
        witness.on_metrics(arguments[3] if len(arguments) > 3 else options["metrics"])
        return original(handler, *arguments, **options)

    callbacks.CallbackHandler.on_evaluate = on_evaluate


def _show_divergence(callbacks: Any) -> None:
    """The Trainer leaves NaN out of the training loss that it logs, which therefore falls to 0."""
    original = callbacks.CallbackHandler.on_log

    @functools.wraps(original)
    def on_log(handler: Any, *arguments: Any, **options: Any) -> Any:
        logs = arguments[3] if len(arguments) > 3 else options["logs"]
        norm = logs.get("grad_norm")
        is_sound = isinstance(norm, float) and math.isfinite(norm)  # Then the weights go unread.
        for name in logs.keys() & {"loss", "train_loss"}:
            # Under float16 such steps are skipped: the weights stay sound, and the loss is just 0.
            if not is_sound and ((norm and logs[name] == 0) or has_diverged(handler.model)):
                logs[name] = math.nan
        return original(handler, *arguments, **options)

    callbacks.CallbackHandler.on_log = on_log


def install(witness: Witness) -> None:
    for package in ("lightning.pytorch", "pytorch_lightning"):
        watch = functools.partial(_watch_lightning, witness)
        when_imported(f"{package}.trainer.call", "witness", watch)
    watch = functools.partial(_watch_trainer, witness)
    when_imported("transformers.trainer_callback", "witness", watch)
    when_imported("transformers.trainer_callback", "divergence", _show_divergence)
