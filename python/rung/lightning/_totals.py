"""What an epoch's training metrics have added up so far, which Lightning's checkpoint lacks."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from .._base.pytorch import is_a
from .._checkpoints.snapshot import Snapshot


class EpochTotals:
    """One rank's, of what is logged with on_epoch=True and of the module's TorchMetrics."""

    def __init__(self, trainer: Any) -> None:
        self._module = trainer.lightning_module
        self._results = trainer.fit_loop.epoch_loop._results
        self._earlier: dict[str, tuple[Any, Any]] = {}

    def state_dict(self) -> Any:
        logged = {
            key: (each.value, getattr(each, "cumulated_batch_size", None))
            for key, each in self._results.items()
            if each.is_tensor and each.meta.on_epoch and not each.has_reset
        }
        metrics = {
            name: {key: getattr(metric, key) for key in [*metric._defaults, "_update_count"]}
            for name, metric in self._torchmetrics()
        }
        return Snapshot({"logged": self._earlier | logged, "metrics": metrics}).state

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        self._earlier = dict(saved["logged"])
        for name, metric in self._torchmetrics():
            vars(metric).update(saved["metrics"].get(name, {}))
            metric.to(metric.device)

    def add_earlier(self) -> None:
        """Called after each batch, since Lightning makes a metric only when it is first logged."""
        for key in self._earlier.keys() & self._results.keys():
            metric, (value, samples) = self._results[key], self._earlier.pop(key)
            meta, value = metric.meta, value.to(metric.value.device)
            is_extreme = meta.is_min_reduction or meta.is_max_reduction
            metric.value = (
                meta.reduce_fx(metric.value, value) if is_extreme else metric.value + value
            )
            if samples is not None:
                metric.cumulated_batch_size = metric.cumulated_batch_size + int(samples)

    def forget_earlier(self) -> None:
        self._earlier = {}

    def _torchmetrics(self) -> Iterator[tuple[str, Any]]:
        modules = self._module.named_modules()
        return ((name, each) for name, each in modules if _is_torchmetric(each))


def _is_torchmetric(module: Any) -> bool:
    return is_a(module, "Metric") and hasattr(module, "_defaults")
