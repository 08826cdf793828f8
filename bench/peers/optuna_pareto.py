"""One of Optuna's samplers for several objectives, on a table that bench/pareto.py prepared.

usage: python optuna_pareto.py TABLE nsga2|tpe EPOCHS SEED...
Prints, for each seed, every trial's best loss and its size.
"""

from __future__ import annotations

import functools
import json
import sys
from typing import Any

import optuna
import pandas as pd

SAMPLERS: dict[str, Any] = {
    # With its usual population of 50, it would not get past the first, random generation.
    "nsga2": functools.partial(optuna.samplers.NSGAIISampler, population_size=6),
    "tpe": optuna.samplers.TPESampler,
}


def results_seen(table: Any, sampler: Any, epochs: int) -> list[list[float]]:
    curves = table.filter(like="val_loss_")
    names = [name for name in table if name not in curves and name != "size"]
    points = table[names].to_numpy()

    def objectives(trial: Any) -> tuple[float, float]:
        point = [trial.suggest_float(name, 0, 1) for name in names]
        row = ((points - point) ** 2).sum(axis=1).argmin()
        return curves.iloc[row].min(), table["size"].iloc[row]

    study = optuna.create_study(directions=["minimize", "minimize"], sampler=sampler)
    study.optimize(objectives, n_trials=epochs // len(curves.columns))
    return [trial.values for trial in study.trials if trial.values]


def main() -> None:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    table, sampler, epochs = pd.read_csv(sys.argv[1]), SAMPLERS[sys.argv[2]], int(sys.argv[3])
    seeds = map(int, sys.argv[4:])
    print(json.dumps([results_seen(table, sampler(seed=seed), epochs) for seed in seeds]))


if __name__ == "__main__":
    main()
