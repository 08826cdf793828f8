"""Recognising a model's weights by their values, and saving them."""

from __future__ import annotations

import os
import weakref
from collections.abc import Iterable, Mapping
from typing import Any

import torch
from torch.nn import Module

_INTEGERS = {1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64}
_LARGEST_PROBE = 1 << 16


def _sum_of_bits(tensor: torch.Tensor) -> torch.Tensor:
    integers = _INTEGERS[tensor.element_size()]
    return tensor.detach().view(integers).sum(dtype=integers)


def marks_of(tensors: list[torch.Tensor]) -> frozenset[str]:
    """For each, its length and the wrapping sum of its elements' bits, as in saved_weights.cc."""
    alike: dict[object, list[torch.Tensor]] = {}
    for tensor in tensors:
        alike.setdefault((tensor.device, tensor.element_size()), []).append(tensor)
    return frozenset(
        f"{tensor.numel()}:{total}"
        for group in alike.values()  # So that a GPU is waited for once.
        for tensor, total in zip(group, torch.stack([*map(_sum_of_bits, group)]).tolist())
    )


def _is_whole(parameter: torch.Tensor) -> bool:
    is_plain = type(parameter) is torch.nn.Parameter and parameter.layout == torch.strided
    return is_plain and not parameter.is_meta and not hasattr(parameter, "ds_id")


def unwrapped(module: Module) -> Module:
    """Without what DistributedDataParallel, DataParallel and torch.compile put around it."""
    while type(module).__module__.startswith(("torch.nn.parallel", "torch._dynamo")):
        inner = module._modules.get("module", module._modules.get("_orig_mod"))
        if inner is None:
            break
        module = inner
    return module


class Part:
    """A module with parameters that the script calls itself: its model, or a piece of that."""

    def __init__(self, module: Module, forget: Any) -> None:
        self._module = weakref.ref(module, forget)
        self.signature = [tuple(parameter.shape) for parameter in module.parameters()]
        self.members = set(map(id, module.modules()))
        self.holders: dict[str, weakref.ref[Module]] | None = None
        """The script's variables that hold it, or a module that it is a piece of."""
        self.earlier: tuple[int, frozenset[str] | None] | None = None
        """The step of its latest evaluation, and its marks then."""
        self.is_frozen = False

    @property
    def module(self) -> Module | None:
        return self._module()

    def _tensors_to_check(self) -> list[torch.Tensor]:
        """The tensors that a saved file must hold. Empty if the module is gone or sharded."""
        module = self.module
        if module is None:
            return []
        layers = list(module.modules())
        if any("FullySharded" in type(layer).__name__ for layer in layers):
            return []
        parameters = [each for each in module.parameters() if each.is_floating_point()]
        learnt = [each for each in parameters if each.requires_grad] or parameters
        if not all(map(_is_whole, learnt)):
            return []
        if len(learnt) < len(parameters):
            return [*learnt]  # As with LoRA, whose frozen weights are not saved.
        buffers = [
            buffer
            for layer in layers
            if not layer.training  # Otherwise evaluating changes them.
            for name, buffer in layer._buffers.items()
            if buffer is not None and name not in layer._non_persistent_buffers_set
            if buffer.is_floating_point() and buffer.layout == torch.strided
        ]
        return [*learnt, *buffers]

    def find_holders(self, variables: Iterable[tuple[str, object]]) -> None:
        self.holders = {}
        for name, value in variables:
            holder: Any = value
            if issubclass(type(value), Module) and any(m is self.module for m in holder.modules()):
                self.holders.setdefault(name, weakref.ref(holder))

    def weight_marks(self) -> WeightMarks:
        return WeightMarks(self._tensors_to_check())


class WeightMarks:
    """The checksums of a part's weights at one moment."""

    def __init__(self, tensors: list[torch.Tensor]) -> None:
        self.marks = marks_of(tensors) if tensors else None
        self.bytes = sum(tensor.numel() * tensor.element_size() for tensor in tensors)
        parameters = [each for each in tensors if isinstance(each, torch.nn.Parameter)]
        small = [each for each in parameters if each.numel() <= _LARGEST_PROBE] or parameters
        self._probe = weakref.ref(small[-1]) if small else None
        self._probed = self._read_probe()

    def _read_probe(self) -> object:
        probe = self._probe() if self._probe else None
        return None if probe is None else _sum_of_bits(probe).item()

    def has_moved(self) -> bool:
        """A quick test, by one tensor, of whether other weights have been swapped in."""
        return self._read_probe() != self._probed


def owners_of(parts: Iterable[Part]) -> dict[str, Module]:
    """The smallest model that holds all the parts; or else each part, by its variable's name."""
    holders: list[dict[str, Any]] = [
        {
            name: module
            for name, held in (part.holders or {}).items()
            if (module := held()) is not None
        }
        or {"model": part.module}
        for part in parts
    ]

    def size(entry: tuple[str, Any]) -> int:
        return sum(1 for _ in entry[1].modules())

    shared = set.intersection(*({id(module) for module in each.values()} for each in holders))
    if shared:
        holders = [{name: module for name, module in holders[0].items() if id(module) in shared}]
    owners: dict[str, Module] = {}
    for each in holders:
        name, module = min(each.items(), key=size)
        if not any(module is other for other in owners.values()):
            owners[f"{name}{len(owners)}" if name in owners else name] = module
    return owners


def states_of(owners: Mapping[str, Module], *, copy: bool) -> dict[str, Any]:
    states = {name: unwrapped(module).state_dict() for name, module in owners.items()}
    moved: dict[object, torch.Tensor] = {}  # Tied weights stay tied.
    for state in states.values():
        for key, value in state.items():
            if isinstance(value, torch.Tensor) and value.layout == torch.strided:
                place = (value.data_ptr(), value.shape, value.stride(), value.dtype)
                if place not in moved:
                    moved[place] = value.to("cpu", copy=copy)
                state[key] = moved[place]
    return states


def save(owners: Mapping[str, Module], states: dict[str, Any], tokenizer: Any, folder: str) -> None:
    (name, model), *others = owners.items()
    bare: Any = unwrapped(model)
    if others or not hasattr(bare, "save_pretrained"):
        torch.save(states if others else states[name], os.path.join(folder, "weights.pt"))
        return
    bare.save_pretrained(folder, state_dict=dict(states[name]))
    if hasattr(tokenizer, "save_pretrained"):
        tokenizer.save_pretrained(folder)
