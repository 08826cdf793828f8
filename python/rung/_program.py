"""Calls the `rung` program: the one inside this package, or else one installed apart."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
from typing import Any

from _rung_launcher import BUNDLED_PROGRAM, with_this_python

from ._errors import RungError


def command_line(*arguments: object) -> list[str]:
    return [_find_program(), *map(str, arguments)]


def sweep_environment() -> dict[str, str]:
    """For a command that runs trials, so that their `python` is this one."""
    return with_this_python(dict(os.environ))


def _find_program() -> str:
    if named := os.environ.get("RUNG_PROGRAM"):
        if program := shutil.which(named):
            return program
        raise RungError(f"cannot find the `rung` program: RUNG_PROGRAM is {named}")
    if program := shutil.which(BUNDLED_PROGRAM) or shutil.which("rung"):
        return program
    raise RungError(
        "cannot find the `rung` program, since this package was installed without it. Install the "
        "whole wheel (`pip install .` in a checkout), or put the program's folder on PATH, or its "
        "path in RUNG_PROGRAM."
    )


def look_up(*arguments: object) -> Any:
    """What a look-up command prints with --json."""
    command = command_line(*arguments, "--json")
    done = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace")
    if done.returncode != 0:
        raise RungError(done.stderr.strip() or f"rung exited with status {done.returncode}")
    return json.loads(done.stdout)
