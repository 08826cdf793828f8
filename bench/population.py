"""Population-based training beside the best fixed learning rate, for the same epochs in all.

Each winner is chosen on the validation rows, and scored on Fashion-MNIST's test images.
"""

from __future__ import annotations

import json
import math
from statistics import mean, stdev
from typing import Any

from fashion import DATASET
from measure import Row, output_of, scratch_folder
from tuners import WORKLOADS

POPULATION = 8
# A factor of 1.5 apart, around where the best lies: more than a user would know beforehand.
FIXED_RATES = [0.0075 * 1.5**step for step in range(POPULATION)]


def test_loss(settings: dict[str, Any]) -> float:
    files = {"x": "train-images-idx3-ubyte.gz", "y": "train-labels-idx1-ubyte.gz"}
    data = {"folder": str(DATASET), "train": files, "validation": 0.1}
    overrides = [f"--set={key}={json.dumps(value)}" for key, value in settings.items()]
    overrides.append(f"--set=trainer.data={json.dumps(data)}")
    with scratch_folder() as scratch:
        sweep = scratch / "sweep"
        output_of(["rung", "run", WORKLOADS / "population.yaml", "--dir", sweep, *overrides])
        images, labels = (
            DATASET / f"t10k-{name}-ubyte.gz" for name in ("images-idx3", "labels-idx1")
        )
        scoring = ["--input", images, "--targets", labels, "--out", scratch / "predictions.npy"]
        result = json.loads(output_of(["rung", "predict", sweep, *scoring, "--json"]))
    return float(result["scores"]["members"][0]["loss"])


def run(quick: bool) -> list[Row]:
    epochs, seeds = (2, 2) if quick else (20, 5)
    breeding = {"type": "pbt", "population": POPULATION, "every": 1, "mutate": ["lr"]}
    bred, fixed = [], []
    for seed in range(seeds):
        bred.append(test_loss({"seed": seed, "scheduler": {**breeding, "max_epochs": epochs}}))
        grid = {"search": "grid", "space.lr": {"choice": FIXED_RATES}, "rank_by": "best"}
        scheduler = {"type": "none", "max_epochs": epochs}
        fixed.append(test_loss({"seed": seed, "scheduler": scheduler, **grid}))
    gains = [theirs - ours for ours, theirs in zip(bred, fixed)]
    note = (
        f"{POPULATION * epochs} epochs each; ahead on {sum(gain > 0 for gain in gains)} of {seeds} "
        f"seeds, by {mean(gains):.4f} with an error of {stdev(gains) / math.sqrt(seeds):.4f}"
    )
    return [Row("population: test loss", mean(bred), "", "Fixed rate", mean(fixed), 1, note=note)]
