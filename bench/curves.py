"""Searchers with early stopping, beside Optuna's: the mean regret on recorded learning curves.

RUNG_BENCH_CURVES names a folder with a subfolder of *.csv.gz tables for each family. A table has a
column for each parameter, scaled to [0, 1], and then val_loss_1 to val_loss_N. The tables are not
part of rung; README.md beside this file says whose they are.

A trial chooses a point in the unit cube, and replays the nearest row. Regret is (best loss seen -
the table's best) / (the median row's best - the table's best).
"""

from __future__ import annotations

import json
import math
import os
import statistics
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from measure import PEERS, ROOT, Row, output_of, peers_python, scratch_folder, wanted

BUDGETS = (250, 500, 1000)
# The most that auto's regret should be, as a share of that of Optuna's best set-up.
TARGETS = {"lcbench": 0.7, "taskset": 0.7, "baker": 1.0}
SEEDS_PER_TABLE = 20
RUNS_PER_FAMILY = 60  # A family of few tables gets more seeds, to have as many.
MANY_SLOTS = 32

AUTO = {"search": "auto", "scheduler.type": "auto"}
RANDOM = {"search": "random", "scheduler.type": "asha"}
OPTUNA = {"random": "Optuna, random and halving", "tpe": "Optuna, TPE and halving"}

# The losses of one run, by how many epochs had been trained.
Losses = dict[int, float]


class Table:
    def __init__(self, path: Path, seeds: range) -> None:
        self.path, self.seeds = path, seeds
        self.rows = pd.read_csv(path)
        self.curves = self.rows.filter(like="val_loss_")
        self.parameters = [name for name in self.rows if name not in self.curves]
        row_bests = self.curves.min(axis=1).fillna(math.inf)
        self.best, self.median = float(row_bests.min()), float(row_bests.median())

    def regret(self, losses: Losses, budget: int) -> float:
        seen = (loss for epochs, loss in losses.items() if epochs <= budget and math.isfinite(loss))
        return (min(seen) - self.best) / (self.median - self.best)

    def simulate(self, settings: dict[str, Any], curves: Path | None = None, slots: int = 1) -> Any:
        """What `rung simulate` says of a sweep of this table, with the largest budget."""
        sweep = {
            "trials": max(BUDGETS),
            "space": {name: {"uniform": [0, 1]} for name in self.parameters},
            "scheduler": {"max_epochs": len(self.curves.columns)},
            "limits": {"total_epochs": max(BUDGETS)},
        }
        options = [f"--set={name}={json.dumps(value)}" for name, value in settings.items()]
        options += [f"--curves={curves or self.path}", f"--slots={slots}", "--json"]
        with scratch_folder() as folder:
            (folder / "sweep.yaml").write_text(json.dumps(sweep))
            return json.loads(output_of(["rung", "simulate", folder / "sweep.yaml", *options]))


def families(quick: bool) -> dict[str, list[Table]]:
    """The tables of a family share their rows, so each has seeds of its own."""
    root = Path(os.environ.get("RUNG_BENCH_CURVES", ROOT.parent / "shared" / "curves" / "unit"))
    found = {}
    for folder in sorted({path.parent for path in root.glob("*/*.csv.gz")}):
        paths = sorted(folder.glob("*.csv.gz"))[: 1 if quick else None]
        seeds = 2 if quick else max(SEEDS_PER_TABLE, RUNS_PER_FAMILY // len(paths))
        found[folder.name] = [
            Table(path, range(1000 * index, 1000 * index + seeds))
            for index, path in enumerate(paths)
        ]
    if not found:
        print("bench: no curves: set RUNG_BENCH_CURVES to their folder", file=sys.stderr)
    return found


def rung_runs(table: Table, settings: dict[str, Any], slots: int = 1) -> list[Losses]:
    results = (table.simulate({**settings, "seed": seed}, slots=slots) for seed in table.seeds)
    return [{step["epochs"]: step["value"] for step in run["improvements"]} for run in results]


def optuna_runs(table: Table, sampler: str) -> list[Losses]:
    script = PEERS / "optuna_curves.py"
    runs = output_of([peers_python(), script, table.path, sampler, max(BUDGETS), *table.seeds])
    return [dict(enumerate(losses, start=1)) for losses in json.loads(runs)]


class Mean(NamedTuple):
    value: float
    error: float

    @staticmethod
    def of(values: list[float]) -> Mean:
        return Mean(statistics.mean(values), statistics.stdev(values) / math.sqrt(len(values)))

    def __str__(self) -> str:
        return f"{self.value:.3f} ± {self.error:.3f}"


def regrets(tables: list[Table], contestant: Callable[[Table], list[Losses]]) -> dict[int, Mean]:
    runs = [(table, losses) for table in tables for losses in contestant(table)]
    return {
        budget: Mean.of([table.regret(losses, budget) for table, losses in runs])
        for budget in BUDGETS
    }


def one_slot_rows(family: str, tables: list[Table]) -> list[Row]:
    ours = regrets(tables, partial(rung_runs, settings=AUTO))
    others = {
        "rung, random and ASHA": regrets(tables, partial(rung_runs, settings=RANDOM)),
        "rung, TPE and ASHA": regrets(tables, partial(rung_runs, settings={"search": "tpe"})),
    }
    peers = {
        name: regrets(tables, partial(optuna_runs, sampler=sampler))
        for sampler, name in OPTUNA.items()
        if wanted("optuna")
    }
    rows = []
    for budget in BUDGETS:
        workload = f"curves, {family}: regret after {budget:,} epochs"
        beside = "; ".join(f"{name}: {means[budget]}" for name, means in (others | peers).items())
        note = f"error {ours[budget].error:.3f}; {beside}"
        if peers:
            theirs, peer = min((means[budget].value, name) for name, means in peers.items())
            target = 1 / TARGETS[family] if family in TARGETS else None
            rows.append(Row(workload, ours[budget].value, "", peer, theirs, target, note=note))
        else:
            rows.append(Row(workload, ours[budget].value, "", note=note))
    return rows


def many_slots_row(family: str, tables: list[Table]) -> Row:
    budget = max(BUDGETS)
    ours, theirs = (
        regrets(tables, partial(rung_runs, settings=settings, slots=MANY_SLOTS))[budget]
        for settings in (AUTO, RANDOM)
    )
    workload = f"curves, {family}: regret after {budget:,} epochs on {MANY_SLOTS} slots"
    note = f"errors {ours.error:.3f} and {theirs.error:.3f}"
    return Row(workload, ours.value, "", "rung, random and ASHA", theirs.value, 1, note=note)


def run(quick: bool) -> list[Row]:
    rows = []
    for family, tables in families(quick).items():
        rows += [*one_slot_rows(family, tables), many_slots_row(family, tables)]
    return rows
