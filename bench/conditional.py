"""Spaces that the trials define, beside Optuna's TPE: the median regret after 100 trials."""

from __future__ import annotations

import json
import statistics
import subprocess
from collections.abc import Callable
from functools import partial
from typing import Any

from conditional_objectives import OBJECTIVES, regret_after
from hartmann import quartiles
from measure import ROOT, Row, output_of, peers_python, wanted

SAMPLERS = {"plain": "Optuna's TPE", "grouped": "Optuna's TPE, multivariate and grouped"}


class Trial:
    """Asks bench-ask-tell for each value."""

    def __init__(self, searcher: subprocess.Popen[str]) -> None:
        self._searcher = searcher

    def suggest_float(self, name: str, low: float, high: float, log: bool = False) -> Any:
        return self.say([name, {"loguniform" if log else "uniform": [low, high]}])

    def suggest_int(self, name: str, low: int, high: int, log: bool = False) -> Any:
        return self.say([name, {"int": [low, high], "log": log}])

    def suggest_categorical(self, name: str, choices: list[Any]) -> Any:
        return self.say([name, {"choice": choices}])

    def say(self, message: Any) -> Any:
        assert self._searcher.stdout
        print(json.dumps(message), file=self._searcher.stdin, flush=True)
        return json.loads(self._searcher.stdout.readline())


def search(objective: Callable[[Any], float], trials: int, seed: int) -> None:
    command = ["bench-ask-tell", "auto", "{}", str(seed)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as it:
        assert it.stdout
        it.stdout.readline()
        trial = Trial(it)
        for _ in range(trials):
            trial.say(objective(trial))


def run(quick: bool) -> list[Row]:
    trials, seeds = (20, 2) if quick else (100, 30)
    rows = []
    for name in [*OBJECTIVES, *(f"noisy {name}" for name in OBJECTIVES)]:
        ours = [
            regret_after(partial(search, trials=trials, seed=seed), name, seed)
            for seed in range(seeds)
        ]
        workload, figure = f"{name}: regret after {trials} trials", statistics.median(ours)
        if not wanted("optuna"):
            rows.append(Row(workload, figure, "", note=f"quartiles {quartiles(ours)}"))
            continue
        for kind, peer in SAMPLERS.items():
            command = [peers_python(), "-m", "peers.optuna_conditional", kind, name, trials, seeds]
            theirs = json.loads(output_of(command, cwd=ROOT / "bench"))
            note = f"medians of {seeds} seeds; quartiles {quartiles(ours)} and {quartiles(theirs)}"
            rows.append(Row(workload, figure, "", peer, statistics.median(theirs), 2, note=note))
    return rows
