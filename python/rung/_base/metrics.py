"""Checks the metrics that a trial reports, and converts them to JSON and back."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

from .config import by_dotted_name
from .errors import RungError

MOST_METRICS = 1_000  # The trial protocol's limit.


def _number(value: Any, what: str) -> float:
    if not isinstance(value, (str, bytes)):
        try:
            return float(value.item() if hasattr(value, "item") else value)
        except (TypeError, ValueError, RuntimeError):
            pass
    shape = f" of shape {tuple(value.shape)}" if hasattr(value, "shape") else ""
    raise RungError(f"{what} must be a single number, not a {type(value).__name__}{shape}")


def checked_metrics(metrics: Mapping[str, Any]) -> dict[str, float | None]:
    """Plain floats, from numbers, tensors and NumPy scalars, by dotted name. None stays None."""
    if not isinstance(metrics, Mapping) or not all(isinstance(name, str) for name in metrics):
        raise RungError('trial.report takes metrics by name: trial.report({"val_loss": loss})')
    given = list(by_dotted_name(metrics))
    _refuse_too_many(sum(value is not None for _, value in given))
    values: dict[str, float | None] = {}
    for name, value in given:
        if name in values:
            raise RungError(f"the metric '{name}' is reported twice: dotted, and in a nested dict")
        values[name] = None if value is None else _number(value, f"the metric '{name}'")
    return values


def refuse_unfit(values: Mapping[str, float], own: Mapping[str, Any], metric: str | None) -> None:
    """`values` are those of all ranks together, and `own` what this rank gave."""
    _refuse_too_many(len(values))
    if metric is None or metric in values:
        return
    if metric in own:
        raise RungError(
            f"'{metric}', the sweep's metric, is None. Report a number in every epoch, or "
            "float('nan') if there is none."
        )
    raise RungError(
        f"the report lacks '{metric}', the sweep's metric; it has "
        f"{', '.join(values) or 'nothing'}. Report it, or change the sweep's `metric`."
    )


def _refuse_too_many(count: int) -> None:
    if count > MOST_METRICS:
        raise RungError(
            f"the report has {count:,} metrics, and the most is {MOST_METRICS:,}. Report a "
            "summary, and write the rest to a file with trial.report(..., save=...)."
        )


def checked_samples(samples: Any, metrics: Mapping[str, object]) -> dict[str, int]:
    """A count for each metric, from one for all or a mapping, where those left out count 1."""
    if not isinstance(samples, Mapping):
        return dict.fromkeys(metrics, _count(samples))
    counts = dict.fromkeys(metrics, 1)
    # The count of a whole nested dict comes first, so that a member's own replaces it.
    for name, count in sorted(by_dotted_name(samples), key=lambda pair: len(pair[0])):
        names = [name] if name in metrics else [m for m in metrics if m.startswith(f"{name}.")]
        if not names:
            raise RungError(f"samples names '{name}', which is not among the metrics reported")
        counts.update({each: _count(count) for each in names if metrics[each] is not None})
    return counts


def _count(samples: Any) -> int:
    count = _number(samples, "samples")
    if count < 0 or not count.is_integer():
        raise RungError(f"samples must be a whole number from 0, not {count:g}")
    return int(count)


def to_json(value: float) -> float | str:
    return value if math.isfinite(value) else str(value)


def from_json(metrics: Mapping[str, float | str]) -> dict[str, float]:
    return {name: float(value) for name, value in metrics.items()}
