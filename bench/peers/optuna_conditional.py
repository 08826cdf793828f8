"""usage: python -m peers.optuna_conditional plain|grouped NAME TRIALS SEEDS

Optuna's TPE on an objective of bench/conditional_objectives.py. Prints the regrets as JSON.
"""

from __future__ import annotations

import json
import sys
from typing import Any

import optuna

from conditional_objectives import regret_after


def regret(is_grouped: bool, name: str, trials: int, seed: int) -> float:
    options: dict[str, Any] = {"multivariate": True, "group": True} if is_grouped else {}
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed, **options))
    return regret_after(lambda objective: study.optimize(objective, trials), name, seed)


if __name__ == "__main__":
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    kind, name, trials, seeds = sys.argv[1:]
    regrets = [regret(kind == "grouped", name, int(trials), seed) for seed in range(int(seeds))]
    print(json.dumps(regrets))
