"""Keeps a child's own values when it goes on from its parent's checkpoint.

An optimizer's state dict holds its learning rate, so loading the parent's would undo the child's
mutation. rung cannot know where a script puts the values of its config.
So each trial notes the plain values that its objects were built with, and a child takes over its
parent's state except where the two were built differently.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

_LONGEST_LIST = 10_000
_PLAIN = (bool, int, float, str, type(None))


def settings_in(state: Any) -> Any:
    """A copy of the plain values in a state dict, with None for anything else."""
    if isinstance(state, Mapping):
        settings = {key: settings_in(value) for key, value in state.items()}
        if "initial_lr" in settings:  # A warm-up starts every trial's rate at 0.
            settings["lr"] = settings["initial_lr"]
        return settings
    if isinstance(state, (list, tuple)) and len(state) <= _LONGEST_LIST:
        return [settings_in(value) for value in state]
    if getattr(state, "ndim", None) == 0:  # A learning rate may be a tensor.
        return state.item()
    return state if isinstance(state, _PLAIN) else None


def inherited(state: Any, theirs: Any, ours: Any) -> Any:
    """`state`, of an object that was built with `theirs`, as if it had been built with `ours`."""
    if theirs == ours:
        return state
    if all(isinstance(each, Mapping) for each in (state, theirs, ours)):
        for key in state.keys() & theirs.keys() & ours.keys():
            state[key] = inherited(state[key], theirs[key], ours[key])
        return state
    if isinstance(theirs, list) and isinstance(ours, list) and isinstance(state, (list, tuple)):
        # What training has added, such as a group of unfrozen layers, stays as it is.
        changed = [inherited(*each) for each in zip(state, theirs, ours)]
        return type(state)([*changed, *state[len(changed) :]])
    present = settings_in(state)
    if present == theirs and isinstance(ours, _PLAIN):
        value = ours
    elif all(isinstance(each, float) for each in (present, theirs, ours)) and theirs != 0:
        value = present * (ours / theirs)  # A schedule has moved it, and goes on from there.
    else:
        return state
    return state.new_tensor(value) if hasattr(state, "new_tensor") else value
