"""One of Optuna's samplers with successive halving by 3, on a table of bench/curves.py.

usage: python optuna_curves.py TABLE random|tpe EPOCHS SEED...
Prints, for each seed, the loss of every epoch in the order trained.
"""

from __future__ import annotations

import json
import sys
from typing import Any

import optuna
import pandas as pd

SAMPLERS = {"random": optuna.samplers.RandomSampler, "tpe": optuna.samplers.TPESampler}


def losses_seen(table: Any, sampler: Any, epochs: int) -> list[float]:
    curves = table.filter(like="val_loss_")
    names = [name for name in table if name not in curves]
    points, curves = table[names].to_numpy(), curves.to_numpy()
    cube: dict[str, Any] = dict.fromkeys(names, optuna.distributions.FloatDistribution(0, 1))
    study = optuna.create_study(
        sampler=sampler,
        pruner=optuna.pruners.SuccessiveHalvingPruner(min_resource=1, reduction_factor=3),
    )
    seen: list[float] = []
    while len(seen) < epochs:
        trial = study.ask(cube)
        point = [trial.params[name] for name in names]
        curve = curves[((points - point) ** 2).sum(axis=1).argmin()].tolist()
        for epoch, loss in enumerate(curve, start=1):
            seen.append(loss)
            trial.report(loss, epoch)
            if trial.should_prune():
                study.tell(trial, state=optuna.trial.TrialState.PRUNED)
                break
        else:
            study.tell(trial, curve[-1])
    return seen[:epochs]


def main() -> None:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    table, sampler, epochs = pd.read_csv(sys.argv[1]), SAMPLERS[sys.argv[2]], int(sys.argv[3])
    print(
        json.dumps([losses_seen(table, sampler(seed=int(seed)), epochs) for seed in sys.argv[4:]])
    )


if __name__ == "__main__":
    main()
