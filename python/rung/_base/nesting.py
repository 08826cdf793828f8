"""Keeps a trial from starting sweeps or trials, each of which would do the same."""

from __future__ import annotations

import os

from .errors import RungError

_IN_TRIAL = "RUNG_IN_TRIAL"  # In the environment, so that child processes have it too.


def mark_as_trial() -> None:
    os.environ[_IN_TRIAL] = "1"


def refuse_inside_trial(call: str) -> None:
    if "RUNG_TRIAL_FD" in os.environ:
        raise RungError(
            f"{call} was called by a sweep's own command, so sweeps would start one another "
            "without end. Keep rung.run() and rung.main() in separate scripts."
        )
    if _IN_TRIAL in os.environ:
        raise RungError(
            f"{call} was called inside a trial, or by a process that a trial started, so trials "
            f"could start one another without end. If you mean it, first remove {_IN_TRIAL} from "
            "the environment."
        )
