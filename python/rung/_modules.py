"""Reaches the user's own module through whatever wraps it. Imported only once PyTorch is."""

from __future__ import annotations

import contextlib
import ctypes
import hashlib
from collections.abc import Iterator
from typing import Any

import torch
from torch import distributed, nn

from ._errors import RungError

# Where each wrapper keeps what it wraps. Going by class, and never by key, lets an attribute that
# is really called "module" keep its name; going by the class's name avoids slow imports.
_WRAPPED = {
    "DataParallel": "module",
    "DistributedDataParallel": "module",
    "OptimizedModule": "_orig_mod",
    "_FabricModule": "_original_module",
}
_WRAPPER_PACKAGES = ("torch.", "lightning.", "lightning_fabric.")


def _peel(module: Any) -> Any:
    for kind in type(module).__mro__:
        if kind.__name__ in _WRAPPED and kind.__module__.startswith(_WRAPPER_PACKAGES):
            return _peel(module._modules[_WRAPPED[kind.__name__]])
    return module


@contextlib.contextmanager
def unwrapped(module: nn.Module) -> Iterator[nn.Module]:
    """The bare module. Wrappers further down are lifted out, and put back afterwards."""
    lifted = []

    def lift_below(parent: nn.Module) -> None:
        for name, child in list(parent._modules.items()):
            bare = _peel(child)
            if bare is not child:
                lifted.append((parent, name, child))
                parent._modules[name] = bare
            if bare is not None:
                lift_below(bare)

    root = _peel(module)
    try:
        lift_below(root)
        yield root
    finally:
        for parent, name, wrapper in lifted:
            parent._modules[name] = wrapper


@contextlib.contextmanager
def validating(model: nn.Module) -> Iterator[nn.Module]:
    with unwrapped(model) as module, torch.no_grad():
        if distributed.is_available() and distributed.is_initialized():
            # Rank 0's running statistics are the ones saved, so they are the ones to measure.
            for buffer in module.buffers():
                if buffer.layout != torch.strided:
                    continue  # Such as a graph's adjacency, which no training step changes.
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


def refuse_sharded(model: nn.Module) -> None:
    kinds = {type(part).__name__ for part in (*model.modules(), *model.parameters())}
    if kinds & {"DTensor", "FullyShardedDataParallel"}:
        raise RungError(
            "the model is sharded over the ranks, so rank 0 cannot save it alone. Leave it out of "
            "trial.epochs(), gather its state dict, and write that with report(..., save=...)."
        )


def fingerprint(model: nn.Module) -> str:
    """A digest of the parameters. Buffers are left out: under DDP, they may differ by rank."""
    digest = hashlib.sha256()
    for parameter in model.parameters():
        if not nn.parameter.is_lazy(parameter) and parameter.numel() > 0:
            digest.update(bytes_of(parameter))
    return digest.hexdigest()


def bytes_of(tensor: torch.Tensor) -> Any:
    """A buffer over the tensor's values, or over a copy if they do not lie in order on the CPU."""
    values = tensor.detach().cpu()
    if values.layout != torch.strided:
        values = values.to_sparse_coo().coalesce().values()
    values = values.contiguous()
    if type(values) is not torch.Tensor:  # A subclass may have no memory of its own.
        values = torch.empty(values.shape, dtype=values.dtype, device="cpu").copy_(values)
    size = values.numel() * values.element_size()
    buffer: Any = (ctypes.c_char * size).from_address(values.data_ptr())
    buffer.owner = values
    return buffer
