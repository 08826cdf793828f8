"""Runs the user's C++ compiler on a recipe."""

from __future__ import annotations

import os
import re
import shlex
import shutil
import signal
import subprocess
import time
from pathlib import Path
from typing import Callable, NoReturn

from . import Missing
from .recipe import SYSTEM_LIBRARIES, Recipe

_OLDEST_GCC = 11
_OLDEST_CLANG = 16
_SECONDS_BETWEEN_LINES = 15
_REMEDY = f"install g++ {_OLDEST_GCC} or later, as with `apt install g++`, or name it in CXX"


class _CompilerError(Missing):
    def __init__(self, message: str, first_line: str) -> None:
        super().__init__(message)
        self.first_line = first_line


class Build:
    def __init__(self, recipe: Recipe, tell: Callable[[str], None]) -> None:
        """Raises Missing unless this host has what it takes."""
        recipe.pytorch.require_modern_strings()
        self._recipe, self._tell = recipe, tell
        self._compiler = _find_compiler()
        self._began = time.monotonic()

    def tell_of_wait(self) -> None:
        self._tell("Waiting for another process, which is building the trainer")

    def run(self, program: Path) -> None:
        recipe, self._began = self._recipe, time.monotonic()
        self._tell(
            f"Building the trainer for PyTorch {recipe.pytorch.version}. This takes about a "
            "minute, once."
        )
        while True:
            try:
                self._build(recipe, program)
                break
            except _CompilerError as error:
                if (next_best := recipe.with_less_of_cuda()) is None:
                    raise
                recipe, loss = next_best
                self._tell(f"Building the trainer without {loss}: {error.first_line}")
        self._require_loadable(program)
        self._tell(f"Built the trainer in {time.monotonic() - self._began:.0f} s")

    def _build(self, recipe: Recipe, program: Path) -> None:
        folder = program.parent
        units = [folder / f"unit{number}.cc" for number in range(len(recipe.units()))]
        for unit, sources in zip(units, recipe.units()):
            unit.write_text("".join(f'#include "{source}"\n' for source in sources))
        options = recipe.compile_options()
        self._run_all([[*options, "-c", unit.name] for unit in units], folder)
        objects = [unit.with_suffix(".o").name for unit in units]
        link = [*objects, *recipe.link_options(), *self._own_library_path(), "-o", program.name]
        self._run_all([link], folder)

    def _own_library_path(self) -> list[str]:
        """A compiler that is newer than the system's has its own libstdc++."""
        asked = [*self._compiler, "-print-file-name=libstdc++.so.6"]
        library = Path(subprocess.run(asked, capture_output=True, text=True).stdout.strip())
        folder = library.resolve().parent
        # The system's own folder would come before a driver that LD_LIBRARY_PATH leads to.
        is_own = library.is_absolute() and folder not in SYSTEM_LIBRARIES
        return ["-Xlinker", f"-rpath={folder}"] if is_own else []

    def _run_all(self, commands: list[list[str]], folder: Path) -> None:
        log = folder.parent / "compiler.log"
        with open(log, "w") as output:
            # Each in a group of its own, since the compiler's driver leaves its children running.
            jobs = [
                subprocess.Popen(
                    [*self._compiler, *command],
                    cwd=folder,
                    env={**os.environ, "TMPDIR": str(folder), "LC_ALL": "C"},
                    stdout=output,
                    stderr=output,
                    start_new_session=True,
                )
                for command in commands
            ]
        try:
            for job in jobs:
                if self._wait_for(job, jobs) != 0:
                    self._fail(log, job.returncode)
        finally:
            for job in jobs:
                if job.poll() is None:
                    os.killpg(job.pid, signal.SIGKILL)
                    job.wait()

    def _wait_for(self, job: subprocess.Popen[bytes], jobs: list[subprocess.Popen[bytes]]) -> int:
        while True:
            try:
                return job.wait(_SECONDS_BETWEEN_LINES)
            except subprocess.TimeoutExpired:
                done = sum(each.poll() is not None for each in jobs)
                seconds = time.monotonic() - self._began
                self._tell(f"Building the trainer: {seconds:.0f} s, {done} of {len(jobs)} parts")

    def _fail(self, log: Path, status: int) -> NoReturn:
        text = log.read_text(errors="replace")
        if status < 0 or "Killed signal" in text:
            raise Missing("the compiler was killed; building the trainer takes 3 GB of memory.")
        first = next((line for line in text.splitlines() if "error" in line), text)[-300:]
        raise _CompilerError(
            f"{self._compiler[0]} could not build the trainer for PyTorch "
            f"{self._recipe.pytorch.version}: {first}. The rest is in {log}.",
            first,
        )

    def _require_loadable(self, program: Path) -> None:
        """So that the cache holds no trainer that cannot start."""
        started = subprocess.run(
            [program, "check"], input="", capture_output=True, text=True, errors="replace"
        )
        if started.returncode != 2:  # As it is for an empty request.
            why = started.stderr.strip().partition("\n")[0]
            raise Missing(f"the trainer that {self._compiler[0]} built does not start: {why}")


def _find_compiler() -> list[str]:
    named = shlex.split(os.environ.get("CXX", ""))
    for words in [named] if named else [["g++"], ["c++"], ["clang++"]]:
        if program := shutil.which(words[0]):
            compiler = [os.path.abspath(program), *words[1:]]
            _require_recent(compiler)
            return compiler
    sought = f"{named[0]}, which CXX names" if named else "a C++ compiler"
    raise Missing(f"the built-in trainer is compiled on first use, and needs {sought}; {_REMEDY}.")


def _require_recent(compiler: list[str]) -> None:
    asked = [*compiler, "-dM", "-E", "-x", "c++", os.devnull]
    macros = subprocess.run(asked, capture_output=True, text=True, errors="replace").stdout
    found = dict(re.findall(r"^#define (__GNUC__|__clang_major__) (\d+)$", macros, re.M))
    is_clang = "__clang_major__" in found
    version = int(found.get("__clang_major__" if is_clang else "__GNUC__", 0))
    if version < (_OLDEST_CLANG if is_clang else _OLDEST_GCC):
        what = f"is version {version}" if version else "cannot compile C++"
        raise Missing(f"the built-in trainer needs C++20, but {compiler[0]} {what}; {_REMEDY}.")
