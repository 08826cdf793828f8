"""Starts a sweep from a script or a notebook."""

from __future__ import annotations

import contextlib
import itertools
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ._errors import RungError
from ._nesting import refuse_inside_trial
from ._program import command_line, sweep_environment
from ._sweep import Sweep

_LINES_IN_AN_ERROR = 20
_SECONDS_TO_STOP = 5


def run(
    sweep: Mapping[str, Any] | str | os.PathLike[str],
    dir: str | os.PathLike[str] | None = None,
    *,
    cpus: int | None = None,
    set: Mapping[str, Any] | None = None,
) -> Sweep:
    """Runs a sweep to its end, as `rung run` does, and returns its results.

    `sweep` is a sweep file, or its contents as a dict, whose paths and command are then relative
    to the current folder. `dir` defaults to a new folder under runs/. `set` overrides settings by
    their dotted names.
    """
    refuse_inside_trial("rung.run()")
    with _sweep_file(sweep) as (file, name):
        folder = Path(dir).expanduser().absolute() if dir is not None else _unused_folder(name)
        options = [f"--dir={folder}"]
        options += [f"--workdir={Path.cwd()}"] if isinstance(sweep, Mapping) else []
        options += [f"--cpus={cpus}"] if cpus is not None else []
        options += [f"--set={key}={_to_yaml(value)}" for key, value in (set or {}).items()]
        _run_and_relay(command_line("run", file, *options))
    return Sweep(folder)


def _to_yaml(value: Any) -> str:
    def plain(thing: Any) -> Any:
        if isinstance(thing, os.PathLike):
            return os.fspath(thing)
        if isinstance(thing, Mapping):
            return dict(thing)
        if isinstance(thing, range):
            return list(thing)
        if hasattr(thing, "tolist"):
            return thing.tolist()
        raise RungError(
            f"a sweep can hold numbers, strings, lists and dicts, but not {thing!r}. "
            "Put a name in its place, and look that up in the training script."
        )

    try:  # YAML reads JSON.
        return json.dumps(value, default=plain, ensure_ascii=False, allow_nan=False, indent=2)
    except (TypeError, ValueError) as error:
        raise RungError(f"the sweep cannot be written as a file: {error}") from None


@contextlib.contextmanager
def _sweep_file(sweep: Mapping[str, Any] | str | os.PathLike[str]) -> Iterator[tuple[Path, str]]:
    if not isinstance(sweep, Mapping):
        path = Path(sweep).expanduser().absolute()
        text = path.read_text("utf-8-sig", errors="replace") if path.is_file() else ""
        name = re.search(r"^name: +[\"']?(\w[\w.-]*)", text, re.MULTILINE)
        yield path, name[1] if name else path.stem
        return
    settings = {"name": "sweep", **sweep}
    with tempfile.NamedTemporaryFile(prefix="sweep-", suffix=".yaml") as file:
        file.write(f"{_to_yaml(settings)}\n".encode())
        file.flush()
        yield Path(file.name), Path(str(settings["name"])).name


def _unused_folder(name: str) -> Path:
    names = itertools.chain([name], (f"{name}-{number}" for number in itertools.count(2)))
    return next(path for each in names if not (path := Path.cwd() / "runs" / each).exists())


def _run_and_relay(command: list[str]) -> None:
    # Through sys.stderr, since a notebook's cell does not show what a child process prints.
    with subprocess.Popen(
        command,
        env=sweep_environment(),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
    ) as process:
        assert process.stdout is not None
        last_lines: list[str] = []
        try:
            for line in process.stdout:
                print(line, end="", file=sys.stderr, flush=True)
                last_lines = [*last_lines, line][-_LINES_IN_AN_ERROR:]
        except KeyboardInterrupt:
            print(_let_stop(process), end="", file=sys.stderr)
            raise
    if process.returncode != 0:
        raise RungError(f"rung run exited with status {process.returncode}:\n{''.join(last_lines)}")


def _let_stop(process: subprocess.Popen[str]) -> str:
    """Returns the last words of an interrupted sweep, which say how to resume it."""
    try:  # Terminals and notebooks signal the whole group, and a second signal would hurry it.
        return process.communicate(timeout=_SECONDS_TO_STOP)[0]
    except subprocess.TimeoutExpired:
        process.send_signal(signal.SIGINT)
        return process.communicate()[0]
