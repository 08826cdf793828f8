"""An Optuna sampler, with its defaults, on a function of bench/objectives.py. Prints a JSON list.

usage: python -m peers.optuna_objectives regrets tpe|gp NAME TRIALS SEEDS
       python -m peers.optuna_objectives seconds tpe|gp NAME TRIALS SUGGESTIONS
"""

from __future__ import annotations

import json
import sys
import time
from typing import Any

import optuna

from objectives import OBJECTIVES, Objective

SAMPLERS = {"tpe": optuna.samplers.TPESampler, "gp": optuna.samplers.GPSampler}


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


def final_regret(sampler: Any, objective: Objective, trials: int) -> float:
    study = optuna.create_study(sampler=sampler)
    optimise(study, objective, trials)
    return float(study.best_value)


def late_seconds(sampler: Any, objective: Objective, trials: int, suggestions: int) -> list[float]:
    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(seed=0))
    optimise(study, objective, trials)
    study.sampler = sampler
    return optimise(study, objective, suggestions)


def main() -> None:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    figure, sampler, objective = sys.argv[1], SAMPLERS[sys.argv[2]], OBJECTIVES[sys.argv[3]]
    trials, count = int(sys.argv[4]), int(sys.argv[5])
    if figure == "regrets":
        figures = [final_regret(sampler(seed=seed), objective, trials) for seed in range(count)]
    else:
        figures = late_seconds(sampler(seed=0), objective, trials, count)
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
