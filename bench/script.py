"""What starting a trial costs: 100 trials of a script that imports PyTorch and prints a result."""

from __future__ import annotations

import sys
from collections.abc import Callable
from pathlib import Path
from statistics import median

from measure import PEERS, Row, repeats, scratch_folder
from tuners import SLOTS, WORKLOADS, timed, under_rung

TARGET = 10
# This Python, and not the peers', since it is the one that has Hydra.
PLAIN = [sys.executable, str(WORKLOADS / "import_and_print.py")]
HYDRA = [sys.executable, str(WORKLOADS / "import_and_print_hydra.py")]


def xargs(values: list[str], folder: Path) -> list[object]:
    (folder / "values").write_text("\n".join(values))
    return ["xargs", "-a", folder / "values", "-n1", f"-P{SLOTS}", *PLAIN, "--x"]


def multirun(values: list[str], folder: Path) -> list[object]:
    launcher = ["hydra/launcher=processes", f"hydra.launcher.slots={SLOTS}"]
    sweep = [f"hydra.sweep.dir={folder}", f"+x={','.join(values)}"]
    return ["env", f"PYTHONPATH={PEERS}", *HYDRA, "--multirun", *launcher, *sweep]


# For each peer: its name, its command, and the same script's words under rung.
CONTESTS: dict[str, tuple[str, Callable[[list[str], Path], list[object]], list[str]]] = {
    "xargs": (f"xargs -P{SLOTS}", xargs, [*PLAIN, "--x", "$x"]),
    "hydra": ("Hydra's --multirun, a process per job", multirun, [*HYDRA, "+x=$x"]),
}


def run(quick: bool) -> list[Row]:
    trials = 4 if quick else 100
    rows = []
    for peer, (name, command, words) in CONTESTS.items():
        settings = {"trials": trials, "script.run": words}
        runs = [under_rung(WORKLOADS / "script.yaml", settings) for _ in range(repeats(quick))]
        assert all(outcome.epochs == trials for outcome, _ in runs)
        seconds = median(outcome.seconds for outcome, _ in runs)
        values = [repr(config["x"]) for config in runs[0][1]]
        times = []
        for _ in range(repeats(quick, peer)):
            with scratch_folder() as folder:
                times.append(timed(peer, command(values, folder)))
        if times:
            note = f"{trials} trials; the peer's median of {len(times)}"
            rows.append(Row("script", seconds, "s", name, median(times), TARGET, note=note))
        else:
            rows.append(
                Row("script", seconds, "s", note=f"{trials} trials of {Path(words[1]).name}")
            )
    return rows
