"""The time that TPE takes to suggest a trial after 10,000 others, beside Optuna's."""

from __future__ import annotations

import statistics

from hartmann import optimise, optuna_median
from measure import Row
from objectives import OBJECTIVES

SUGGESTIONS = 11


def run(quick: bool) -> list[Row]:
    trials = 100 if quick else 10_000
    _, seconds = optimise(OBJECTIVES["hartmann"], trials + SUGGESTIONS, seed=0)
    ours = 1000 * statistics.median(seconds[trials:])
    theirs = optuna_median("seconds", "hartmann", trials, SUGGESTIONS)
    workload = f"suggestion after {trials:,} trials"
    return [Row(workload, ours, "ms", "Optuna", theirs and 1000 * theirs, note="6 parameters")]
