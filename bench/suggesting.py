"""200 empty trials that ask for five values each, beside Optuna on SQLite."""

from __future__ import annotations

from statistics import median

from measure import Row, output_of, peers_python, repeats, scratch_folder
from tuners import PEER_NAMES, SLOTS, WORKLOADS, common_environment, on_common_cores

INTERFACES = {"rung": "rung.run", "rung-optuna": "rung.optuna.optimize, into a study on SQLite"}


def seconds(tuner: str, trials: int, slots: int) -> float:
    with scratch_folder() as folder:
        command = [peers_python(), WORKLOADS / "five_values.py", tuner, folder, trials, slots]
        return float(output_of(on_common_cores(command), env=common_environment()))


def run(quick: bool) -> list[Row]:
    trials = 4 if quick else 200

    def typical(tuner: str, slots: int) -> float:
        return median(seconds(tuner, trials, slots) for _ in range(repeats(quick, tuner)))

    seconds("rung-optuna", 1, 1)  # Compiles the package's sources, as installing it would.
    ours = {f"suggesting: {label}": typical(tuner, SLOTS) for tuner, label in INTERFACES.items()}
    if not repeats(quick, "optuna"):
        return [Row(name, figure, "s") for name, figure in ours.items()]
    theirs, threads = min((typical("optuna", slots), slots) for slots in (1, SLOTS))
    note = f"{trials} trials; the peer at its quickest, with n_jobs={threads}"
    peer = PEER_NAMES["optuna"]
    rows = [Row(name, figure, "s", peer, theirs, 3, note=note) for name, figure in ours.items()]
    floor = typical("study-alone", 1)
    return [*rows, Row(rows[-1].workload, rows[-1].figure, "s", "study.add_trials alone", floor)]
