"""The built-in trainer's steps a second on one GPU, for `gpu.py`: networks of 784-256-10."""

from __future__ import annotations

import json
import math
from pathlib import Path
from typing import Any

import numpy as np

from measure import Row, output_of, scratch_folder, wall_time

BATCH = 128


def built_in(quick: bool) -> list[Row]:
    rows, trials, epochs = (1_280, 2, 3) if quick else (60_000, 64, 30)
    steps = math.ceil(0.9 * rows / BATCH)
    output_of(["rung", "build-trainer"])
    with scratch_folder() as folder:
        draws = np.random.default_rng(0)
        pixels = draws.integers(256, size=(rows, 784), dtype=np.uint8)
        np.save(folder / "x.npy", pixels)
        np.save(folder / "y.npy", pixels[:, :10].argmax(1))

        def alone(name: str, **settings: Any) -> float:
            """From its first report to its last."""
            sweep(folder, name, 1, epochs, settings)
            reports = json.loads(output_of(["rung", "metrics", folder / name, "--json"]))
            return float((epochs - 1) * steps / (reports[-1]["time"] - reports[0]["time"]))

        whole = trials * epochs * steps / sweep(folder, "all", trials, epochs, {})
        one, eager = alone("one"), alone("eager", fast_step=False)
    return [
        Row(f"built-in, {trials} trials", whole, "/s", target=30_000, higher_is_better=True),
        Row("built-in, one trial", one, "/s", target=7_000, higher_is_better=True),
        Row("built-in, one trial", one, "/s", "eager steps", eager, higher_is_better=True),
    ]


def sweep(folder: Path, name: str, trials: int, epochs: int, settings: dict[str, Any]) -> float:
    """Returns the seconds that the whole command takes."""
    file = {
        "trials": trials,
        "space": {"lr": {"loguniform": [1e-4, 1e-2]}},
        "scheduler": {"type": "none", "max_epochs": epochs},
        "trainer": {
            "data": {"train": {"x": "x.npy", "y": "y.npy"}, "validation": 0.1},
            "model": [{"linear": 256}, "relu", {"dropout": 0.1}, {"linear": 10}],
            "loss": "cross_entropy",
            "optimizer": {"type": "adamw", "lr": "$lr"},
            "schedule": "cosine",
            "batch_size": BATCH,
            **settings,
        },
    }
    (folder / "sweep.yaml").write_text(json.dumps(file))
    return wall_time(["rung", "run", folder / "sweep.yaml", f"--dir={folder / name}"])
