"""A sweep of 32 small networks on Fashion-MNIST, under ASHA. Each repeat has another seed."""

from __future__ import annotations

import contextlib
import gzip
import os
import struct
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from statistics import mean, median
from typing import Any

from curves import RANDOM
from measure import ROOT, Row, repeats, scratch_folder
from tuners import PEER_NAMES, WORKLOADS, Outcome, Plan, python_command, under_peer, under_rung

DATASET = Path(os.environ.get("FASHION_MNIST", "/usr/share/datasets/fashion-mnist"))
EQUAL_LOSS = 0.005  # How far above a peer's mean loss rung's may be, and still count as equal.
WHOLE_SWEEP_TARGETS = {"optuna": 2, "ray-reuse": None, "ray-default": 7}


def write_split(folder: Path, rows: int) -> dict[str, Any]:
    """Writes the IDX files that all contestants read, since losses differ from split to split."""
    if not DATASET.is_dir():
        raise SystemExit(
            f"{DATASET} is missing: install Debian's dataset-fashion-mnist, or name a folder with "
            "its files in FASHION_MNIST"
        )
    edge = rows * 9 // 10
    parts = {"train": range(edge), "validation": range(edge, rows)}
    for name, axes, row_size in [("images", 3, 784), ("labels", 1, 1)]:
        data = gzip.decompress((DATASET / f"train-{name}-idx{axes}-ubyte.gz").read_bytes())
        start = 4 + 4 * axes
        for part, kept in parts.items():
            header = data[:4] + struct.pack(">I", len(kept)) + data[8:start]
            body = data[start + kept.start * row_size : start + kept.stop * row_size]
            (folder / f"{part}-{name}.idx").write_bytes(header + body)
    return {
        part: {"x": str(folder / f"{part}-images.idx"), "y": str(folder / f"{part}-labels.idx")}
        for part in parts
    }


@contextlib.contextmanager
def shared_split(quick: bool) -> Iterator[dict[str, Any]]:
    """Gives the built-in trainer's `data` section. Python trials find the same files themselves."""
    with scratch_folder() as folder:
        os.environ["FASHION_SPLIT"] = str(folder)
        yield write_split(folder, 1_000 if quick else 60_000)


def race(quick: bool, data: dict[str, Any]) -> dict[str, list[Outcome]]:
    """Each contestant's outcomes, by seed."""
    outcomes = defaultdict(list)
    for seed in range(repeats(quick)):
        settings = {"seed": seed, "trials": 3 if quick else 32}
        example = ROOT / "examples" / "fashion" / "mlp.yaml"
        outcome, configs = under_rung(example, {**settings, **RANDOM, "trainer.data": data})
        outcomes["built-in"].append(outcome)
        if seed < repeats(quick, "rung-python"):
            command = {"command": python_command("fashion_under_rung.py")}
            outcome, same = under_rung(WORKLOADS / "fashion.yaml", {**settings, **command})
            assert same == configs, f"the space of {example} has changed"
            outcomes["rung-python"].append(outcome)
        for peer in WHOLE_SWEEP_TARGETS:
            if seed < repeats(quick, peer):
                plan = Plan("fashion_mlp", configs, epochs=9, halving=True)
                outcomes[peer].append(under_peer(peer, plan))
    return dict(outcomes)


def per_epoch(outcomes: list[Outcome]) -> float:
    return median(outcome.seconds / outcome.epochs for outcome in outcomes)


def whole_sweep_row(ours: list[Outcome], peer: str, theirs: list[Outcome]) -> Row:
    both = ours[: len(theirs)], theirs
    seconds = [mean(outcome.seconds for outcome in side) for side in both]
    losses = [mean(outcome.loss for outcome in side) for side in both]
    epochs = [mean(outcome.epochs for outcome in side) for side in both]
    return Row(
        "fashion, built-in trainer, whole sweep",
        seconds[0],
        "s",
        PEER_NAMES[peer],
        seconds[1],
        WHOLE_SWEEP_TARGETS[peer],
        note=f"loss {losses[0]:.3f} beside {losses[1]:.3f}, in {epochs[0]:.0f} epochs beside "
        f"{epochs[1]:.0f}; seeds: {len(theirs)}",
        as_good=losses[0] <= losses[1] + EQUAL_LOSS,
    )


def run(quick: bool) -> list[Row]:
    with shared_split(quick) as data:
        outcomes = race(quick, data)

    rows = []
    optuna = outcomes.get("optuna")
    for name, label, target in [
        ("built-in", "built-in trainer", 1.7),
        ("rung-python", "Python loop", 1),
    ]:
        if name in outcomes:
            workload, ours = f"fashion, {label}, per epoch", outcomes[name]
            if optuna:
                figures = per_epoch(ours[: len(optuna)]), per_epoch(optuna[: len(ours)])
                rows.append(Row(workload, figures[0], "s", "Optuna", figures[1], target))
            else:
                rows.append(Row(workload, per_epoch(ours), "s"))
    for peer in WHOLE_SWEEP_TARGETS:
        if peer in outcomes:
            rows.append(whole_sweep_row(outcomes["built-in"], peer, outcomes[peer]))
    return rows
