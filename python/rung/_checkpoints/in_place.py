"""Has an optimizer keep its tensors when it is restored, as a module does.

A step that was captured as a CUDA graph goes on reading and writing the tensors that it saw then.
"""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Iterator
from typing import Any


@contextlib.contextmanager
def keeping_tensors(thing: Any) -> Iterator[None]:
    """Around load_state_dict. It does nothing for anything but an optimizer."""
    torch = sys.modules.get("torch")
    if torch is None or not isinstance(thing, torch.optim.Optimizer):
        yield
        return
    states = {parameter: dict(state) for parameter, state in thing.state.items()}
    groups = [dict(group) for group in thing.param_groups]
    yield
    pairs = [(state, thing.state.get(parameter, {})) for parameter, state in states.items()]
    filled: set[int] = set()
    for before, now in [*pairs, *zip(groups, thing.param_groups)]:
        for name, own in before.items():
            loaded = now.get(name)
            # Groups may have shared one rate when they were built, and have had their own since.
            if _are_alike(own, loaded) and (id(own) not in filled or torch.equal(own, loaded)):
                filled.add(id(own))
                own.detach().copy_(loaded)
                now[name] = own


def _are_alike(one: Any, other: Any) -> bool:
    torch = sys.modules["torch"]
    return (
        type(one) is type(other) is torch.Tensor
        and one.layout == other.layout == torch.strided
        and (one.shape, one.dtype, one.device) == (other.shape, other.dtype, other.device)
    )
