"""The files that Ray promises in `result.path`: result.json, error.txt and the checkpoints.

They go in the trial's output/ folder, by the number of their report, which counts from 1. That is
also the iteration and the epoch, unless the function reports an iteration or leaves out the metric.
"""

from __future__ import annotations

import json
import os
import re
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from .._base.notes import as_json
from .._runtime.own_loop import GENERATORS_FILE
from ._rules import ITERATION

EARLIER_CHECKPOINT = "earlier-checkpoint.tar"
"""What rung commits for a report without a checkpoint, if the trial may have to resume there."""

NUMBER = "tune_report"
"""The key of a report's number, in a result or an epoch where that differs from its own count."""

NUMBER_FILE = f".{NUMBER}"
"""Holds the report's number in a checkpoint that rung commits under another epoch."""


class TrialFolder:
    def __init__(self, sweep: Path, trial: int) -> None:
        self._trial = sweep / "trials" / f"{trial:06}"
        self.path = self._trial / "output"
        self._results = self.path / "result.json"
        self._errors = self.path / "error.txt"

    def results(self) -> dict[int, dict[str, Any]]:
        return {number: result for number, result, _ in self._lines()}

    def _lines(self) -> Iterator[tuple[int, dict[str, Any], int]]:
        """For each line, the report's number, the result, and the offset of the line's end."""
        end = 0
        for line in self._results.read_bytes().split(b"\n")[:-1] if self._results.exists() else []:
            end += len(line) + 1
            try:
                result = json.loads(line)
            except ValueError:
                continue  # A power cut has damaged it.
            yield result.pop(NUMBER, result[ITERATION]), result, end

    def add_result(self, number: int, result: Mapping[str, Any]) -> None:
        is_iteration = type(result[ITERATION]) is int and result[ITERATION] == number
        line = result if is_iteration else {**result, NUMBER: number}
        with open(self._results, "a") as file:
            file.write(json.dumps(line, default=_plain, skipkeys=True) + "\n")

    def checkpoint(self, number: int) -> Path:
        return self.path / f"checkpoint_{number - 1:06}"

    def checkpoints(self) -> dict[int, Path]:
        """By the number of their report, in order."""
        names = (re.fullmatch(r"checkpoint_(\d+)", path.name) for path in self.path.glob("check*"))
        return {each: self.checkpoint(each) for each in sorted(int(n[1]) + 1 for n in names if n)}

    def latest_committed(self, last_epoch: int) -> dict[int, Path]:
        """rung's own latest checkpoint, which is synced to disk. The links to it are not."""
        folders = [
            (int(name[1]), path)
            for path in self._trial.glob("checkpoints/*")
            if (name := re.fullmatch(r"(\d+)-\d+", path.name))
            and not (path / EARLIER_CHECKPOINT).exists()
        ]
        latest = sorted(folder for folder in folders if folder[0] <= last_epoch)[-1:]
        return {number_of(path, epoch): path for epoch, path in latest}

    def keep(self, number: int, files: Path, *, link: bool) -> Path:
        """Hard links take no room while rung keeps the files too, and outlast their deletion."""
        target = self.checkpoint(number)
        draft = target.with_name(f".{target.name}")
        for stale in (draft, target):
            shutil.rmtree(stale, ignore_errors=True)
        shutil.copytree(files, draft, copy_function=link_or_copy if link else shutil.copy2)
        for ours in [*draft.glob(NUMBER_FILE), *draft.glob(GENERATORS_FILE.format(rank="*"))]:
            ours.unlink()
        return draft.rename(target)

    def rewind(self, number: int) -> None:
        """Deletes the results and the checkpoints that came after that report."""
        self.path.mkdir(parents=True, exist_ok=True)
        for later, path in self.checkpoints().items():
            if later > number:
                shutil.rmtree(path)
        if self._results.exists():
            ends = (end for each, _, end in self._lines() if each <= number)
            os.truncate(self._results, max(ends, default=0))

    def failures(self) -> int:
        return len(re.findall(r"^Failure \d+:$", self._error_text(), re.MULTILINE))

    def add_error(self, traceback: str) -> None:
        text = f"{self._error_text()}Failure {self.failures() + 1}:\n{traceback}\n"
        self._errors.write_text(text, "utf-8", errors="replace")

    def _error_text(self) -> str:
        return self._errors.read_text("utf-8") if self._errors.exists() else ""


def number_of(committed: Path, epoch: int) -> int:
    """The report that rung's checkpoint of that epoch came with."""
    file = committed / NUMBER_FILE
    return int(file.read_text()) if file.exists() else epoch


def _plain(value: Any) -> Any:
    """A NaN in an array or a tensor stays a number, so that the trial is seen to have diverged."""
    is_array = hasattr(value, "tolist") and not isinstance(value, type)
    return value.tolist() if is_array else as_json(value)


def link_or_copy(source: str, target: str) -> None:
    try:
        os.link(source, target)
    except OSError:
        shutil.copy2(source, target)
