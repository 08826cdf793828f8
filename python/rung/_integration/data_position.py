"""Lets a framework's loop go on in mid-epoch, with the same batches and the same random numbers.

Lightning and Hugging Face's Trainer both draw the order of the data, and its augmentation, from the
global generators, between the draws of dropout. Skipping batches would not bring those back, so the
epoch's batches are loaded again, from the random state with which the epoch began.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator
from typing import Any, Callable

from torch import distributed

from .._runtime.seeds import RandomState, generators_of, random_state, set_random_state


class DataPosition:
    """How far one rank is in an epoch's data, and the state of its generators."""

    def __init__(self, loaders: Iterable[Any]) -> None:
        self._generators = [each for loader in loaders for each in generators_of(loader)]
        self.taken = 0
        """The batches of this epoch so far."""
        self._at_start: RandomState = {}
        self._at_latest: RandomState = {}
        self._before_latest = 0

    def note_epoch_start(self) -> None:
        """Called before the loader is iterated."""
        self.taken = self._before_latest = 0
        self._at_start = self._at_latest = self._get(with_gpus=False)

    def note_fetch(self, batches: int) -> None:
        """Called before that many are fetched. A loader may then prepare the next one ahead."""
        self._at_latest, self._before_latest = self._get(with_gpus=False), self.taken
        self.taken += batches

    def state_dict(self) -> dict[str, Any]:
        return {
            "taken": self.taken,
            "before_latest": self._before_latest,
            "at_start": self._at_start,
            "at_latest": self._at_latest,
            "now": self._get(with_gpus=True),
        }

    def restore_generators(self, saved: dict[str, Any]) -> None:
        self._set(saved["now"])

    def replay(self, saved: dict[str, Any], iterate: Callable[[], Any]) -> Iterator[Any]:
        """The iterator that `iterate` makes, brought to where it was when `saved` was taken."""
        self.taken, self._before_latest = saved["taken"], saved["before_latest"]
        self._at_start, self._at_latest = saved["at_start"], saved["at_latest"]
        self._set(self._at_start)
        batches: Iterator[Any] = iterate()
        _discard(batches, self._before_latest)
        self._set(self._at_latest)
        _discard(batches, self.taken - self._before_latest)
        self.restore_generators(saved)
        return batches

    def _get(self, *, with_gpus: bool) -> RandomState:
        loaders = [each.get_state() for each in self._generators]
        return {**random_state(with_gpus=with_gpus), "loaders": loaders}

    def _set(self, state: RandomState) -> None:
        set_random_state(state)
        for generator, saved in zip(self._generators, state["loaders"]):
            generator.set_state(saved.cpu())


def of_every_rank(state: Any, world_size: int) -> list[Any]:
    """Each rank's `state`, in their order. Every rank must call it."""
    states = [state] * world_size
    if world_size > 1:
        distributed.all_gather_object(states, state)
    return states


@contextlib.contextmanager
def keeping_random_state(loaders: Iterable[Any] = ()) -> Iterator[None]:
    """Draws and seeds meanwhile leave no trace in the global or the loaders' generators."""
    position = DataPosition(loaders)
    before = position.state_dict()
    try:
        yield
    finally:
        position.restore_generators(before)


def _discard(batches: Iterator[Any], count: int) -> None:
    # By next() alone, since iter() would make Lightning's fetcher start again.
    for _ in range(count):
        next(batches, None)
