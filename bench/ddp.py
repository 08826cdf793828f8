"""One trial of a 784-512-256-10 network on Fashion-MNIST, on two ranks against one."""

from __future__ import annotations

import os
import sys
from statistics import median
from typing import Any

from fashion import shared_split
from measure import PEERS, Row, output_of, repeats
from tuners import WORKLOADS, under_rung

ROWS_PER_RANK = 128


def rung_speed(data: dict[str, Any], ranks: int, steps: int, trials: int = 1) -> float:
    """Samples per second, over the whole of `rung run`."""
    samples = ranks * ROWS_PER_RANK * steps
    settings = {
        "trials": trials,
        "resources.ranks": ranks,
        "trainer.data": {**data, "samples_per_epoch": samples},
        "trainer.batch_size": ranks * ROWS_PER_RANK,
    }
    return trials * samples / under_rung(WORKLOADS / "ddp.yaml", settings)[0].seconds


def pytorch_speed(ranks: int, steps: int) -> float:
    """Samples per second, of the training loop alone."""
    command = [sys.executable, PEERS / "pytorch_ddp.py", ranks, ROWS_PER_RANK, steps]
    variables = {"PYTHONPATH": str(WORKLOADS), "OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}
    return float(output_of(command, env={**os.environ, **variables}))


def run(quick: bool) -> list[Row]:
    # The slower contestants take fewer steps.
    steps, few_steps = (10, 10) if quick else (2_000, 300)
    with shared_split(quick) as data:
        runs = [
            [rung_speed(data, ranks, steps) for ranks in (1, 2)]
            + [rung_speed(data, 1, steps, trials=2)]
            + [pytorch_speed(ranks, few_steps) for ranks in (1, 2)]
            for _ in range(repeats(quick))
        ]
    one, two, apart, pytorch_one, pytorch_two = map(median, zip(*runs))

    def row(peer: str, figure: float, target: float | None = None, note: str = "") -> Row:
        return Row("ddp, 2 ranks", two, "samples/s", peer, figure, target, True, note)

    return [
        row("rung, 1 rank", one, 1.6, "whole process"),
        row("rung, 2 trials of 1 rank", apart, note="the ceiling: both cores, nothing exchanged"),
        row(
            "PyTorch's DDP, 2 ranks",
            pytorch_two,
            note=f"loop only: {pytorch_two / pytorch_one:.2f}x its {pytorch_one:,.0f} on 1 rank",
        ),
    ]
