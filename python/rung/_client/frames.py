"""A sweep's JSON as pandas frames."""

from __future__ import annotations

import time
from collections.abc import Mapping
from typing import Any

from .._base.config import by_dotted_name
from .._base.errors import RungError
from .._base.metrics import from_json

try:
    import pandas
except ImportError:
    raise RungError("a dataframe needs pandas: pip install pandas") from None

Json = Mapping[str, Any]

# Only some kinds of sweep have these.
_ORIGIN = ("configuration", "repeat", "parent")
_STEPS = ("step", "steps", "best_step")


def frame_of_epochs(
    reports: list[dict[str, Any]], trials: list[dict[str, Any]]
) -> pandas.DataFrame:
    by_id = {trial["trial"]: trial for trial in trials}
    rows = []
    for report in reports:
        trial = by_id[report["trial"]]
        own = {"trial": report["trial"], "epoch": report["epoch"], "state": trial["state"]}
        own.update(_present_fields(report, _STEPS), **_present_fields(trial, _ORIGIN))
        config = dict(by_dotted_name(trial["config"], "config."))
        rows.append({**own, **_without_name_clashes(own, report["metrics"]), **config})
    return _frame(rows, ["trial", "epoch", "state"], trials)


def frame_of_trials(trials: list[dict[str, Any]]) -> pandas.DataFrame:
    first = ["trial", "state", "epochs", "best_epoch"]
    last = ["duration", "attempts", "stop_reason", "error"]
    rows = []
    for trial in trials:
        own = {name: trial.get(name) for name in first + last}
        own.update(_present_fields(trial, _STEPS + _ORIGIN))
        own.update(duration=_seconds(trial), attempts=len(trial["attempts"]))
        config = dict(by_dotted_name(trial["config"], "config."))
        notes = {f"notes.{name}": value for name, value in (trial.get("notes") or {}).items()}
        rows.append(
            {**own, **_without_name_clashes(own, from_json(trial["metrics"])), **config, **notes}
        )
    frame = _frame(rows, first + last, trials)

    def place(column: str) -> int:
        """Sorts the columns. If the first trial failed, pandas would put the metrics last."""
        if column in first or column in _STEPS + _ORIGIN:
            return 0
        return 4 if column in last else {"config": 2, "notes": 3}.get(column.split(".")[0], 1)

    return frame[sorted(frame.columns, key=place)]


def _frame(rows: list[dict[str, Any]], own: list[str], trials: list[Any]) -> pandas.DataFrame:
    if not rows:
        return pandas.DataFrame(columns=own)
    frame = pandas.DataFrame(rows)
    # Whole numbers that some rows lack would turn into floats.
    with_gaps = {"best_epoch", "best_step", "parent"} & {*own, *trials[0]} & {*frame}
    return frame.astype(dict.fromkeys(with_gaps, "Int64"))


def _present_fields(entry: Json, names: tuple[str, ...]) -> dict[str, Any]:
    return {name: entry[name] for name in names if name in entry}


def _without_name_clashes(own: Json, metrics: Json) -> dict[str, Any]:
    return {f"metrics.{name}" if name in own else name: value for name, value in metrics.items()}


def _seconds(trial: Json) -> float:
    """The time spent training, without the time for which it was paused."""
    now = time.time() if trial["state"] == "running" else 0
    spans = ((attempt["ended"] or now) - attempt["started"] for attempt in trial["attempts"])
    return float(sum(max(0, span) for span in spans))
