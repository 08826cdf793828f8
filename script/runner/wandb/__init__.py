"""Stands in for the wandb package in a trial of a W&B sweep file. See docs/guides/migrating.md.

It opens no connection, and never imports the real package. A trial may be forked from a process
that imported this one, so the trial's environment is read on use and not on import.
"""

from __future__ import annotations

import sys
from typing import Any

from . import _submodules
from ._config import Config
from ._errors import Error, NotInRung, UsageError, refused
from ._inert import Artifact, Settings, Table, do_nothing
from ._run import Run
from ._tensorboard import forward_scalars

__all__ = ["Artifact", "Config", "Error", "Run", "Settings", "Table", "UsageError", "init"]
# Loggers check it. rung gives the package's metadata the same.
__version__ = "0.25.0"

run: Run | None = None
_latest: Run | None = None

_OF_THE_RUN = (
    *("config", "summary", "define_metric", "save", "restore", "watch", "unwatch", "alert"),
    *("log_artifact", "use_artifact", "log_model", "use_model", "link_model", "mark_preempting"),
)

_IN_THE_FILE = "rung runs the sweep, so `program` must be a script that trains once"
agent = refused("wandb.agent", _IN_THE_FILE)
sweep = refused("wandb.sweep", _IN_THE_FILE)
controller = refused("wandb.controller", _IN_THE_FILE)
require = setup = teardown = do_nothing


def init(*_positional: Any, **options: Any) -> Run:
    global run, _latest
    reuse = options.get("reinit") in (None, False, "default", "return_previous")
    if run is not None and reuse:
        return run
    if options.get("reinit") != "create_new":
        finish()
    run = _latest = Run(options, on_finish=_forget)
    # As in wandb, this also replaces whatever the script has assigned to wandb.config.
    globals().update(config=run.config, summary=run.summary)
    if options.get("sync_tensorboard") or options.get("tensorboard"):
        forward_scalars(log)
    return run


def log(*arguments: Any, **options: Any) -> None:
    _current().log(*arguments, **options)


def finish(exit_code: int | None = None, quiet: bool | None = None) -> None:
    if run is not None:
        run.finish()


join = finish


def login(*_arguments: Any, **_options: Any) -> bool:
    return True


def termlog(string: str = "", *_arguments: Any, **_options: Any) -> None:
    print(f"wandb: {string}", file=sys.stderr)


termwarn = termerror = termlog


def _forget(finished: Run) -> None:
    global run
    if run is finished:
        run = None


def _current() -> Run:
    global _latest
    if _latest is None:
        _latest = Run({}, on_finish=_forget)
    return run or _latest


def __getattr__(name: str) -> Any:
    if name in _OF_THE_RUN:
        return getattr(_current(), name)
    found = _submodules.member("wandb", name)
    if found is None:
        raise NotInRung(f"wandb.{name}")
    return found


_submodules.install()
