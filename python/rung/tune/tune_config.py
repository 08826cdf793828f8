"""The settings of a Tuner."""

from __future__ import annotations

import dataclasses
import datetime
import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Callable, Literal, TypeVar

from ._missing import STOP, refuse_arguments
from .error import TuneError, unsupported

if TYPE_CHECKING:
    from .schedulers import TrialScheduler
    from .search import Searcher

_Config = TypeVar("_Config", bound=type)


def _refusing_others(config: _Config) -> _Config:
    """Has a dataclass answer an unknown keyword with what to use instead."""
    start: Callable[..., None] = config.__init__  # type: ignore[misc]
    known = {field.name for field in dataclasses.fields(config)}

    def checked_start(self: object, *values: Any, **named: Any) -> None:
        others = {name: named.pop(name) for name in list(named) if name not in known}
        refuse_arguments(config.__name__, others)
        start(self, *values, **named)

    vars(checked_start)["__wrapped__"] = start  # For help() and inspect.signature.
    config.__init__ = checked_start  # type: ignore[misc]
    return config


def require_mode(name: str, mode: object) -> None:
    if mode not in ("min", "max"):
        raise TuneError(f"{name} is {mode!r}; it must be 'min' or 'max'")


@_refusing_others
@dataclass
class TuneConfig:
    mode: str | None = None
    metric: str | None = None
    search_alg: Searcher | str | None = None
    scheduler: TrialScheduler | str | None = None
    num_samples: int = 1
    max_concurrent_trials: int | None = None
    time_budget_s: float | datetime.timedelta | None = None
    reuse_actors: bool | None = None
    """Only an explicit False gives each trial a new process."""
    trial_name_creator: object = None
    """Unused, as is the next: rung numbers its trials."""
    trial_dirname_creator: object = None

    def __post_init__(self) -> None:
        if self.mode is not None:
            require_mode("mode", self.mode)
        if self.num_samples < 1 and self.num_samples != -1:
            raise TuneError(f"num_samples is {self.num_samples}; give 1 or more, or -1 for no end")


@_refusing_others
@dataclass
class FailureConfig:
    max_failures: int = 0
    """How often a trial that raises or crashes goes on from its last checkpoint; -1 for ever."""
    fail_fast: bool | Literal["raise"] = False


@_refusing_others
@dataclass
class CheckpointConfig:
    num_to_keep: int | None = None
    checkpoint_score_attribute: str | None = None
    checkpoint_score_order: str = "max"

    def __post_init__(self) -> None:
        require_mode("checkpoint_score_order", self.checkpoint_score_order)
        if self.num_to_keep is not None and self.num_to_keep < 1:
            raise TuneError(f"num_to_keep is {self.num_to_keep}; give 1 or more, or None for all")


@_refusing_others
@dataclass
class RunConfig:
    name: str | None = None
    storage_path: str | os.PathLike[str] | None = None
    failure_config: FailureConfig | None = None
    checkpoint_config: CheckpointConfig | None = None
    verbose: int | None = None
    stop: Mapping[str, float] | None = None
    progress_reporter: object = None
    log_to_file: object = False
    """Unused: `rung logs` always has a trial's output."""
    local_dir: str | os.PathLike[str] | None = None
    """The older name of storage_path."""

    def __post_init__(self) -> None:
        if not isinstance(self.stop, (Mapping, type(None))):
            raise unsupported(f"a {type(self.stop).__name__} as `stop`", STOP)
