"""Reaches the part of a ZeroRedundancyOptimizer's state that this rank has, with no gathering."""

from __future__ import annotations

from typing import Any

import torch


def shared_state(optimizer: Any) -> dict[str, Any]:
    """Its state dict, less the state of the parameters."""
    return {**torch.optim.Optimizer.state_dict(optimizer), "state": {}}


def own_parameters(optimizer: Any) -> dict[int, Any]:
    """Those that this rank updates, by their numbers in the whole state dict."""
    own = {id(each) for group in optimizer.optim.param_groups for each in group["params"]}
    everyones = (each for group in optimizer.param_groups for each in group["params"])
    return {number: each for number, each in enumerate(everyones) if id(each) in own}


def own_state(optimizer: Any) -> dict[int, Any]:
    state = optimizer.optim.state
    return {
        number: state[each] for number, each in own_parameters(optimizer).items() if each in state
    }
