"""One call of Trainer.train(), hooked so that it reports, pauses and resumes."""

from __future__ import annotations

import contextlib
import copy
import functools
import math
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Callable

import torch
import transformers

from .._base.errors import writing_checkpoint
from .._base.nan import has_diverged
from .._base.notes import split_result
from .._checkpoints.state_files import reading_init_weights
from .._integration.data_position import DataPosition, keeping_random_state
from .._integration.replacing import hooked, replaced
from .._runtime.attempt import Attempt
from ._best import BestModel
from ._limits import refuse_unfit, warnings_about
from ._loss import TrainingLoss
from ._reference import ReferenceModel
from ._state import TrainerCheckpoints
from ._weights import load_weights

# Gives further metrics for an evaluation.
Score = Callable[[dict[str, Any]], dict[str, float]]

# The Trainer adds these to each evaluation. They say nothing about the weights, and never repeat.
_TIMINGS = ("_runtime", "_per_second", "_model_preparation_time", "_mem_", "jit_compilation_time")
_COUNTERS = ("epoch", "num_input_tokens_seen")


def run_fit(
    trainer: Any, attempt: Attempt, options: Mapping[str, Any], score: Score | None = None
) -> Any:
    """With `score`, it is a search's trial, which trains for as long as the Trainer is set to."""
    refuse_unfit(trainer, attempt, options)
    trainer.args = _arguments_for(attempt, trainer.args)
    if attempt.has_repeats:
        _change_seed(trainer.args, attempt.seed)
    if trainer.args.should_save:
        os.makedirs(trainer.args.output_dir, exist_ok=True)
    with _Fit(trainer, attempt, options.get("ignore_keys_for_eval"), score).attached():
        resume_dir = attempt.resume_dir and str(attempt.resume_dir)
        output = trainer.train(resume_from_checkpoint=resume_dir, **options)
    attempt.end_fit(
        "the Trainer ended before its first step, so there is nothing to report. See that "
        "train_dataset has data, and that num_train_epochs or max_steps is above 0."
    )
    return output


def _arguments_for(attempt: Attempt, given: Any) -> Any:
    arguments = copy.copy(given)  # The script may give the same object to its next trial.
    if sweep := os.environ.get("RUNG_SWEEP_DIR"):
        folder = Path(given.output_dir, Path(sweep).name, f"trial-{attempt.trial_id}")
        arguments.output_dir = str(folder)
    arguments.save_on_each_node = False
    # No checkpoint can hold what workers keep between epochs, or the order of unordered batches.
    arguments.dataloader_persistent_workers = False
    arguments.dataloader_in_order = True
    if attempt.resume_dir:
        arguments.eval_on_start = False  # It was done at the first start.
    return arguments


def _change_seed(arguments: Any, seed: int) -> None:
    """Shifts the seed, and so keeps the offset by rank that some of TRL's trainers add."""
    if arguments.seed != seed:
        transformers.set_seed((torch.initial_seed() - arguments.seed + seed) % 2**32)
        arguments.seed = seed


class _Fit:
    """One call of trainer.train(). Each hook is given the Trainer's method that it stands in for.

    A TrainerCallback would not do: every event comes too early, before the Trainer has stepped a
    plateau scheduler or noted its best metric.
    """

    def __init__(
        self, trainer: Any, attempt: Attempt, ignore_keys: list[str] | None, score: Score | None
    ) -> None:
        self._trainer = trainer
        self._attempt = attempt
        self._ignore_keys = ignore_keys
        self._score = score
        self._loss = TrainingLoss()
        self._best = BestModel(trainer)
        self._reference = ReferenceModel(trainer)
        parts: dict[str, Any] = {"best": self._best, "reference": self._reference}
        self._checkpoints = TrainerCheckpoints(trainer, attempt, parts)
        self._reported_step = 0
        self._position = DataPosition([])
        self._epoch = 0  # The Trainer's, from 0.
        self._batches_in_epoch = 0
        self._replay: Callable[[], Iterator[Any]] | None = None
        self._evaluation: dict[str, Any] | None = None  # Of the weights as they are now.

    @contextlib.contextmanager
    def attached(self) -> Iterator[None]:
        trainer = self._trainer
        hooks: list[tuple[Any, str, Callable[..., Any]]] = [
            (trainer, "_init_training_state", self._start),
            (trainer, "_load_from_checkpoint", self._checkpoints.load_model),
            (trainer, "_load_optimizer_and_scheduler", self._checkpoints.load_optimizer),
            (trainer.callback_handler, "on_train_begin", self._begin_training),
            (trainer, "_run_epoch", self._run_epoch),
            (trainer, "get_batch_samples", self._fetch),
            (trainer, "training_step", self._loss.add),
            (trainer, "_evaluate", self._note_evaluation),
            (trainer, "_maybe_log_save_evaluate", self._end_step),
            (trainer, "_load_rng_state", lambda *_, **__: None),
            (trainer, "_save_checkpoint", lambda *_, **__: self._best.keep_if_best()),
            (trainer.callback_handler, "on_train_end", self._end_training),
            (trainer.callback_handler, "on_save", lambda _, args, state, control: control),
        ]
        with contextlib.ExitStack() as stack:
            for owner, name, hook in hooks:
                stack.enter_context(hooked(owner, name, hook))
            yield

    def _start(self, start: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        """Returns the epoch to begin with, and how many of its batches are done."""
        place = start(*arguments, **options)
        if self._attempt.init_weights:  # Only now, since model_init has just made another model.
            with reading_init_weights(self._attempt.init_weights) as weights:
                self._reference.start_from(weights)
                load_weights(self._trainer.model, weights)
        # The Trainer would work it out from the step, wrongly for a stream that has restarted.
        return self._checkpoints.place or place

    def _begin_training(self, begin: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        control = begin(*arguments, **options)
        for warning in () if self._score else warnings_about(self._trainer, self._attempt):
            self._attempt.warn(warning)
        _make_collator_generator(self._trainer)
        loader = self._trainer.callback_handler.train_dataloader
        self._position = DataPosition([loader, self._trainer.data_collator])
        self._checkpoints.begin_training(self._position)
        self._reported_step = self._trainer.state.global_step
        return control

    def _end_training(self, end: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        self._best.load()
        return end(*arguments, **options)

    def _run_epoch(self, run: Callable[..., None], **options: Any) -> None:
        trainer, attempt = self._trainer, self._attempt
        self._epoch, self._batches_in_epoch = options["epoch"], options["steps_in_epoch"]
        first_step = trainer.state.global_step
        self._replay = None
        if self._epoch == options["epochs_trained"] and options["steps_trained_in_current_epoch"]:
            # It runs at the first fetch, since making the Trainer's iterator draws a random number.
            saved = self._checkpoints.position
            iterate = functools.partial(_iterate, options["train_dataloader"], self._epoch)
            self._replay = functools.cache(lambda: self._position.replay(saved, iterate))
        else:
            self._position.note_epoch_start()
        run(**options)
        if attempt.is_over:
            return
        state = trainer.state
        last = trainer.control.should_training_stop or self._epoch + 1 >= state.num_train_epochs
        if attempt.report_every is None:
            is_due = state.global_step > first_step
        else:
            is_due = self._is_step_due() or (last and state.global_step > attempt.step)
        if is_due:
            self._report(place=(self._epoch + 1, 0), last=last)

    def _fetch(self, fetch: Callable[..., Any], batches: Any, count: int, device: Any) -> Any:
        if self._replay:
            batches = self._replay()
        self._position.note_fetch(count)
        return fetch(batches, count, device)

    def _note_evaluation(self, evaluate: Callable[..., Any], *given: Any, **options: Any) -> Any:
        self._evaluation = evaluate(*given, **options)
        return self._evaluation

    def _end_step(self, log_and_evaluate: Callable[..., None], *given: Any, **options: Any) -> None:
        """The Trainer calls this after each step, and once more after each epoch."""
        if self._attempt.is_over:
            return
        self._evaluation = None
        log_and_evaluate(*given, **options)
        control, taken = self._trainer.control, self._position.taken
        is_ending = control.should_epoch_stop or control.should_training_stop
        # An epoch's last step is reported once the epoch's own callbacks and evaluation have run.
        if self._is_step_due() and not is_ending and taken < self._batches_in_epoch:
            self._report(place=(self._epoch, taken), last=False)

    def _is_step_due(self) -> bool:
        attempt = self._attempt
        return bool(attempt.report_every and self._trainer.state.global_step >= attempt.step_due())

    def _report(self, place: tuple[int, int], last: bool) -> None:
        trainer, attempt = self._trainer, self._attempt
        metrics = self._evaluated()
        # Each rank has the same evaluation, but a training loss of its own.
        samples = dict.fromkeys(metrics, int(attempt.rank == 0))
        metrics["train_loss"] = self._loss.take(trainer.state.global_step - self._reported_step)
        self._reported_step = trainer.state.global_step
        if has_diverged(trainer.model):
            # Such a model still has an accuracy, and its losses were finite before the last step.
            metrics.update(
                {name: math.nan for name in metrics.keys() & {"train_loss", attempt.metric}}
            )
        step = trainer.state.global_step if attempt.report_every else None
        attempt.hold_report(metrics, samples, step=step)
        if folder := attempt.checkpoint_folder(last=last):
            with writing_checkpoint():
                self._checkpoints.save(folder, place, self._position)
        attempt.end_epoch(last=last)
        if attempt.is_over:
            trainer.control.should_training_stop = True

    def _evaluated(self) -> dict[str, Any]:
        if self._evaluation is None and self._trainer.eval_dataset is not None:
            self._evaluation = self._evaluate_without_side_effects()
        wanted = self._attempt.metric
        evaluation = self._evaluation or {}
        scores = self._score(dict(evaluation)) if self._score else {}
        numbers, _ = split_result({**evaluation, **scores}, wanted)
        return {
            name: value
            for name, value in numbers.items()
            if name == wanted or not (name in _COUNTERS or any(each in name for each in _TIMINGS))
        }

    def _evaluate_without_side_effects(self) -> Any:
        """An evaluation that the script did not ask for must not change what is trained."""
        trainer = self._trainer
        without_callbacks = replaced(trainer.callback_handler, "callbacks", [])
        without_history = replaced(trainer.state, "log_history", [])
        with keeping_random_state([trainer.data_collator]), without_callbacks, without_history:
            return trainer.evaluate(ignore_keys=self._ignore_keys)


def _make_collator_generator(trainer: Any) -> None:
    """A seeded collator makes its generator at its first batch, too late to restore it."""
    collator = trainer.data_collator
    is_due = hasattr(collator, "create_rng") and collator.seed and collator.generator is None
    if is_due and trainer.args.dataloader_num_workers == 0:  # Workers make theirs in each epoch.
        collator.create_rng()


def _iterate(loader: Any, epoch: int) -> Any:
    """Begins an epoch as the Trainer does."""
    inner = getattr(getattr(loader, "batch_sampler", None), "batch_sampler", None)
    for part in (loader, inner):
        if part is not None and hasattr(part, "set_epoch"):
            part.set_epoch(epoch)
    return iter(loader)
