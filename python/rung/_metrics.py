"""Metrics on their way from the user's code to JSON, and back."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

from ._errors import RungError


def _number(value: Any, what: str) -> float:
    if not isinstance(value, (str, bytes)):
        try:
            return float(value.item() if hasattr(value, "item") else value)
        except (TypeError, ValueError, RuntimeError):
            pass
    shape = f" of shape {tuple(value.shape)}" if hasattr(value, "shape") else ""
    raise RungError(f"{what} must be a single number, not a {type(value).__name__}{shape}")


def checked_metrics(metrics: Mapping[str, Any]) -> dict[str, float]:
    """Plain floats from numbers, tensors and NumPy scalars."""
    if not isinstance(metrics, Mapping) or not all(isinstance(name, str) for name in metrics):
        raise RungError('trial.report takes metrics by name: trial.report({"val_loss": loss})')
    return {name: _number(value, f"the metric '{name}'") for name, value in metrics.items()}


def checked_samples(samples: Any, metrics: Mapping[str, float]) -> dict[str, int]:
    """A count for each metric, from one for all or a mapping, where those left out count 1."""
    if not isinstance(samples, Mapping):
        return dict.fromkeys(metrics, _count(samples))
    for name in samples.keys() - metrics.keys():
        raise RungError(f"samples names '{name}', which is not among the metrics reported")
    return {name: _count(samples.get(name, 1)) for name in metrics}


def _count(samples: Any) -> int:
    count = _number(samples, "samples")
    if count < 0 or not count.is_integer():
        raise RungError(f"samples must be a whole number from 0, not {count:g}")
    return int(count)


def to_json(value: float) -> float | str:
    return value if math.isfinite(value) else str(value)


def from_json(metrics: Mapping[str, float | str]) -> dict[str, float]:
    return {name: float(value) for name, value in metrics.items()}
