"""rung::Ensemble beside PyTorch's loop and vmap: 32 networks of 32-64-64-10, on one thread."""

from __future__ import annotations

import copy
import json
import os
import statistics
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import torch
from torch import nn

from measure import Row, output_of, scratch_folder

MEMBERS = 32
LAYERS = [{"linear": 64}, "relu", {"linear": 64}, "relu", {"linear": 10}]
PREPROCESSING = {
    "version": 1,
    "task": "classes",
    "input_shape": [32],
    "integer_inputs": False,
    "byte_divisor": 1,
    "target_shape": [],
    "classes": 10,
} | {key: [] for key in ("columns", "mean", "std", "target_columns", "class_names")}
# By the number of rows: how many times faster rung must be than each peer.
TARGETS = {1: 10.0, 256: 1.3}

Predictor = Callable[[torch.Tensor], torch.Tensor]


def network() -> nn.Module:
    layers = nn.Linear(32, 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 10)
    return nn.Sequential(*layers).eval()


def export(models: Sequence[nn.Module], folder: Path) -> None:
    members = []
    for trial, model in enumerate(models):
        torch.save(model.state_dict(), folder / f"{trial}.pt")
        members.append({"trial": trial, "model": LAYERS, "weights": f"{trial}.pt"})
    manifest = {"version": 1, "preprocessing": PREPROCESSING, "members": members}
    (folder / "ensemble.json").write_text(json.dumps(manifest))


def peers(models: list[nn.Module]) -> dict[str, Predictor]:
    state = torch.func.stack_module_state(models)
    skeleton = copy.deepcopy(models[0]).to("meta")
    stacked = torch.vmap(lambda own, x: torch.func.functional_call(skeleton, own, x), (0, None))
    return {
        "PyTorch loop": lambda x: torch.stack([model(x) for model in models]).softmax(2).mean(0),
        "PyTorch vmap": lambda x: stacked(state, x).softmax(2).mean(0),
    }


def median_call(predict: Predictor, rows: torch.Tensor, seconds: float) -> float:
    times: list[float] = []
    end = time.perf_counter() + seconds
    while (start := time.perf_counter()) < end:
        predict(rows)
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def run(quick: bool) -> list[Row]:
    seconds = 0.3 if quick else 2.0
    torch.set_num_threads(1)
    torch.manual_seed(0)
    models = [network() for _ in range(MEMBERS)]
    predictors = peers(models)
    one_thread = os.environ | {"OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}
    results = []
    with scratch_folder() as folder, torch.inference_mode():
        export(models, folder)
        for count, target in TARGETS.items():
            rows = torch.randn(count, 32)
            (folder / "rows").write_bytes(rows.numpy().tobytes())
            command = ["bench-ensemble", folder, folder / "rows", seconds]
            ours = json.loads(output_of(command, env=one_thread))
            mean = torch.tensor(ours["mean"]).view(count, -1)
            workload = f"ensemble, {count} row{'s' * (count > 1)}"
            for name, predict in predictors.items():
                torch.testing.assert_close(mean, predict(rows), rtol=0, atol=1e-5)
                theirs = median_call(predict, rows, seconds)
                results.append(
                    Row(workload, ours["seconds"] * 1e6, "µs", name, theirs * 1e6, target)
                )
    return results
