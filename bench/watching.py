"""What watching a script from inside costs it: its own time in training, under rung and alone."""

from __future__ import annotations

import os
import sys

from measure import Row, output_of, repeats, scratch_folder
from tuners import WORKLOADS

# On one CPU, an epoch of so many steps takes about a second.
STEPS_PER_EPOCH = {"mlp": 600, "transformer": 4}
EPOCHS = 4
MOST_TIME_ADDED = 0.02


def compare(workload: str, steps: int, runs: int) -> Row:
    environment = {**os.environ, "OMP_NUM_THREADS": "1"}
    with scratch_folder() as folder:
        script = [sys.executable, WORKLOADS / "watched.py", workload, steps, EPOCHS]
        for run in range(runs):
            output_of([*script, folder / "alone"], cwd=folder, env=environment)
            tune = ["rung", "tune", "--set=scheduler.type=none", f"--dir={run}", "--"]
            output_of([*tune, *script, folder / "ours", "choice(0)"], cwd=folder)
        # Whatever else the host does can only add to a time.
        ours, alone = (min(map(float, (folder / n).read_text().split())) for n in ("ours", "alone"))
    note = f"{1000 * alone / EPOCHS / steps:.1f} ms a step; the least of {runs}"
    target = 1 / (1 + MOST_TIME_ADDED)
    return Row(f"watching, {workload}", ours, "s", "without rung", alone, target, note=note)


def run(quick: bool) -> list[Row]:
    if quick:
        return [compare("mlp", 2, 1)]
    return [compare(name, steps, 3 * repeats(quick)) for name, steps in STEPS_PER_EPOCH.items()]
