"""Turns what a run logs into the lines that rung reads."""

from __future__ import annotations

import contextlib
import fnmatch
import json
import math
import numbers
import os
import sys
import threading
from collections.abc import Iterator, Mapping
from typing import Any

_STDOUT = 1


def _as_number(value: Any) -> float | None:
    if not isinstance(value, numbers.Real):
        # Tensors and arrays give their one element, and raise errors of many kinds for more.
        try:
            value = value.item() if hasattr(value, "item") else value.numpy().item()
        except Exception:
            return None
    if isinstance(value, numbers.Integral):
        return int(value)
    return float(value) if isinstance(value, numbers.Real) else None


def _numbers_in(data: Mapping[Any, Any], prefix: str = "") -> Iterator[tuple[str, float]]:
    for key, value in data.items():
        if isinstance(value, Mapping):
            yield from _numbers_in(value, f"{prefix}{key}.")
        elif (number := _as_number(value)) is not None:
            yield f"{prefix}{key}", number


def _print_row(kind: str, row: Mapping[str, float]) -> None:
    spelt = {name: value if math.isfinite(value) else str(value) for name, value in row.items()}
    with contextlib.suppress(AttributeError, OSError, ValueError):
        sys.stdout.flush()
    # To the descriptor, as scripts replace sys.stdout with files, prefixes and silence.
    line = f"wandb.{kind} {json.dumps(spelt)}\n".encode()
    while line:
        line = line[os.write(_STDOUT, line) :]


class _Aggregates:
    """NAME.min and the like, which define_metric(summary=...) asks for and sweeps may rank by."""

    def __init__(self) -> None:
        self._wanted: dict[str, list[str]] = {}
        self._seen: dict[str, dict[str, float]] = {}

    def define(self, pattern: str, kinds: str) -> None:
        self._wanted[pattern] = [kind.strip() for kind in kinds.split(",")]

    def after(self, name: str, value: float) -> dict[str, float]:
        kinds = [
            kind
            for pattern, kinds in self._wanted.items()
            if name == pattern or fnmatch.fnmatchcase(name, pattern)
            for kind in kinds
        ]
        if not kinds or math.isnan(value):
            return self._of(name, kinds)
        seen = self._seen.setdefault(name, {"first": value, "min": value, "max": value})
        count = seen.get("count", 0) + 1
        mean = seen.get("mean", 0)
        seen.update(min=min(seen["min"], value), max=max(seen["max"], value), last=value)
        seen.update(count=count, mean=mean + (value - mean) / count)
        return self._of(name, kinds)

    def _of(self, name: str, kinds: list[str]) -> dict[str, float]:
        seen = self._seen.get(name, {})
        return {f"{name}.{kind}": seen[kind] for kind in kinds if kind in seen}


class History:
    """One run's rows. Thread-safe."""

    _lock = threading.RLock()

    def __init__(self, silent: bool) -> None:
        self.step = 0
        self.aggregates = _Aggregates()
        self._silent = silent
        self._held: dict[str, float] = {}
        self._logged: set[str] = set()
        self._summary: dict[str, float] = {}  # Where that is not the last value logged.

    def log(self, data: Mapping[str, Any], step: int | None, commit: bool | None) -> None:
        values = dict(_numbers_in(data))
        with self._lock:
            if step is not None and step > self.step:
                self.flush()
                self.step = int(step)
            self._held.update(values)
            self._logged.update(values)
            # wandb also holds a row that has a step, until the next step. By then the script may
            # have saved other weights, which rung would take to be this row's.
            if commit is None or commit:
                self.flush()
            if commit or (commit is None and step is None):
                self.step += 1

    def summarise(self, data: Mapping[str, Any]) -> None:
        """A summary of a logged value is no new measurement, so it waits for the run's end."""
        values = dict(_numbers_in(data))
        with self._lock:
            if values.keys() & self._held.keys():
                self.flush()
            self._summary.update({key: values[key] for key in values.keys() & self._logged})
            self._report({key: value for key, value in values.items() if key not in self._logged})

    def flush(self) -> None:
        with self._lock:
            held, self._held = self._held, {}
            for name, value in list(held.items()):
                aggregates = self.aggregates.after(name, value)
                held.update(aggregates)
                self._summary.pop(name, None)
                if len(aggregates) == 1:
                    (self._summary[name],) = aggregates.values()
            self._report(held)

    def finish(self) -> None:
        with self._lock:
            self.flush()
            summary, self._summary = self._summary, {}
            if summary and not self._silent:
                _print_row("summary", summary)

    def _report(self, row: dict[str, float]) -> None:
        if row and not self._silent:
            _print_row("log", {**row, "_step": self.step})
