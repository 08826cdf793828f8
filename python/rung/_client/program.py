"""Calls the `rung` program: the one inside this package, or else one installed apart."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
from collections.abc import Mapping
from typing import Any

from _rung_launcher import BUNDLED_PROGRAM

from .._base.errors import RungError


def command_line(*arguments: object, **options: object) -> list[str]:
    return [_find_program(), *map(str, arguments), *_as_words(options)]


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


def _as_words(values: Mapping[str, object]) -> list[str]:
    """Command-line options. None and False are left out.

    A list repeats the option for each item, and a mapping for each NAME=VALUE, as --set takes them.
    """
    words = []
    for name, value in values.items():
        option = f"--{name.replace('_', '-')}"
        if isinstance(value, Mapping):
            value = assignments(value)
        for each in value if isinstance(value, (list, tuple)) else [value]:
            if each is not None and each is not False:
                words.append(option if each is True else f"{option}={each}")
    return words


def assignments(values: Mapping[str, object]) -> list[str]:
    return [f"{name}={to_yaml(value, indent=None)}" for name, value in values.items()]


def output_of(*arguments: object, allows_failure: bool = False, **options: Any) -> str:
    """What a command prints. With `allows_failure`, it may print something and exit with 1."""
    command = command_line(*arguments, **options)
    done = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace")
    if done.returncode != 0 and not (allows_failure and done.returncode == 1 and done.stdout):
        raise RungError(done.stderr.strip() or f"rung exited with status {done.returncode}")
    return done.stdout


def look_up(*arguments: object, **options: Any) -> Any:
    """What a look-up command prints with --json."""
    return json.loads(output_of(*arguments, "--json", **options))


def to_yaml(value: Any, indent: int | None = 2) -> str:
    try:  # YAML reads JSON.
        return json.dumps(value, default=_plain, ensure_ascii=False, allow_nan=False, indent=indent)
    except (TypeError, ValueError) as error:
        raise RungError(f"the sweep cannot be written as a file: {error}") from None


def _plain(thing: Any) -> Any:
    if isinstance(thing, os.PathLike):
        return os.fspath(thing)
    if isinstance(thing, Mapping):
        return dict(thing)
    if isinstance(thing, range):
        return list(thing)
    if hasattr(thing, "tolist"):
        return thing.tolist()
    raise RungError(
        f"a sweep can hold numbers, strings, lists and dicts, but not {thing!r}. Put a name in its "
        "place, and look that up in the training script. Only the space of rung.run(function) "
        "may hold other objects."
    )
