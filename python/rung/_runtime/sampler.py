"""Shares validation data among the ranks."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sized
from typing import Any

from torch.utils.data import DistributedSampler


class ValidationSampler(DistributedSampler[int]):
    """This rank's share of a dataset, in order, with every sample on exactly one rank.

    DistributedSampler repeats samples until the shares are equal, which skews the metrics. This
    derives from it so that Lightning and Fabric see no need to put one in its place.
    """

    def __init__(self, dataset: Sized, rank: int | None = None, world_size: int | None = None):
        rank = int(os.environ.get("RANK", 0)) if rank is None else rank
        world_size = int(os.environ.get("WORLD_SIZE", 1)) if world_size is None else world_size
        data: Any = dataset
        super().__init__(data, num_replicas=world_size, rank=rank, shuffle=False)
        self._share = range(rank, len(dataset), world_size)

    def __iter__(self) -> Iterator[int]:
        return iter(self._share)

    def __len__(self) -> int:
        return len(self._share)
