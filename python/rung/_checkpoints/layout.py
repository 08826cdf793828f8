"""What training changes in modules and optimizers, but their state dicts leave out.

That is which parameters are frozen, which layers are in eval mode, which parameters an optimizer
has in each group, and which are pruned. Imported only once PyTorch is.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any

import torch
from torch import nn

from .._base.errors import RungError
from .._base.pytorch import is_a
from .modules import unwrapped

Layout = dict[str, Any]

SWITCHES = ("training", "track_running_stats")


@contextlib.contextmanager
def _named_parts(objects: Mapping[str, Any]) -> Iterator[tuple[dict[str, Any], dict[str, Any]]]:
    """The layers and the parameters of all the modules, by names that no wrapper changes."""
    layers: dict[str, Any] = {}
    parameters: dict[str, Any] = {}
    with contextlib.ExitStack() as stack:
        for name, thing in objects.items():
            if isinstance(thing, nn.Module):
                bare = stack.enter_context(unwrapped(thing))
                layers.update(bare.named_modules(prefix=name))
                parameters.update(bare.named_parameters(prefix=name))
        yield layers, parameters


def bare_optimizer(thing: Any) -> Any:
    return thing.optimizer if is_a(thing, "_FabricOptimizer") else thing


def _optimizers(objects: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    for name, thing in objects.items():
        if isinstance(thing, torch.optim.Optimizer):
            yield name, bare_optimizer(thing)


def _groups(optimizer: Any, parameters: Mapping[str, Any]) -> list[list[str | None]]:
    names = {id(parameter): name for name, parameter in parameters.items()}
    return [[names.get(id(each)) for each in group["params"]] for group in optimizer.param_groups]


def layout_of(objects: Mapping[str, Any]) -> Layout:
    with _named_parts(objects) as (layers, parameters):
        return {
            "frozen": [name for name, each in parameters.items() if not each.requires_grad],
            "off": {
                switch: [name for name, each in layers.items() if not vars(each).get(switch, True)]
                for switch in SWITCHES
            },
            "groups": {name: _groups(each, parameters) for name, each in _optimizers(objects)},
        }


def restore_layout(objects: Mapping[str, Any], layout: Layout) -> None:
    """Called after the modules' weights are loaded, and before the optimizers' state is."""
    with _named_parts(objects) as (layers, parameters):
        frozen = set(layout["frozen"])
        for name, parameter in parameters.items():
            if parameter.requires_grad == (name in frozen):
                parameter.requires_grad = name not in frozen
        for switch, names in layout["off"].items():
            off = set(names)
            for name, layer in layers.items():
                if switch in vars(layer):
                    setattr(layer, switch, name not in off)
        for name, optimizer in _optimizers(objects):
            if name in layout["groups"]:
                _regroup(name, optimizer, layout["groups"][name], parameters)


def _regroup(
    name: str, optimizer: Any, saved: list[list[str | None]], parameters: Mapping[str, Any]
) -> None:
    present = _groups(optimizer, parameters)
    del optimizer.param_groups[len(saved) :]
    for index, names in enumerate(saved):
        exists = index < len(present)
        if exists and names == present[index]:
            continue
        members = [parameters[each] for each in names if each is not None and each in parameters]
        if len(members) < len(names):
            if exists and len(names) == len(present[index]):
                continue
            raise RungError(
                f"'{name}' gained parameters that belong to no module given to trial.epochs(), so "
                "it cannot be restored. Give it the module that holds them too."
            )
        if exists:
            optimizer.param_groups[index]["params"] = members
        else:  # Its learning rate and the like come with the state dict.
            optimizer.add_param_group({"params": members})


def _pruned_names(state: Mapping[str, Any]) -> list[str]:
    stems = (key.removesuffix("_orig") for key in state if key.endswith("_orig"))
    return [stem for stem in stems if f"{stem}_mask" in state]


def restore_pruning(module: nn.Module, state: Mapping[str, Any]) -> None:
    """Gives the module the masks of torch.nn.utils.prune that `state` has values for."""
    for stem in _pruned_names(state):
        from torch.nn.utils import prune

        path, _, name = stem.rpartition(".")
        layer = module.get_submodule(path)
        if name in layer._parameters:
            prune.identity(layer, name)


def make_pruning_permanent(state: dict[str, Any]) -> None:
    """Applies the masks in a state dict, so that it fits a model that was never pruned."""
    for stem in _pruned_names(state):
        values = state.pop(f"{stem}_orig")
        state[stem] = values * state.pop(f"{stem}_mask").to(values.dtype)
