"""Runs Hugging Face's Trainer as a trial."""

from __future__ import annotations

from typing import Any

import transformers

from .._base.errors import RungError
from .._runtime.trial import Trial, attempt_of
from ._fit import run_fit
from ._search import hyperparameter_search

__all__ = ["fit", "hyperparameter_search"]


def fit(trainer: Any, trial: Trial, **options: Any) -> Any:
    """In place of trainer.train(): restores the trial, reports evaluations, and ends at a pause.

    It returns what train() does, and gives it `options`, such as ignore_keys_for_eval.
    """
    if not isinstance(trainer, transformers.Trainer) or not isinstance(trial, Trial):
        raise RungError(
            f"fit(trainer, trial) got a {type(trainer).__name__} and a {type(trial).__name__}; "
            "give it the Trainer and then the trial"
        )
    return run_fit(trainer, attempt_of(trial), options)
