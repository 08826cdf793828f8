"""How long training waits at each report that saves 805 MB, in a plain loop and in the Trainer."""

from __future__ import annotations

import json
import os
from collections.abc import Sequence
from statistics import median
from typing import Any

from measure import (
    ROOT,
    Row,
    output_of,
    peers_python,
    python_of,
    ray_python,
    scratch_folder,
    wanted,
)
from tuners import WORKLOADS


def stalls(words: Sequence[object], sweep: dict[str, Any] | None = None) -> list[float]:
    """Runs a workload, which takes a folder after these words, alone or as a sweep's command."""
    with scratch_folder() as folder:
        command = [str(word) for word in (*words, folder)]
        if sweep:
            (folder / "sweep.yaml").write_text(json.dumps({"command": command, **sweep}))
            command = ["rung", "run", str(folder / "sweep.yaml"), f"--dir={folder / 'sweep'}"]
        paths = os.pathsep.join([str(WORKLOADS), os.environ.get("PYTHONPATH", "")])
        output_of(command, env={**os.environ, "STALLS": folder / "stalls", "PYTHONPATH": paths})
        seconds: list[float] = json.loads((folder / "stalls").read_text())
    return seconds


def compared(workload: str, ours: list[float], peer: str, theirs: list[float]) -> Row:
    note = f"median of {len(ours)} reports; the first took {ours[0]:.2f} s"
    return Row(workload, median(ours), "s", peer, median(theirs), 5, note=note)


def in_a_loop(width: int, epochs: int) -> list[Row]:
    script, sizes = WORKLOADS / "large_state_runs.py", (width, epochs)
    sweep = {"scheduler": {"type": "none", "max_epochs": epochs}}
    ours = stalls([peers_python(), script, "rung", *sizes], sweep)
    plain = stalls([peers_python(), script, "plain", *sizes])
    rows = [compared("stall at a report", ours, "torch.save", plain)]
    if wanted("ray-default"):
        theirs = median(stalls([*ray_python(), script, "ray", *sizes]))
        rows.append(Row("stall at a report", median(ours), "s", "Ray's report", theirs))
    return rows


def in_the_trainer(width: int, steps: int) -> Row:
    python = python_of(ROOT / "tests" / "huggingface" / "environment.yml")
    script, sizes = WORKLOADS / "large_trainer.py", (width, steps)
    scheduler = {"type": "none", "report_every": 1, "max_steps": steps}
    sweep = {"metric": "train_loss", "mode": "min", "scheduler": scheduler}
    ours = stalls([python, script, "rung", *sizes], sweep)
    plain = stalls([python, script, "plain", *sizes])
    return compared("stall in Hugging Face's Trainer", ours, "its own checkpoints", plain)


def run(quick: bool) -> list[Row]:
    if quick:
        return [*in_a_loop(256, 3), in_the_trainer(96, 3)]
    return [*in_a_loop(2048, 8), in_the_trainer(768, 8)]
