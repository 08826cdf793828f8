"""Reaches the user's own module through whatever wraps it. Imported only once PyTorch is."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

import torch
from torch import distributed, nn

from .._base.pytorch import has_process_group, is_a

# Where each wrapper keeps what it wraps. Going by class, and never by key, lets an attribute that
# is really called "module" keep its name; going by the class's name avoids slow imports.
_WRAPPED = {
    "DataParallel": "module",
    "DistributedDataParallel": "module",
    "OptimizedModule": "_orig_mod",
    "_FabricModule": "_original_module",
}
_WRAPPER_PACKAGES = ("torch.", "lightning.", "lightning_fabric.")


def _peel(module: Any, to_run: bool) -> Any:
    if to_run and is_fsdp(module):  # The hooks that gather its parameters are on the wrapper.
        return module
    for kind in type(module).__mro__:
        if kind.__name__ in _WRAPPED and kind.__module__.startswith(_WRAPPER_PACKAGES):
            return _peel(module._modules[_WRAPPED[kind.__name__]], to_run)
    return module


@contextlib.contextmanager
def unwrapped(module: nn.Module, *, to_run: bool = False) -> Iterator[nn.Module]:
    """The bare module. Wrappers further down are lifted out, and put back afterwards."""
    lifted = []

    def lift_below(parent: nn.Module) -> None:
        for name, child in list(parent._modules.items()):
            bare = _peel(child, to_run)
            if bare is not child:
                lifted.append((parent, name, child))
                parent._modules[name] = bare
            if bare is not None:
                lift_below(bare)

    root = _peel(module, to_run)
    try:
        lift_below(root)
        yield root
    finally:
        for parent, name, wrapper in lifted:
            parent._modules[name] = wrapper


@contextlib.contextmanager
def validating(model: nn.Module) -> Iterator[nn.Module]:
    with unwrapped(model, to_run=True) as module, torch.no_grad():
        if has_process_group():
            # Rank 0's running statistics are the ones saved, so they are the ones to measure.
            for buffer in module.buffers():
                if buffer.layout != torch.strided:
                    continue  # Such as a graph's adjacency, which no training step changes.
                if is_a(buffer, "DTensor"):
                    continue  # Each rank has a part of its own.
                dense = buffer.contiguous()  # Gloo would send a view's storage as it lies.
                distributed.broadcast(dense, src=0)
                if dense is not buffer and not torch.equal(dense, buffer):
                    buffer.copy_(dense)
        modes = [(part, part.training) for part in module.modules()]
        module.eval()
        try:
            yield module
        finally:
            for part, training in modes:
                part.training = training


def is_fsdp(module: nn.Module) -> bool:
    """Whether fully_shard was called on this very module."""
    return is_a(module, "FSDPModule")


def is_zero(thing: Any) -> bool:
    """With overlap_with_ddp, its local optimizer is of a kind whose state cannot be reached."""
    return is_a(thing, "ZeroRedundancyOptimizer") and isinstance(
        getattr(thing, "optim", None), torch.optim.Optimizer
    )


def is_sharded(thing: Any) -> bool:
    """Whether each rank has only a part of this module or optimizer."""
    parts: list[Any] = []
    if isinstance(thing, nn.Module):
        parts = [*thing.modules(), *thing.parameters()]
    elif isinstance(thing, torch.optim.Optimizer):
        parts = [each for group in thing.param_groups for each in group["params"]]
    kinds = "DTensor", "FSDPModule", "FullyShardedDataParallel", "ShardedTensor"
    return is_zero(thing) or any(is_a(part, *kinds) for part in parts)


def reshard(model: nn.Module) -> None:
    """Puts the shards back where FSDP has left gathered parameters in their place."""
    part: Any
    for part in filter(is_fsdp, model.modules()):
        part.reshard()
