"""Finds NaN in weights, which is how a model that has diverged shows.

script/site/ links to this file, so it must need nothing else of the package.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import torch


def keys_with_nan(state: Mapping[Any, Any]) -> Iterator[str]:
    """Infinities do not count, since masks and quantization's observers hold them on purpose."""
    for key, value in state.items():
        if isinstance(value, Mapping):
            yield from (f"{key}.{inner}" for inner in keys_with_nan(value))
        elif _holds_nan(value):
            yield str(key)


def has_diverged(model: torch.nn.Module) -> bool:
    return any(each.requires_grad and _holds_nan(each) for each in model.parameters())


def _holds_nan(value: Any) -> bool:
    # A subclass may be sharded, and would then have to ask the other ranks.
    if type(value) not in (torch.Tensor, torch.nn.Parameter) or value.is_meta:
        return False
    if not (value.is_floating_point() or value.is_complex()):
        return False
    # A sum is much quicker, but is NaN for opposite infinities too, and float8 has none.
    if value.element_size() > 1 and not value.detach().sum().isnan():
        return False
    return bool(value.isnan().any())
