"""What Ray keeps of a trial and rung does not: whole results, every checkpoint, and errors.

They go in the trial's output/ folder. The catalog says how far the trial got, and whatever is here
of later iterations was never committed.
"""

from __future__ import annotations

import json
import os
import re
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .._notes import as_json
from .schedulers._schedulers import ITERATION

CARRIED = "earlier-checkpoint.tar"
"""Under PBT, a round's checkpoint if the function made none just then: the one before, if any."""


class TrialFolder:
    def __init__(self, sweep: Path, trial: int) -> None:
        self._trial = sweep / "trials" / f"{trial:06}"
        self.path = self._trial / "output"
        self._results = self.path / "result.json"
        self._errors = self.path / "error.txt"

    def results(self, until: int) -> dict[int, dict[str, Any]]:
        lines = self._results.read_bytes().split(b"\n") if self._results.exists() else []
        results = {}
        for line in lines:
            try:
                result = json.loads(line)
            except ValueError:
                continue  # A kill has cut it short.
            if result[ITERATION] <= until:
                results[result[ITERATION]] = result
        return results

    def add_result(self, result: Mapping[str, Any]) -> None:
        """One for an iteration that already has one takes its place."""
        with open(self._results, "a") as file:
            file.write(json.dumps(result, default=as_json, skipkeys=True) + "\n")

    def checkpoint(self, iteration: int) -> Path:
        return self.path / f"checkpoint_{iteration - 1:06}"

    def checkpoints(self, until: int | None = None) -> dict[int, Path]:
        """By iteration, in order."""
        names = (re.fullmatch(r"checkpoint_(\d+)", path.name) for path in self.path.glob("check*"))
        iterations = sorted(int(name[1]) + 1 for name in names if name)
        return {
            each: self.checkpoint(each) for each in iterations if until is None or each <= until
        }

    def latest_committed(self, until: int) -> dict[int, Path]:
        """rung's own latest checkpoint, which unlike our links is sure to outlast a power cut."""
        folders = [
            (int(name[1]), path)
            for path in self._trial.glob("checkpoints/*")
            if (name := re.fullmatch(r"(\d+)-\d+", path.name)) and not (path / CARRIED).exists()
        ]
        return dict(sorted(folder for folder in folders if folder[0] <= until)[-1:])

    def keep(self, iteration: int, files: Path, *, link: bool) -> Path:
        """Links take no room while rung keeps the files too, and stay when it lets them go."""
        target = self.checkpoint(iteration)
        draft = target.with_name(f".{target.name}")
        for stale in (draft, target):
            shutil.rmtree(stale, ignore_errors=True)
        shutil.copytree(files, draft, copy_function=link_or_copy if link else shutil.copy2)
        return draft.rename(target)

    def rewind(self, iteration: int) -> None:
        """For an attempt that goes on from there."""
        self.path.mkdir(parents=True, exist_ok=True)
        for later, path in self.checkpoints().items():
            if later > iteration:
                shutil.rmtree(path)
        if self._results.exists():  # Later lines will outrank the old, but must start a line.
            with open(self._results, "rb+") as file:
                file.truncate(file.read().rfind(b"\n") + 1)

    def add_error(self, traceback: str) -> int:
        """Returns how many there are."""
        earlier = self._errors.read_text("utf-8") if self._errors.exists() else ""
        number = 1 + len(re.findall(r"^Failure \d+:$", earlier, re.MULTILINE))
        text = f"{earlier}Failure {number}:\n{traceback}\n"
        self._errors.write_text(text, "utf-8", errors="replace")
        return number


def link_or_copy(source: str, target: str) -> None:
    try:
        os.link(source, target)
    except OSError:
        shutil.copy2(source, target)
