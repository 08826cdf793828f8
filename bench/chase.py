"""How soon `auto` reaches the loss that Optuna ends with, in the sweep of fashion.py.

Both run the same Python loop. For each seed Optuna runs its 32 trials, and then rung runs until it
has matched Optuna's best loss, or has trained for as many epochs as Optuna did.
"""

from __future__ import annotations

import json
import math
from statistics import median
from typing import Any

import yaml

from curves import AUTO
from fashion import shared_split
from measure import Row, output_of, repeats
from tuners import WORKLOADS, Outcome, Plan, python_command, under_peer, under_rung

SWEEP = WORKLOADS / "fashion.yaml"


def random_configs(trials: int, seed: int) -> list[dict[str, Any]]:
    space = yaml.safe_load(SWEEP.read_text())["space"]
    for shape in space.values():
        if "loguniform" in shape:  # PyYAML reads 1e-4 as text.
            shape["loguniform"] = [float(end) for end in shape["loguniform"]]
    command = ["bench-ask-tell", "random", json.dumps(space), seed]
    lines = output_of(command, input="0\n" * (trials - 1)).splitlines()
    return [json.loads(line)["config"] for line in lines]


def chase(trials: int, seed: int) -> tuple[Outcome, Outcome]:
    plan = Plan("fashion_mlp", random_configs(trials, seed), epochs=9, halving=True)
    theirs = under_peer("optuna", plan)
    settings = {
        **AUTO,
        "command": python_command("fashion_under_rung.py"),
        "seed": seed,
        "trials": theirs.epochs,
        "limits.total_epochs": theirs.epochs,
        "scheduler.target": theirs.loss,
    }
    return under_rung(SWEEP, settings)[0], theirs


def run(quick: bool) -> list[Row]:
    with shared_split(quick):
        pairs = [chase(3 if quick else 32, seed) for seed in range(repeats(quick, "optuna"))]
    if not pairs:
        return []
    shares = [
        ours.seconds / theirs.seconds if ours.loss <= theirs.loss else math.inf
        for ours, theirs in pairs
    ]
    note = "; ".join(
        f"{ours.loss:.4f} in {ours.seconds:.0f} s and {ours.epochs} epochs, beside "
        f"{theirs.loss:.4f} in {theirs.seconds:.0f} s and {theirs.epochs}"
        for ours, theirs in pairs
    )
    workload = "fashion: share of Optuna's time to reach its loss"
    return [Row(workload, median(shares), "x", target=0.5, note=note)]
