"""Two objectives, beside Optuna: the hypervolume found for equal epochs, on the `lcbench` curves.

The objectives are the loss and a size, which is the mean of a row's `layers` and `units`. The
hypervolume is the area that a front dominates, up to the median row's best loss and a size of 1,
as a share of that of the whole table. Optuna cannot stop trials early under two objectives.
"""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from curves import AUTO, BUDGETS, RANDOM, Mean, Table, families
from measure import PEERS, Row, output_of, peers_python, scratch_folder, wanted

EPOCHS = max(BUDGETS)
SEEDS_PER_TABLE = 10
RUNG = {"auto": AUTO, "rung, TPE and ASHA": {"search": "tpe"}, "rung, random and ASHA": RANDOM}
OPTUNA = {"Optuna, NSGA-II": "nsga2", "Optuna, TPE": "tpe"}

# Losses, each with its size.
Results = Iterable[tuple[float, float]]


def hypervolume(results: Results, worst_loss: float) -> float:
    area, ceiling = 0.0, worst_loss
    for loss, size in sorted(results, key=lambda result: result[1]):
        if loss < ceiling:
            area += (ceiling - loss) * (1 - size)
            ceiling = loss
    return area


def fronts(table: Table, sized: Path) -> dict[str, list[Results]]:
    """What each contestant found, by seed."""
    seeds = table.seeds[:SEEDS_PER_TABLE]
    objectives = {"objectives": {"val_loss": "min", "size": "min"}}
    found: dict[str, list[Results]] = defaultdict(list)
    for name, settings in RUNG.items():
        for seed in seeds:
            front = table.simulate({**settings, **objectives, "seed": seed}, sized)["front"]
            found[name].append([(it["metrics"]["val_loss"], it["metrics"]["size"]) for it in front])
    if wanted("optuna"):
        for name, sampler in OPTUNA.items():
            command = [peers_python(), PEERS / "optuna_pareto.py", sized, sampler, EPOCHS, *seeds]
            found[name] = json.loads(output_of(command))
    return found


def run(quick: bool) -> list[Row]:
    shares: dict[str, list[float]] = defaultdict(list)
    for table in families(quick).get("lcbench", []):
        sizes = (table.rows["layers"] + table.rows["units"]) / 2
        whole = hypervolume(zip(table.curves.min(axis=1), sizes), table.median)
        with scratch_folder() as folder:
            table.rows.assign(size=sizes).to_csv(folder / "sized.csv", index=False, na_rep="nan")
            for name, runs in fronts(table, folder / "sized.csv").items():
                shares[name] += [hypervolume(results, table.median) / whole for results in runs]
    if not shares:
        return []
    ours = Mean.of(shares.pop("auto"))
    workload = f"pareto: share of the hypervolume after {EPOCHS:,} epochs"
    rows = []
    for name, values in shares.items():
        theirs = Mean.of(values)
        note = f"errors {ours.error:.3f} and {theirs.error:.3f}"
        rows.append(Row(workload, ours.value, "", name, theirs.value, 1, True, note))
    return rows
