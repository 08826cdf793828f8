"""Combines what each rank has logged in Lightning, whose shares of the data may be uneven."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Callable

from .._integration.data_position import of_every_rank
from ._package import batch_sizes_in

_COMBINERS: dict[str, Callable[[list[float]], float]] = {"sum": sum, "min": min, "max": max}


class RankMetrics:
    """Reduces each metric over the ranks in the reduction that `self.log` did over the batches."""

    def __init__(self, trainer: Any) -> None:
        self._trainer = trainer
        self._reductions: dict[
            str, int | str
        ] = {}  # The samples behind a mean, or one of _COMBINERS.
        self._validated = 0

    def note_validation_batch(self, batch: Any) -> None:
        self._validated += next(filter(None, batch_sizes_in(batch)), 1)

    def note_logged(self) -> None:
        """Called at the end of a validation or an epoch, before Lightning forgets its counts."""
        results = self._trainer._results
        for metric in results.values():
            meta = metric.meta
            if metric.is_tensor and meta.on_epoch and not (metric.has_reset or meta.sync.should):
                names = results._forked_name(metric, on_step=False)
                self._reductions.update(dict.fromkeys(names, self._reduction_of(metric)))
        self._validated = 0

    def combined(self, logged: Mapping[str, Any]) -> dict[str, float]:
        """Every rank must call it, and gets the same."""
        own = {
            name: (float(value), self._reductions.get(name, 1)) for name, value in logged.items()
        }
        self._reductions = {}
        ranks = of_every_rank(own, self._trainer.world_size)
        names = dict.fromkeys(name for each in ranks for name in each)
        return {name: _combine([each[name] for each in ranks if name in each]) for name in names}

    def _reduction_of(self, metric: Any) -> int | str:
        meta = metric.meta
        if not meta.is_mean_reduction:
            return "sum" if meta.is_sum_reduction else "min" if meta.is_min_reduction else "max"
        if meta.fx == "on_validation_epoch_end" and metric.cumulated_batch_size == 1:
            return self._validated  # The module has worked it out from all its batches.
        return int(metric.cumulated_batch_size)


def _combine(shares: list[tuple[float, Any]]) -> float:
    values, reductions = [value for value, _ in shares], [reduction for _, reduction in shares]
    if reductions[0] in _COMBINERS:
        return _COMBINERS[reductions[0]](values)
    if len(set(reductions)) == 1:
        return sum(values) / len(values)
    return float(sum(value * count for value, count in shares if count) / sum(reductions))
