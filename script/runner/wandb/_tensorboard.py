"""wandb.init(sync_tensorboard=True): scalars written for TensorBoard count as logged."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

_WRITERS = ("torch.utils.tensorboard", "tensorboardX")


def _forward_from(writer: Any, log: Callable[..., None]) -> None:
    original = writer.add_scalar
    if hasattr(original, "forwards_to_rung"):
        return

    def add_scalar(self: Any, tag: str, scalar_value: Any, *more: Any, **options: Any) -> Any:
        log({tag: scalar_value}, step=more[0] if more else options.get("global_step"))
        return original(self, tag, scalar_value, *more, **options)

    vars(add_scalar)["forwards_to_rung"] = True
    writer.add_scalar = add_scalar


def forward_scalars(log: Callable[..., None]) -> None:
    writers = [sys.modules[name].SummaryWriter for name in _WRITERS if name in sys.modules]
    for writer in writers:
        _forward_from(writer, log)
    if not writers:
        print(
            "wandb: under rung, sync_tensorboard sees only SummaryWriter.add_scalar, and only if "
            f"{' or '.join(_WRITERS)} is imported before wandb.init",
            file=sys.stderr,
        )
