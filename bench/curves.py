"""ASHA beside Optuna's successive halving: the mean regret on recorded learning curves.

The curves are from TaskSet (Metz et al. 2020, Google Research, CC BY 4.0), by way of
machinelearningnuremberg/DPL (Apache-2.0), and are not part of rung. RUNG_BENCH_CURVES names a
folder of *.csv.gz tables, each with Adam's eight parameters and val_loss_1 to val_loss_50.

A trial draws a point in the unit cube of the parameters' logarithms, and replays the nearest row.
Regret is (best loss seen - the table's best) / (the median row's best - the table's best).
"""

from __future__ import annotations

import json
import math
import os
import statistics
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd

from measure import PEERS, ROOT, Row, output_of, peers_python, scratch_folder, wanted

# For each budget in epochs, how many times rung's regret Optuna's should be.
TARGETS = {250: 4 / 3, 500: 1.0, 1000: 1.0}
EPOCHS = max(TARGETS)

# The losses of one run, by how many epochs had been trained.
Losses = dict[int, float]


class Table:
    """One table of curves, written to `folder` with its parameters scaled to the unit cube."""

    def __init__(self, source: Path, folder: Path) -> None:
        table = pd.read_csv(source)
        curves = table.filter(like="val_loss_")
        self.max_epochs = len(curves.columns)
        self.parameters = [name for name in table if name not in curves]
        for name in self.parameters:
            values = 1 - table[name] if name.startswith("beta") else table[name]
            # Some betas were rounded to 1.
            logs = np.log(values.clip(lower=values[values > 0].min()))
            table[name] = (logs - logs.min()) / (logs.max() - logs.min())
        self.path = folder / "curves.csv"
        table.to_csv(self.path, index=False, na_rep="nan")

        row_bests = curves.min(axis=1).fillna(math.inf)
        self.best, self.median = float(row_bests.min()), float(row_bests.median())

    def regret(self, losses: Losses, budget: int) -> float:
        seen = (loss for epochs, loss in losses.items() if epochs <= budget and math.isfinite(loss))
        return (min(seen) - self.best) / (self.median - self.best)


def rung_run(table: Table, search: str, seed: int) -> Losses:
    sweep = {
        "trials": EPOCHS,
        "seed": seed,
        "search": search,
        "space": {name: {"uniform": [0, 1]} for name in table.parameters},
        "scheduler": {"max_epochs": table.max_epochs},
        "limits": {"total_epochs": EPOCHS},
    }
    file = table.path.with_name("sweep.yaml")
    file.write_text(json.dumps(sweep))
    result = json.loads(output_of(["rung", "simulate", file, "--curves", table.path, "--json"]))
    return {found["epochs"]: found["value"] for found in result["improvements"]}


def optuna_runs(table: Table, seeds: int) -> list[Losses]:
    command = [peers_python(), PEERS / "optuna_curves.py", table.path, EPOCHS, seeds]
    return [dict(enumerate(losses, start=1)) for losses in json.loads(output_of(command))]


def run(quick: bool) -> list[Row]:
    folder = Path(os.environ.get("RUNG_BENCH_CURVES", ROOT.parent / "shared" / "curves"))
    sources = sorted(folder.glob("*.csv.gz"))[: 1 if quick else None]
    if not sources:
        print("bench: curves left out: set RUNG_BENCH_CURVES to its tables", file=sys.stderr)
        return []

    seeds = 2 if quick else 40
    regrets: dict[tuple[str, int], list[float]] = defaultdict(list)
    for source in sources:
        with scratch_folder() as scratch:
            table = Table(source, scratch)
            runs = {
                search: [rung_run(table, search, seed) for seed in range(seeds)]
                for search in ("random", "tpe")
            }
            if wanted("optuna"):
                runs["optuna"] = optuna_runs(table, seeds)
        for contestant, results in runs.items():
            for budget in TARGETS:
                regrets[contestant, budget] += [table.regret(losses, budget) for losses in results]

    means = {key: statistics.mean(values) for key, values in regrets.items()}
    rows = []
    for search in ("random", "tpe"):
        for budget, target in TARGETS.items():
            theirs = means.get(("optuna", budget))
            judged = search == "random" and theirs is not None  # The target is for the defaults.
            error = statistics.stdev(regrets[search, budget]) / math.sqrt(len(sources) * seeds)
            rows.append(
                Row(
                    f"curves: regret after {budget:,} epochs, {search} search",
                    means[search, budget],
                    "",
                    peer="Optuna",
                    peer_figure=theirs,
                    target=target if judged else None,
                    note=f"mean of {len(sources)} tables by {seeds} seeds, error {error:.2g}",
                )
            )
    return rows
