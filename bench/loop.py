"""The Python loop of the fashion sweep with no early stopping, under rung and under Optuna.

Both train exactly the same epochs here. Under ASHA each picks its own, which differ in cost.
"""

from __future__ import annotations

from fashion import per_epoch, shared_split
from measure import Row, repeats
from tuners import WORKLOADS, Plan, python_command, under_peer, under_rung


def run(quick: bool) -> list[Row]:
    trials, epochs = (2, 1) if quick else (16, 3)
    settings = {
        "trials": trials,
        "scheduler": {"type": "none", "max_epochs": epochs},
        "command": python_command("fashion_under_rung.py"),
    }
    ours, theirs = [], []
    with shared_split(quick):
        for seed in range(repeats(quick, "optuna")):
            outcome, configs = under_rung(WORKLOADS / "fashion.yaml", {**settings, "seed": seed})
            ours.append(outcome)
            theirs.append(under_peer("optuna", Plan("fashion_mlp", configs, epochs, halving=False)))
    workload = "fashion, Python loop, per epoch, no stopping"
    return [Row(workload, per_epoch(ours), "s", "Optuna", per_epoch(theirs), 1)] if ours else []
