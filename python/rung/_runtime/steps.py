"""The loop of trial.steps(). Each stretch between two reports is one of the trial's epochs."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

from .._base.errors import RungError
from .batches import Batches

if TYPE_CHECKING:
    from .trial import Trial


def count_steps(
    trial: Trial, loader: Iterable[Any] | None, accumulate: int | None
) -> Iterator[Any]:
    if accumulate is not None and (loader is None or accumulate < 1):
        raise RungError("accumulate is the number of a loader's batches in a step: 1 or more")
    if loader is None:
        return _steps(trial)
    batches = Batches(loader, trial.seed, trial.rank, trial.step * (accumulate or 1))
    return _with_batches(trial, batches, accumulate)


def _with_batches(trial: Trial, batches: Batches, accumulate: int | None) -> Iterator[Any]:
    steps: Any = _steps(trial)
    with contextlib.closing(steps):
        for step in steps:
            yield step, [next(batches) for _ in range(accumulate)] if accumulate else next(batches)


def _steps(trial: Trial) -> Iterator[int]:
    epochs: Any = trial._count_epochs([])
    with contextlib.closing(epochs):  # At once, so that a break saves the weights as they are.
        for _ in epochs:
            due = trial._step_due()
            while trial.step < due:
                trial.step += 1
                yield trial.step
                if (trial._reported is not None) != (trial.step == due):
                    raise RungError(
                        f"step {trial.step} ended {'without' if trial.step == due else 'with'} a "
                        f"report, and one was due at step {due}. In the loop, write "
                        "`if trial.report_due: trial.report(...)`."
                    )
