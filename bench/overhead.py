"""What a tuner itself costs: 200 Python trials of 10 empty epochs, each saving 1 KiB."""

from __future__ import annotations

import functools
import os
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import median

from measure import Row, repeats, scratch_folder
from tuners import PEER_NAMES, SLOTS, WORKLOADS, Plan, python_command, under_peer, under_rung

EPOCHS = 10
TARGETS = {"optuna": 5, "optuna-journal": 5, "ray-reuse": 15, "ray-default": None}
RAY_DEFAULT_TRIALS = 40  # It starts a process for each, and all 200 would take minutes.


def save_durably(trial: Path) -> None:
    """What one trial's checkpoints ask of the disk, with no tuner and no catalog."""

    def sync(path: Path) -> None:
        descriptor = os.open(path, os.O_RDONLY)
        os.fsync(descriptor)
        os.close(descriptor)

    for epoch in range(EPOCHS):
        staging = trial / "staging"
        staging.mkdir(parents=True)
        (staging / "checkpoint").write_bytes(bytes(1024))
        sync(staging / "checkpoint")
        sync(staging)
        staging.rename(trial / str(epoch))
        sync(trial)
        if epoch > 1:  # The first stays, as the best.
            (trial / str(epoch - 1) / "checkpoint").unlink()
            (trial / str(epoch - 1)).rmdir()


def floor(trials: int) -> float:
    with scratch_folder() as folder, ProcessPoolExecutor(SLOTS) as slots:
        start = time.perf_counter()
        list(slots.map(save_durably, [folder / str(trial) for trial in range(trials)]))
        return time.perf_counter() - start


def run(quick: bool) -> list[Row]:
    @functools.cache
    def rung_and_plan(trials: int) -> tuple[float, Plan]:
        settings = {"trials": trials, "command": python_command("idle_under_rung.py")}
        runs = [under_rung(WORKLOADS / "overhead.yaml", settings) for _ in range(repeats(quick))]
        assert all(outcome.epochs == trials * EPOCHS for outcome, _ in runs)
        plan = Plan("idle", runs[0][1], EPOCHS, halving=False)
        return median(outcome.seconds for outcome, _ in runs), plan

    everything = 4 if quick else 200
    rows = []
    for peer, target in TARGETS.items():
        trials = min(everything, RAY_DEFAULT_TRIALS) if peer == "ray-default" else everything
        if count := repeats(quick, peer):
            seconds, plan = rung_and_plan(trials)
            outcomes = [under_peer(peer, plan) for _ in range(count)]
            assert all(outcome.epochs == trials * EPOCHS for outcome in outcomes)
            theirs = median(outcome.seconds for outcome in outcomes)
            note = f"{trials} trials; the peer's median of {count}"
            rows.append(Row("overhead", seconds, "s", PEER_NAMES[peer], theirs, target, note=note))
    seconds = rung_and_plan(everything)[0]
    least = median(floor(everything) for _ in range(repeats(quick)))
    return [*rows, Row("overhead", seconds, "s", "the checkpoints' disk work alone", least)]
