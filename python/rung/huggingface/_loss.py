"""The training loss that a trial reports for Hugging Face's Trainer."""

from __future__ import annotations

import math
from typing import Any, Callable

import torch


class TrainingLoss:
    """The Trainer's own sum will not do: it adds 0 for each NaN once a model has diverged."""

    def __init__(self) -> None:
        self._batches = 0
        self._finite: Any = 0  # These two stay on the device, so that no step waits for it.
        self._sum: Any = 0.0

    def add(self, training_step: Callable[..., torch.Tensor], *given: Any, **options: Any) -> Any:
        """Stands in for the Trainer's training_step."""
        loss = training_step(*given, **options)
        self._batches += 1
        self._finite = self._finite + loss.isfinite()
        self._sum = self._sum + loss.detach().float().nan_to_num(0.0, 0.0, 0.0)
        return loss

    def take(self, steps: int) -> float:
        """This rank's mean over the `steps` since the previous call.

        A sound model has no finite loss on a batch without labels, or one that overflows float16.
        Such batches are left out as long as they are a minority.
        """
        batches, finite, total = self._batches, int(self._finite), float(self._sum)
        self._batches, self._finite, self._sum = 0, 0, 0.0
        return total / steps * batches / finite if 2 * finite > batches else math.nan
