"""Reaches into Lightning, under whichever of its two names the script imported."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any, Callable

from .._base.pytorch import is_a

# The classes of the two don't mix.
if TYPE_CHECKING or "pytorch_lightning" not in sys.modules or "lightning.pytorch" in sys.modules:
    from lightning.fabric.utilities.data import _set_sampler_epoch as set_sampler_epoch
    from lightning.pytorch import Callback, LightningModule, Trainer
    from lightning.pytorch.utilities import parsing
    from lightning.pytorch.utilities.data import _extract_batch_size as batch_sizes_in
else:
    from lightning_fabric.utilities.data import _set_sampler_epoch as set_sampler_epoch
    from pytorch_lightning import Callback, LightningModule, Trainer
    from pytorch_lightning.utilities import parsing
    from pytorch_lightning.utilities.data import _extract_batch_size as batch_sizes_in

__all__ = [
    "Callback",
    "LightningModule",
    "Trainer",
    "batch_sizes_in",
    "parsing",
    "set_sampler_epoch",
]


def callbacks_of(trainer: Any, *classes: str) -> list[Any]:
    return [callback for callback in trainer.callbacks if is_a(callback, *classes)]


def around_next(owner: Any, method: str, wrapper: Callable[[Callable[[], None]], None]) -> None:
    """Has the next call of a method go to `wrapper`, which is given the call to make or skip."""

    def once(*arguments: Any, **options: Any) -> None:
        delattr(owner, method)
        wrapper(lambda: getattr(owner, method)(*arguments, **options))

    setattr(owner, method, once)
