"""usage: empty_function.py rung|optuna FOLDER TRIALS SLOTS

Prints the seconds from the call to the best result, and to the start of the first trial.
"""

import json
import sys
import time
from pathlib import Path
from typing import Any

tuner, folder, trials, slots = sys.argv[1], Path(sys.argv[2]), int(sys.argv[3]), int(sys.argv[4])


def under_rung() -> tuple[float, float]:
    import rung

    def objective(trial: rung.Trial) -> dict[str, float]:
        return {"val_loss": trial.config["x"], "began": time.time()}

    called = time.time()
    space = {"x": rung.uniform(0, 1)}
    sweep = rung.run(objective, folder / "sweep", space=space, trials=trials, cpus=slots)
    sweep.best()
    ended = time.time()
    starts = [report["metrics"]["began"] for report in sweep.metrics()]
    assert len(starts) == trials
    return ended - called, min(starts) - called


def under_optuna() -> tuple[float, float]:
    import optuna
    import optuna.storages._rdb.storage  # Or the call would pay for importing SQLAlchemy.

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    starts = []

    def objective(trial: Any) -> float:
        starts.append(time.time())
        return float(trial.suggest_float("x", 0, 1))

    called = time.time()
    study = optuna.create_study(storage=f"sqlite:///{folder}/study.db")
    study.optimize(objective, n_trials=trials, n_jobs=slots)
    assert study.best_params and len(starts) == trials
    return time.time() - called, min(starts) - called


print(json.dumps(under_rung() if tuner == "rung" else under_optuna()))
