"""How busy ASHA keeps 500 simulated slots while new trials remain, when epoch times are uneven."""

from __future__ import annotations

import csv
import json
import random
from pathlib import Path

from measure import Row, output_of, scratch_folder

MAX_EPOCHS = 81
MEDIAN_EPOCH_SECONDS = 30
LAUNCH_SECONDS = 1


def write_curves(path: Path) -> None:
    """Made-up curves that cross one another. One epoch in 20 takes over five times the median."""
    draw = random.Random(0)
    epochs = range(1, MAX_EPOCHS + 1)
    with path.open("w", newline="") as file:
        table = csv.writer(file)
        table.writerow(["epoch_seconds", *(f"val_loss_{epoch}" for epoch in epochs)])
        for _ in range(2000):
            floor, pace = draw.random(), draw.uniform(0.2, 1)
            seconds = MEDIAN_EPOCH_SECONDS * draw.lognormvariate(0, 1)
            table.writerow([seconds, *(floor + (epoch + 1) ** -pace for epoch in epochs)])


def run(quick: bool) -> list[Row]:
    slots, trials = 500, 1000 if quick else 20_000
    with scratch_folder() as folder:
        sweep, curves = folder / "sweep.yaml", folder / "curves.csv"
        sweep.write_text(json.dumps({"trials": trials, "scheduler": {"max_epochs": MAX_EPOCHS}}))
        write_curves(curves)
        options = ["--slots", slots, "--launch-seconds", LAUNCH_SECONDS, "--json"]
        result = json.loads(output_of(["rung", "simulate", sweep, "--curves", curves, *options]))
    note = (
        f"{trials:,} trials, log-normal epochs around {MEDIAN_EPOCH_SECONDS} s, "
        f"{LAUNCH_SECONDS} s idle per launch; {result['busy']:.0%} with the tail"
    )
    busy = 100 * result["busy_until_last_trial"]
    workload = f"{slots} simulated slots: busy while new trials remain"
    return [Row(workload, busy, "%", target=95, higher_is_better=True, note=note)]
