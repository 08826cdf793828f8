"""Searchers beside Optuna's: the median regret after 100 trials on three standard functions."""

from __future__ import annotations

import json
import os
import statistics
import subprocess

from measure import ROOT, Row, output_of, peers_python, wanted
from objectives import OBJECTIVES, Objective


def optimise(
    search: str, objective: Objective, trials: int, seed: int
) -> tuple[float, list[float]]:
    """The final regret of one of rung's searchers, and the seconds that each suggestion took."""
    command = ["bench-ask-tell", search, json.dumps(objective.space), str(seed)]
    regrets, seconds = [], []
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as it:
        assert it.stdin and it.stdout
        for _ in range(trials):
            suggestion = json.loads(it.stdout.readline())
            seconds.append(suggestion["seconds"])
            regrets.append(objective.regret(suggestion["config"]))
            print(regrets[-1], file=it.stdin, flush=True)
        it.communicate()
    return min(regrets), seconds


def optuna_figures(figure: str, sampler: str, name: str, trials: int, count: int) -> list[float]:
    command = [
        peers_python(),
        "-m",
        "peers.optuna_objectives",
        figure,
        sampler,
        name,
        trials,
        count,
    ]
    one_thread = {**os.environ, "OMP_NUM_THREADS": "1"}
    return list(json.loads(output_of(command, cwd=ROOT / "bench", env=one_thread)))


def quartiles(regrets: list[float]) -> str:
    low, _, high = statistics.quantiles(regrets)
    return f"{low:.2g} to {high:.2g}"


def run(quick: bool) -> list[Row]:
    trials, seeds = (20, 2) if quick else (100, 20)
    rows = []
    for name, objective in OBJECTIVES.items():
        regrets = {
            label: [optimise(search, objective, trials, seed)[0] for seed in range(seeds)]
            for search, label in [("auto", "auto"), ("tpe", "rung's TPE")]
        }
        if wanted("optuna"):
            for sampler, label in [("gp", "Optuna's GPSampler"), ("tpe", "Optuna's TPE")]:
                regrets[label] = optuna_figures("regrets", sampler, name, trials, seeds)
        ours = regrets.pop("auto")
        workload, figure = f"{name}: regret after {trials} trials", statistics.median(ours)
        for peer, theirs in regrets.items():
            note = f"medians of {seeds} seeds; quartiles {quartiles(ours)} and {quartiles(theirs)}"
            rows.append(Row(workload, figure, "", peer, statistics.median(theirs), 1, note=note))
    return rows
