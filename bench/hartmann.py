"""TPE beside Optuna's: the median regret after 100 trials on three standard functions."""

from __future__ import annotations

import json
import statistics
import subprocess

from measure import ROOT, Row, output_of, peers_python, wanted
from objectives import OBJECTIVES, Objective


def optimise(objective: Objective, trials: int, seed: int) -> tuple[float, list[float]]:
    """The final regret of rung's TPE, and the seconds that each trial took to suggest."""
    command = ["bench-ask-tell", json.dumps(objective.space), str(seed)]
    regrets, seconds = [], []
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as tpe:
        assert tpe.stdin and tpe.stdout
        for _ in range(trials):
            suggestion = json.loads(tpe.stdout.readline())
            seconds.append(suggestion["seconds"])
            regrets.append(objective.regret(suggestion["config"]))
            print(regrets[-1], file=tpe.stdin, flush=True)
        tpe.communicate()
    return min(regrets), seconds


def optuna_median(figure: str, name: str, trials: int, count: int) -> float | None:
    if not wanted("optuna"):
        return None
    command = [peers_python(), "-m", "peers.optuna_objectives", figure, name, trials, count]
    return float(statistics.median(json.loads(output_of(command, cwd=ROOT / "bench"))))


def run(quick: bool) -> list[Row]:
    trials, seeds = (20, 2) if quick else (100, 30)
    note = f"median of {seeds} seeds, {trials} trials"
    rows = []
    for name, objective in OBJECTIVES.items():
        ours = statistics.median(optimise(objective, trials, seed)[0] for seed in range(seeds))
        theirs = optuna_median("regrets", name, trials, seeds)
        target = None if theirs is None else 1
        rows.append(Row(f"{name}: regret", ours, "", "Optuna", theirs, target, note=note))
    return [Row(rows[0].workload, rows[0].figure, "", target=0.2, note=note), *rows]
