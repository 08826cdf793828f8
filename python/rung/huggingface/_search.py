"""Trainer.hyperparameter_search(), as a sweep whose trials each fit a copy of the Trainer."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from typing import Any, Callable

import transformers
from transformers.trainer_utils import BestRun, default_compute_objective

from .._base.errors import RungError
from .._client.run import run
from .._runtime.trial import Trial, attempt_of
from ._fit import run_fit

_NO_END = 100_000  # Reports. Each trial ends when its Trainer does.
_MODES = {"minimize": "min", "maximize": "max"}
_MADE_ANEW = {"model", "model_wrapped", "optimizer", "lr_scheduler", "accelerator"}
_MADE_ANEW |= {"gather_function", "train_dataloader", "eval_dataloader"}


def hyperparameter_search(
    trainer: Any,
    hp_space: Callable[[Any], Mapping[str, Any]] | None = None,
    compute_objective: Callable[[dict[str, float]], Any] | None = None,
    n_trials: int = 20,
    direction: str | list[str] = "minimize",
    backend: str | None = None,
    hp_name: Callable[[Any], str] | None = None,
    **settings: Any,
) -> Any:
    """In place of trainer.hyperparameter_search(), with the `hp_space` of its Optuna back end.

    Returns a BestRun, or a list for several directions. Its `run_summary` is the Sweep. Other
    keywords are those of rung.run(). `hp_name` is not used, since trials go by their numbers.
    """
    directions = [direction] if isinstance(direction, str) else list(direction)
    _refuse_unfit(trainer, directions, backend)
    is_single = isinstance(direction, str)
    names = ["objective"] if is_single else [f"objective_{i}" for i in range(len(directions))]
    compute, bare = compute_objective or default_compute_objective, _without_model(trainer)

    def score(metrics: dict[str, Any]) -> dict[str, float]:
        values = compute(metrics)
        return dict(zip(names, [values] if is_single else values))

    def search(trial: Trial) -> None:
        attempt = attempt_of(trial)
        run_fit(_prepared(bare, hp_space or _usual_space, _Trial(attempt)), attempt, {}, score)

    keys = {
        "objectives": {name: _MODES[way] for name, way in zip(names, directions)},
        "rank_by": "last",
        "scheduler": _scheduler_for(trainer.args),
    }
    sweep = run(search, trials=n_trials, **{**keys, **settings})
    if is_single:
        best = sweep.best()
        return BestRun(str(best.trial), best.metrics["objective"], best.config, sweep)
    return [
        BestRun(str(each.trial), [each.metrics[name] for name in names], each.config, sweep)
        for each in sweep.pareto()
    ]


class _Trial(Trial):
    """With the two names by which `model_init` often reads a trial of Optuna's."""

    @property
    def params(self) -> dict[str, Any]:
        return self.config

    @property
    def number(self) -> int:
        return self.id


def _refuse_unfit(trainer: Any, directions: list[str], backend: str | None) -> None:
    if not isinstance(trainer, transformers.Trainer) or trainer.model_init is None:
        raise RungError("hyperparameter_search() takes first a Trainer that has a model_init")
    if trainer.eval_dataset is None:
        raise RungError("the Trainer has no eval_dataset, so its trials cannot be compared")
    if backend not in (None, "optuna"):
        raise RungError(
            f"hp_space must call trial.suggest_float and the like, as for backend='optuna', but "
            f"the backend is {backend!r}"
        )
    for unknown in set(directions) - _MODES.keys():
        raise RungError(f"direction is {unknown!r}; write 'minimize' or 'maximize'")
    if trainer.args.world_size > 1:
        raise RungError("rung starts the ranks. Run one process, and give resources={'ranks': N}.")


def _usual_space(trial: Trial) -> dict[str, Any]:
    """The Trainer's default, which it offers only where Optuna is installed."""
    batch = "per_device_train_batch_size"
    trial.suggest_float("learning_rate", 1e-6, 1e-4, log=True)
    trial.suggest_int("num_train_epochs", 1, 5)
    trial.suggest_int("seed", 1, 40)
    trial.suggest_categorical(batch, [4, 8, 16, 32, 64])
    return trial.config


def _scheduler_for(arguments: Any) -> dict[str, Any]:
    """As with Optuna, trials are stopped early only if the Trainer evaluates as it trains."""
    kind = "none" if arguments.eval_strategy == "no" else "auto"
    if arguments.eval_strategy == "steps" and (every := int(arguments.eval_steps)) > 0:
        return {"type": kind, "report_every": every, "max_steps": every * _NO_END}
    return {"type": kind, "max_epochs": _NO_END}


def _without_model(trainer: Any) -> Any:
    """A copy that can be pickled, and that holds nothing of this process's devices."""
    bare = copy.copy(trainer)
    bare.args, bare.callback_handler = copy.copy(bare.args), copy.copy(bare.callback_handler)
    for owner in (bare, bare.callback_handler):
        for name in vars(owner).keys() & _MADE_ANEW:
            setattr(owner, name, None)
    bare.args.distributed_state = None
    vars(bare.args).pop("_setup_devices", None)  # A cached property.
    return bare


def _prepared(trainer: Any, space: Callable[[Any], Mapping[str, Any]], trial: Trial) -> Any:
    """Changes `trainer`, of which each trial has a fresh copy."""
    arguments = trainer.args
    for name, value in dict(space(trial)).items():
        if hasattr(arguments, name):
            old = getattr(arguments, name)
            setattr(arguments, name, value if old is None else type(old)(value))
        else:
            attempt_of(trial).warn(f"hp_space gives {name}, which TrainingArguments does not have.")
    arguments.use_cpu = arguments.use_cpu or trial.device == "cpu"
    _ = arguments.device  # Sets up this process's devices, and its group of ranks.
    trainer._train_batch_size = arguments.train_batch_size
    make_model = trainer.call_model_init
    trainer.call_model_init = lambda _=None: make_model(trial)
    trainer.model = trainer.model_wrapped = make_model(trial)
    trainer.create_accelerator_and_postprocess()
    return trainer
