"""TRL's reference model: the frozen copy of the initial model that its losses compare with."""

from __future__ import annotations

from typing import Any

import torch

from .._base.errors import RungError
from .._checkpoints.snapshot import Snapshot
from ._weights import has_adapter, load_weights, weights_of

_ADAPTER = "ref"  # TRL's name for its copy of a PEFT model's adapter.


class ReferenceModel:
    """TRL builds it with the Trainer, from the pretrained files, and saves it in no checkpoint."""

    def __init__(self, trainer: Any) -> None:
        self._trainer = trainer
        self._model = getattr(trainer, "ref_model", None)
        self._is_changed: bool = getattr(trainer.args, "sync_ref_model", False)

    def start_from(self, weights: dict[str, Any]) -> None:
        """Called before the model gets `weights`. A reference that is not its copy is kept."""
        trainer = self._trainer
        if not hasattr(trainer, "ref_model"):
            return
        if self._model is not None and not _are_copies(self._model, trainer.model):
            return
        if getattr(trainer.args, "precompute_ref_log_probs", False):
            raise RungError(
                "with precompute_ref_log_probs, TRL has run the reference model before it could "
                "get the sweep's init_weights. Turn that off, or load them with from_pretrained."
            )
        if self._model is not None:
            load_weights(self._model, weights)
            self._is_changed = True
        elif has_adapter(trainer.model) and _ADAPTER in trainer.model.peft_config:
            load_weights(trainer.model, weights, _ADAPTER)  # It is saved with the model.
        elif has_adapter(trainer.model) and getattr(trainer, "beta", None) != 0:
            raise RungError(
                "TRL's reference would be the base model, without the adapter in init_weights. "
                "Give the Trainer the result of get_peft_model, and no peft_config."
            )

    def state_dict(self) -> dict[str, Any]:
        """A copy, or nothing if the next start will build the same reference anyway."""
        if self._model is None or not self._is_changed:
            return {}
        return {"weights": Snapshot(weights_of(self._model)).state}

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        if saved and self._model is not None:
            load_weights(self._model, saved["weights"])
            self._is_changed = True


def _are_copies(first: Any, second: Any) -> bool:
    """Allows for rounding, since TRL may load its copy in another precision."""
    ours, theirs = weights_of(first), weights_of(second)
    return ours.keys() == theirs.keys() and all(_are_equal(ours[key], theirs[key]) for key in ours)


def _are_equal(first: torch.Tensor, second: torch.Tensor) -> bool:
    coarse, fine = sorted((first, second), key=torch.Tensor.element_size)
    return torch.equal(coarse, fine.to(coarse))
