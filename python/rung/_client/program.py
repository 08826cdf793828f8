"""Calls the `rung` program: the one inside this package, or else one installed apart."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
from typing import Any

from _rung_launcher import BUNDLED_PROGRAM, with_this_python

from .._base.errors import RungError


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


def options(**values: object) -> list[str]:
    """Command-line options. None and False are left out, and each item of a list is one."""
    words = []
    for name, value in values.items():
        option = f"--{name.replace('_', '-')}"
        for each in value if isinstance(value, (list, tuple)) else [value]:
            if each is not None and each is not False:
                words.append(option if each is True else f"{option}={each}")
    return words


def output_of(*arguments: object, content_with: tuple[int, ...] = ()) -> str:
    """What a command prints, if it succeeds or prints something and exits `content_with` these."""
    command = command_line(*arguments)
    done = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace")
    if done.returncode != 0 and not (done.returncode in content_with and done.stdout):
        raise RungError(done.stderr.strip() or f"rung exited with status {done.returncode}")
    return done.stdout


def look_up(*arguments: object) -> Any:
    """What a look-up command prints with --json."""
    return json.loads(output_of(*arguments, "--json"))
