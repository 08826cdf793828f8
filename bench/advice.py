"""How often the advice at a sweep's end is needless, on the recorded curves of curves.py.

A range: one parameter's is cut in half, and the rows beyond the cut are taken out of the table.
Widening it is needless unless the best rows beyond the cut beat the best of those that were left.

Epochs: the sweep trains for a share of those recorded. Training on is needless unless the winner's
own curve gets better in as many epochs again, which is what the advice asks for.

Each sweep has 32 or 100 trials of `auto`, or of random search with ASHA.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

from curves import AUTO, RANDOM, Table, families
from measure import Row, scratch_folder

BEST_ROWS = 5
SHARES_OF_EPOCHS = (0.15, 0.3, 0.5)
SETUPS = [{**search, "trials": trials} for search in (AUTO, RANDOM) for trials in (32, 100)]
NO_LIMIT: dict[str, Any] = {"limits": {}}


class Case(NamedTuple):
    is_said: bool
    is_needed: bool


def range_cases(table: Table) -> Iterator[Case]:
    bests = table.curves.min(axis=1)
    seeds = itertools.count(table.seeds.start)
    for name, end in itertools.product(table.parameters, ("low", "high")):
        inside = table.rows[name] >= 0.5 if end == "low" else table.rows[name] <= 0.5
        if table.rows[name].nunique() < 4:
            continue
        beyond, within = (bests[rows].nsmallest(BEST_ROWS).mean() for rows in (~inside, inside))
        half = {f"space.{name}": {"uniform": [0.5, 1] if end == "low" else [0, 0.5]}}
        with scratch_folder() as folder:
            table.rows[inside].to_csv(folder / "half.csv", index=False)
            for setup in SETUPS:
                settings = {**setup, **half, **NO_LIMIT, "seed": next(seeds)}
                advice = table.simulate(settings, folder / "half.csv")["advice"]
                yield Case(any(each.get("parameter") == name for each in advice), beyond < within)


def curve_of(table: Table, config: dict[str, float]) -> Any:
    distances = sum((table.rows[name] - config[name]) ** 2 for name in table.parameters)
    return table.curves.loc[distances.idxmin()]


def epoch_cases(table: Table) -> Iterator[Case]:
    for share, setup, seed in itertools.product(SHARES_OF_EPOCHS, SETUPS, table.seeds[:3]):
        epochs = int(share * len(table.curves.columns))
        result = table.simulate({**setup, **NO_LIMIT, "scheduler.max_epochs": epochs, "seed": seed})
        curve = curve_of(table, result["best"]["config"])
        yield Case(
            any(each["kind"] == "epochs" for each in result["advice"]),
            curve.iloc[: 2 * epochs].min() < curve.iloc[:epochs].min(),
        )


def row_of(workload: str, cases: list[Case]) -> Row:
    said = [case for case in cases if case.is_said]
    needless = sum(not case.is_needed for case in said)
    needed = sum(case.is_needed for case in cases)
    note = f"{needless} of {len(cases) - needed}; said in {len(said) - needless} of {needed} others"
    return Row(workload, needless / max(len(cases) - needed, 1), "", target=0.1, note=note)


def run(quick: bool) -> list[Row]:
    rows = []
    for family, tables in families(quick).items():
        for kind, cases_of in (("widen a range", range_cases), ("train longer", epoch_cases)):
            cases = [case for table in tables for case in cases_of(table)]
            rows.append(row_of(f"advice, {family}: '{kind}' where it is needless", cases))
    return rows
