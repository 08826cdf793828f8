"""The loop of trial.steps(). Each stretch between two reports is one of the trial's epochs."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator
from typing import Any

from .._base.errors import RungError
from .attempt import Attempt
from .batches import Batches


def count_steps(
    attempt: Attempt, loader: Iterable[Any] | None, accumulate: int | None
) -> Iterator[Any]:
    if accumulate is not None and (loader is None or accumulate < 1):
        raise RungError("accumulate is the number of a loader's batches in a step: 1 or more")
    if loader is None:
        return _steps(attempt)
    batches = Batches(loader, attempt.seed, attempt.rank, attempt.step * (accumulate or 1))
    return _with_batches(attempt, batches, accumulate)


def _with_batches(attempt: Attempt, batches: Batches, accumulate: int | None) -> Iterator[Any]:
    steps: Any = _steps(attempt)
    with contextlib.closing(steps):
        for step in steps:
            yield step, [next(batches) for _ in range(accumulate)] if accumulate else next(batches)


def _steps(attempt: Attempt) -> Iterator[int]:
    epochs: Any = attempt.count_epochs([])
    with contextlib.closing(epochs):  # At once, so that a break saves the weights as they are.
        for _ in epochs:
            due = attempt.step_due()
            while attempt.step < due:
                attempt.step += 1
                yield attempt.step
                if attempt.holds_report != (attempt.step == due):
                    raise RungError(
                        f"step {attempt.step} ended {'without' if attempt.step == due else 'with'} "
                        f"a report, and one was due at step {due}. In the loop, write "
                        "`if trial.report_due: trial.report(...)`."
                    )
