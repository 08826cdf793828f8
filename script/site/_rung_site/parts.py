"""The modules that a script calls itself, and which of them are trained."""

from __future__ import annotations

import functools
import weakref
from collections.abc import Iterable

import torch
from torch.nn import Module

from .models import Part


class Parts:
    def __init__(self) -> None:
        self.in_training: dict[int, Part] = {}
        """By their modules' ids, those that have been called to be trained."""
        self.optimizers: weakref.WeakSet[torch.optim.Optimizer] = weakref.WeakSet()
        self._all: dict[int, Part] = {}

    def of(self, module: Module) -> Part | None:
        """None for a module without parameters."""
        key = id(module)
        if key not in self._all:

            def forget(_: object) -> None:
                self._all.pop(key, None)
                self.in_training.pop(key, None)

            # A lazy layer has no shape until it has run.
            if any(map(torch.nn.parameter.is_lazy, module.parameters())):
                return None
            self._all[key] = Part(module, forget)
        return self._all[key] if self._all[key].signature else None

    def forget_what_is_trained(self) -> None:
        """Drops the cached answers, since the script may have frozen or unfrozen layers."""
        for name in ("_learning", "_learning_ids"):
            vars(self).pop(name, None)

    @functools.cached_property
    def _learning(self) -> list[list[torch.nn.Parameter]]:
        """For each module in training, the parameters that are updated."""
        groups = [group for each in self.optimizers for group in each.param_groups]
        stepped = {id(parameter) for group in groups for parameter in group["params"]}
        modules = (part.module for part in self.in_training.values())
        every = [list(module.parameters()) for module in modules if module is not None]
        by_optimizers = [[p for p in parameters if id(p) in stepped] for parameters in every]
        if any(by_optimizers) or not every:
            return [*by_optimizers, *(group["params"] for group in groups)]
        # There may be no optimizer, or one that updates copies in another precision.
        return [[p for p in parameters if p.requires_grad] for parameters in every]

    @functools.cached_property
    def _learning_ids(self) -> set[int]:
        return {id(parameter) for each in self._learning for parameter in each}

    def is_trained(self, part: Part) -> bool:
        parameters = part.module.parameters() if part.module is not None else ()
        return not self._learning_ids.isdisjoint(map(id, parameters))

    def are_alternatives(self, part: Part, other: Part) -> bool:
        """Whether they are versions of one model, such as it and its average."""
        if part is other:
            return True
        if part.signature != other.signature or part.is_frozen or other.is_frozen:
            return False
        return not (self.is_trained(part) and self.is_trained(other))

    def learners_among(self, parts: Iterable[Part]) -> list[Part]:
        """The parts whose weights are worth saving: those that are trained, and their averages."""
        learners = [each.signature for each in self.in_training.values()]
        learners += [[tuple(p.shape) for p in each] for each in self._learning]
        return [
            part
            for part in parts
            if self.is_trained(part) or (part.signature in learners and not part.is_frozen)
        ]

    def are_whole(self) -> bool:
        """False if each of several ranks may have only a piece of the model."""
        distributed = torch.distributed
        if not distributed.is_available() or not distributed.is_initialized():
            return True
        trained = (part.module for part in self.in_training.values())
        has_copies = any(isinstance(m, torch.nn.parallel.DistributedDataParallel) for m in trained)
        return has_copies or distributed.get_world_size() == 1
