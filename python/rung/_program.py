"""Calls the `rung` program, which this package does not include."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
from typing import Any

from ._errors import RungError


def command_line(*arguments: object) -> list[str]:
    program = shutil.which(os.environ.get("RUNG_PROGRAM", "rung"))
    if program is None:
        raise RungError(
            "cannot find the `rung` program, which is installed apart from this package. Put its "
            "folder on PATH, or its path in RUNG_PROGRAM."
        )
    return [program, *map(str, arguments)]


def look_up(*arguments: object) -> Any:
    """What a look-up command prints with --json."""
    command = command_line(*arguments, "--json")
    done = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace")
    if done.returncode != 0:
        raise RungError(done.stderr.strip() or f"rung exited with status {done.returncode}")
    return json.loads(done.stdout)
