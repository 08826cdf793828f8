"""The settings of a Tuner that a sweep file has no key for. They are in the function's manifest."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .._base.config import by_dotted_name
from .._base.migrations import upgrade_tune
from .._function import layout
from .._function.loading import StoredFunction
from .error import TuneError

ITERATION = "training_iteration"
RETURNED_NUMBER = "_metric"
"""Ray's name for a result that is a bare number."""


@dataclass(frozen=True)
class Rules:
    name: str
    """The name that was asked for. The folder has another if that one was taken."""
    metric: str | None
    mode: str | None
    required: list[str]
    """The metrics that rung ranks by."""
    is_strict: bool
    """Whether a report that lacks one is an error."""
    stop: dict[str, float]
    is_open_ended: bool
    fail_fast: bool | str
    num_to_keep: int | None
    keep_by: str | None
    keep_order: str
    rounds: list[int] | None
    """Under PBT, the first iteration at which trials pause, and the gap between the others."""
    quiet: bool
    judges: bool
    """Whether there is a scheduler. If so, even an iteration that is skipped needs an epoch."""

    @staticmethod
    def of(sweep: Path) -> Rules:
        is_function = (sweep / layout.FOLDER).is_dir()
        details = StoredFunction(sweep).manifest["details"] if is_function else {}
        if "tune" not in details:
            raise TuneError(f"{sweep} was not made by rung.tune; open it with rung.Sweep")
        return Rules(**upgrade_tune(details["tune"]))

    def is_round(self, iteration: int) -> bool:
        if self.rounds is None:
            return False
        first, every = self.rounds
        return iteration >= first and (iteration - first) % every == 0

    def is_done(self, result: Mapping[str, Any]) -> bool:
        """For a flat result."""
        return bool(result.get("done")) or any(
            result[name] >= limit for name, limit in self.stop.items() if name in result
        )


def flat(values: Mapping[Any, Any], prefix: str = "") -> dict[str, Any]:
    """With Ray's names for what is nested, such as `eval/loss`."""
    return dict(by_dotted_name(values, prefix, separator="/"))
