"""Questions about PyTorch and its frameworks that are answered without importing them."""

from __future__ import annotations

import sys


def is_a(thing: object, *classes: str) -> bool:
    """Goes by name, since a class may be slow to import, or missing from this version."""
    return any(kind.__name__ in classes for kind in type(thing).__mro__)


def is_module(thing: object) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(thing, torch.nn.Module)


def has_process_group() -> bool:
    distributed = sys.modules.get("torch.distributed")
    return bool(distributed and distributed.is_available() and distributed.is_initialized())
