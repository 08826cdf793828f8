"""The time that searchers take to suggest a trial, early in a sweep and after 10,000 others."""

from __future__ import annotations

from statistics import mean, median

from hartmann import optimise, optuna_figures
from measure import Row, wanted
from objectives import OBJECTIVES

EARLY = 200
LATE = 128  # Enough to include the suggestions at which auto fits its covariance afresh.
PEER_SUGGESTIONS = 11
TARGET_MS = 20


def run(quick: bool) -> list[Row]:
    trials = 100 if quick else 10_000
    theirs = None
    if wanted("optuna"):
        theirs = 1000 * median(
            optuna_figures("seconds", "tpe", "hartmann", trials, PEER_SUGGESTIONS)
        )
    rows = []
    for search in ("auto", "tpe"):
        _, seconds = optimise(search, OBJECTIVES["hartmann"], trials + LATE, seed=0)
        early, late = 1000 * mean(seconds[:EARLY]), [1000 * each for each in seconds[trials:]]
        workload = f"suggestion after {trials:,} trials, {search}"
        rows += [
            Row(f"suggestion in the first {EARLY} trials, {search}", early, "ms", note="mean"),
            Row(workload, mean(late), "ms", "Optuna's TPE", theirs, note=f"mean of {LATE}"),
            Row(workload, max(late), "ms", target=TARGET_MS, note=f"slowest of {LATE}"),
        ]
    return rows
