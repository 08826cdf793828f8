"""Does for a trial what the Trainer's load_best_model_at_end does with its own checkpoints."""

from __future__ import annotations

from typing import Any

from .._checkpoints.snapshot import Snapshot
from ._weights import load_weights, weights_of


class BestModel:
    """Holds the best weights in host memory, since the sweep may delete their checkpoint."""

    def __init__(self, trainer: Any) -> None:
        self._trainer = trainer
        self._step: int | None = None
        self._weights: Any = None

    def keep_if_best(self) -> None:
        """Called where the Trainer would save, since it chooses only among what it has saved."""
        state = self._trainer.state
        is_best = state.best_global_step == state.global_step != self._step
        if is_best and self._trainer.args.load_best_model_at_end:
            self._keep()

    def load(self) -> None:
        if self._weights is not None:
            load_weights(self._trainer.model, self._weights)

    def state_dict(self) -> dict[str, Any]:
        is_current = self._step == self._trainer.state.global_step
        return {"step": self._step, "weights": None if is_current else self._weights}

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        """Called after the model has its weights."""
        self._step, self._weights = saved["step"], saved["weights"]
        if self._step == self._trainer.state.global_step:
            self._keep()

    def _keep(self) -> None:
        self._weights = None  # Frees the old copy first.
        self._weights = Snapshot(weights_of(self._trainer.model)).state
        self._step = self._trainer.state.global_step
