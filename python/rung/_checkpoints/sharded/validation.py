"""Lets the ranks of an FSDP model validate on different numbers of batches."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterator
from typing import Any

import torch
from torch import distributed, nn

from ..._base.errors import RungError
from ..modules import is_fsdp


class Lockstep:
    """Keeps every rank in each forward pass, since each gathers the weights from all of them.

    Before a pass, the ranks tell each other of it. One that has run out of batches repeats its last
    one for as long as another goes on, and throws the result away.
    """

    def __init__(self, model: nn.Module, device: torch.device) -> None:
        self._entries = list(_outermost_fsdp(model))
        self._device = device
        self._last_inputs: dict[int, tuple[Any, Any]] = {}
        self._is_catching_up = False

    @contextlib.contextmanager
    def kept(self) -> Iterator[None]:
        with contextlib.ExitStack() as hooks:
            for index, entry in enumerate(self._entries):
                hook = functools.partial(self._announce, index)
                hooks.enter_context(
                    entry.register_forward_pre_hook(hook, prepend=True, with_kwargs=True)
                )
            yield
            self.catch_up()

    def catch_up(self) -> None:
        """Returns once every rank has called it."""
        self._is_catching_up = True
        while self._entries and (index := self._highest_of_ranks(-1)) >= 0:
            if index not in self._last_inputs:
                raise RungError(
                    f"rank {distributed.get_rank()} had no batch in trial.validating(), but a "
                    "sharded model needs all ranks for each. Give every rank at least one."
                )
            args, kwargs = self._last_inputs[index]
            self._entries[index](*args, **kwargs)
        self._is_catching_up = False

    def _announce(self, index: int, _: nn.Module, args: Any, kwargs: Any) -> None:
        if not self._is_catching_up:
            self._last_inputs[index] = args, kwargs
            self._highest_of_ranks(index)

    def _highest_of_ranks(self, index: int) -> int:
        highest = torch.tensor(index, device=self._device)
        distributed.all_reduce(highest, distributed.ReduceOp.MAX)
        return int(highest)


def _outermost_fsdp(module: nn.Module) -> Iterator[nn.Module]:
    if is_fsdp(module):
        yield module
    else:
        for child in module.children():
            yield from _outermost_fsdp(child)
