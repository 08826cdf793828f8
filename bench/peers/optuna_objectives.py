"""Optuna's TPE, with its defaults, on a function of bench/objectives.py. Prints a JSON list.

usage: python -m peers.optuna_objectives regrets NAME TRIALS SEEDS
       python -m peers.optuna_objectives seconds NAME TRIALS SUGGESTIONS
"""

from __future__ import annotations

import json
import sys
import time
from typing import Any

import optuna

from objectives import OBJECTIVES, Objective


def optimise(study: Any, objective: Objective, trials: int) -> list[float]:
    """Runs trials, and returns the seconds that each took to suggest."""
    distributions = {
        name: optuna.distributions.CategoricalDistribution(shape["choice"])
        if "choice" in shape
        else optuna.distributions.FloatDistribution(*shape["uniform"])
        for name, shape in objective.space.items()
    }
    seconds = []
    for _ in range(trials):
        start = time.perf_counter()
        trial = study.ask(distributions)
        seconds.append(time.perf_counter() - start)
        study.tell(trial, objective.regret(trial.params))
    return seconds


def final_regret(objective: Objective, trials: int, seed: int) -> float:
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed))
    optimise(study, objective, trials)
    return float(study.best_value)


def late_suggestion_seconds(objective: Objective, trials: int, suggestions: int) -> list[float]:
    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(seed=0))
    optimise(study, objective, trials)
    study.sampler = optuna.samplers.TPESampler(seed=0)
    return optimise(study, objective, suggestions)


def main() -> None:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    figure, name, trials, count = sys.argv[1], sys.argv[2], int(sys.argv[3]), int(sys.argv[4])
    if figure == "regrets":
        figures = [final_regret(OBJECTIVES[name], trials, seed) for seed in range(count)]
    else:
        figures = late_suggestion_seconds(OBJECTIVES[name], trials, count)
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
