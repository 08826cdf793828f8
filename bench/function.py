"""200 trials of an empty Python function, from the call to the result, beside Optuna on SQLite."""

from __future__ import annotations

import json
from statistics import median

from measure import Row, output_of, peers_python, repeats, scratch_folder
from tuners import PEER_NAMES, SLOTS, WORKLOADS, common_environment, on_common_cores

# Optuna's threads contend for the interpreter and the database, so it may be quicker with one.
CONTESTANTS = [("rung", SLOTS), ("optuna", 1), ("optuna", SLOTS)]


def seconds(tuner: str, trials: int, slots: int) -> list[float]:
    """To the result, and to the first trial."""
    with scratch_folder() as folder:
        command = [peers_python(), WORKLOADS / "empty_function.py", tuner, folder, trials, slots]
        return list(json.loads(output_of(on_common_cores(command), env=common_environment())))


def run(quick: bool) -> list[Row]:
    trials = 4 if quick else 200
    runs: dict[tuple[str, int], list[list[float]]] = {}
    seconds("rung", 1, 1)  # Compiles the package's sources, as installing it would.
    for turn in range(repeats(quick)):
        for tuner, slots in CONTESTANTS:
            if turn < repeats(quick, tuner):
                runs.setdefault((tuner, slots), []).append(seconds(tuner, trials, slots))
    medians = {contestant: list(map(median, zip(*each))) for contestant, each in runs.items()}
    whole, first = medians.pop(("rung", SLOTS))
    rows = [Row("function: first trial", first, "s", target=0.3)]
    if not medians:
        return [Row("function", whole, "s"), *rows]
    theirs, threads = min((figures[0], slots) for (_, slots), figures in medians.items())
    note = f"{trials} trials; the peer at its quickest, with n_jobs={threads}"
    return [Row("function", whole, "s", PEER_NAMES["optuna"], theirs, 3, note=note), *rows]
