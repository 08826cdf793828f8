"""usage: five_values.py rung|rung-optuna|optuna|study-alone FOLDER TRIALS SLOTS

Prints the seconds from the call to the best result, for empty trials of five suggestions.
"""

import sys
import time
from typing import Any

tuner, folder, trials, slots = sys.argv[1], sys.argv[2], int(sys.argv[3]), int(sys.argv[4])


def objective(trial: Any) -> float:
    loss = trial.suggest_float("lr", 1e-5, 1, log=True) + trial.suggest_float("dropout", 0, 0.5)
    loss += trial.suggest_int("depth", 1, 4) + trial.suggest_int("width", 4, 512, log=True) / 512
    return float(loss + len(trial.suggest_categorical("optimizer", ["sgd", "adam", "rmsprop"])))


def under_rung() -> float:
    import rung

    called = time.perf_counter()
    assert rung.run(objective, f"{folder}/sweep", trials=trials, cpus=slots).best().config
    return time.perf_counter() - called


def with_a_study() -> float:
    import optuna
    import optuna.storages._rdb.storage  # Or the call would pay for importing SQLAlchemy.

    import rung.optuna

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    done = optuna.create_study(sampler=optuna.samplers.RandomSampler())
    done.optimize(objective, n_trials=trials if tuner == "study-alone" else 0)
    called = time.perf_counter()
    study = optuna.create_study(storage=f"sqlite:///{folder}/study.db")
    if tuner == "optuna":
        study.optimize(objective, n_trials=trials, n_jobs=slots)
    elif tuner == "study-alone":
        study.add_trials(done.trials)
    else:
        rung.optuna.optimize(study, objective, n_trials=trials, dir=f"{folder}/sweep", cpus=slots)
    assert study.best_params
    seconds = time.perf_counter() - called
    assert len(study.trials) == trials
    return seconds


print(under_rung() if tuner == "rung" else with_a_study())
