"""Runs the checks' sweeps, and gathers the notes that their trials leave."""

from __future__ import annotations

import contextlib
import io
import json
import os
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Callable

from .._client.run import run
from .._client.sweep import Sweep

_SECONDS_IN_ALL = 520
_SECONDS_FOR_A_SWEEP = 90

Check = Callable[[], str]
"""Raises CheckFailed, or returns what it saw."""


class CheckFailed(Exception):
    pass


def expect(holds: bool, otherwise: str) -> None:
    if not holds:
        raise CheckFailed(otherwise)


@dataclass
class Outcome:
    sweep: Sweep
    notes: list[dict[str, Any]]
    """One for each attempt and rank, in the order that they began."""

    def column(self, name: str) -> list[Any]:
        return [note[name] for note in self.notes]

    def curve(self, metric: str) -> list[float]:
        return [row["metrics"][metric] for row in self.sweep.metrics(0)]

    def attempts(self) -> list[dict[str, Any]]:
        return [attempt for trial in self.sweep.trials() for attempt in trial["attempts"]]

    def most_at_once(self) -> int:
        spans: list[tuple[float, float]]
        spans = [(note["began"], note["ended"]) for note in self.notes if "ended" in note]
        return max(sum(began <= moment < ended for began, ended in spans) for moment, _ in spans)

    def expect_no_failure(self) -> Outcome:
        for trial in self.sweep.trials():
            expect(trial["state"] != "failed", f"a trial failed: {trial.get('error')}")
        return self


class Rig:
    def __init__(self, folder: Path, gpus: list[str], *, on_cpu: bool) -> None:
        self.gpus = gpus
        self.on_cpu = on_cpu
        self._folder = folder
        self._deadline = time.monotonic() + _SECONDS_IN_ALL

    def new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self._folder))

    @contextlib.contextmanager
    def with_gpus(self, count: int = 1) -> Iterator[None]:
        before = os.environ.get("CUDA_VISIBLE_DEVICES")
        os.environ["CUDA_VISIBLE_DEVICES"] = ",".join(self.gpus[:count])
        try:
            yield
        finally:
            del os.environ["CUDA_VISIBLE_DEVICES"]
            if before is not None:
                os.environ["CUDA_VISIBLE_DEVICES"] = before

    def limits(self) -> dict[str, Any]:
        seconds = int(min(self._deadline - time.monotonic(), _SECONDS_FOR_A_SWEEP))
        expect(seconds > 0, "the earlier checks used up the time")
        return {"time": f"{seconds}s", "retries": 0}

    def sweep(self, settings: dict[str, Any], *, cpus: int, gpus: int = 1) -> Outcome:
        """A grid, to whose space it adds `on_cpu` and the folder for the `notes`."""
        notes, limits = self.new_folder(), self.limits()
        space = {**settings["space"], "on_cpu": self.on_cpu, "notes": str(notes)}
        settings = {**settings, "search": "grid", "space": space, "limits": limits}
        with self.with_gpus(gpus), contextlib.redirect_stderr(io.StringIO()):
            sweep = run(settings, self.new_folder(), cpus=cpus)
        finished = sweep.status()["state"] == "finished"
        expect(finished, f"the sweep did not finish in {limits['time']}")
        found = [json.loads(path.read_text()) for path in notes.glob("*.json")]
        return Outcome(sweep, sorted(found, key=lambda note: note["began"]))
