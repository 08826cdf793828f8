"""A loader's batches, pass after pass, from any place in them."""

from __future__ import annotations

import itertools
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from .._base.errors import RungError
from .seeds import epoch_seed, seed_generators, set_loader_epoch

# These settle a pass's whole order when they are first asked for an index.
_PLAIN_SAMPLERS = ("SequentialSampler", "RandomSampler", "DistributedSampler")


class Batches:
    """Each batch is fetched with the generators seeded for its place, so no state needs saving."""

    def __init__(self, loader: Iterable[Any], seed: int, rank: int, start: int) -> None:
        """`start` is the number of batches that earlier attempts have used."""
        if isinstance(loader, Iterator):
            raise RungError(
                "trial.steps() goes through its data again and again, so it needs a loader or a "
                f"list, and not a {type(loader).__name__} that can be used only once"
            )
        self._loader = loader
        self._seed = seed
        self._rank = rank
        self._pass, start = divmod(start, length) if (length := _length_of(loader)) else (0, start)
        self._begin_pass()
        for _ in range(self._skip_without_loading(start), start):
            next(self)

    def __iter__(self) -> Batches:
        return self

    def __next__(self) -> Any:
        if self._index > 0:
            self._reseed()
        for batch in self._iterator:
            self._index += 1
            return batch
        if self._index == 0:
            raise RungError("the loader that trial.steps() was given has no batches")
        self._pass += 1
        self._begin_pass()
        return next(self)

    def _reseed(self) -> None:
        of_pass = epoch_seed(self._seed, -1 - self._pass, self._rank)
        seed_generators(epoch_seed(of_pass, self._index, self._rank))

    def _begin_pass(self) -> None:
        self._index = 0
        set_loader_epoch(self._loader, self._seed, self._pass + 1)
        self._iterator = self._fetch()

    def _fetch(self) -> Iterator[Any]:
        self._reseed()
        yield from self._loader

    def _skip_without_loading(self, count: int) -> int:
        """Skips batches if that leaves the same random state as loading them. Returns how many."""
        if count == 0 or not _is_loader_of_rows(self._loader):
            return 0
        loader: Any = self._loader
        sampler = getattr(loader.batch_sampler, "sampler", loader.sampler)
        # A worker's random state depends on every batch that it has loaded.
        if loader.num_workers > 0 or type(sampler).__name__ not in _PLAIN_SAMPLERS:
            return 0
        self._reseed()
        self._iterator = iter(loader)
        indices = getattr(self._iterator, "_sampler_iter", ())
        self._index = sum(1 for _ in itertools.islice(indices, count))
        if self._index == 0:
            self._begin_pass()
        return self._index


def _is_loader_of_rows(loader: Any) -> bool:
    data = sys.modules.get("torch.utils.data")
    return (
        data is not None
        and isinstance(loader, data.DataLoader)
        and not isinstance(loader.dataset, data.IterableDataset)
    )


def _length_of(loader: Any) -> int:
    """0 unless every pass is sure to be as long. A stream's len() may be a guess."""
    if not (isinstance(loader, Sequence) or _is_loader_of_rows(loader)):
        return 0
    try:
        return len(loader)
    except TypeError:  # Its sampler has no length.
        return 0
