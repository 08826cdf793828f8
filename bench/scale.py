"""The scheduler and its catalog at 100,000 trials, fed by simulated workers over real gRPC."""

from __future__ import annotations

import json
import os
import socket
import statistics
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

from measure import Row, output_of, repeats, scratch_folder, wall_time

# These rungs make a little over ten reports a trial.
SWEEP = {
    "command": ["true"],
    "space": {"lr": {"loguniform": [1e-4, 1e-1]}, "hidden": {"choice": [64, 128, 256]}},
    "scheduler": {"min_epochs": 5, "max_epochs": 45},
}


@dataclass(frozen=True)
class Served:
    seconds: float
    seconds_to_first_trial: float
    megabytes: float


def serve(command: list[object], folder: Path) -> Served:
    """Runs a scheduler to its end, with the simulated workers as its only ones."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    words = ["rung", *map(str, command), "--cpus", "0", "--listen", address]
    start = time.monotonic()
    scheduler = subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    try:
        assert scheduler.stderr is not None
        next(line for line in scheduler.stderr if b"--connect" in line)
        first_trial = float(output_of(["bench-workers", address, folder]))
        _, status, usage = os.wait4(scheduler.pid, 0)
        if status != 0:
            raise SystemExit(scheduler.stderr.read().decode())
    finally:
        scheduler.kill()
    return Served(time.monotonic() - start, first_trial - start, usage.ru_maxrss * 1024 / 1e6)


def measure_once(trials: int) -> dict[str, float]:
    with scratch_folder() as home:
        file, folder = home / "sweep.yaml", home / "sweep"
        file.write_text(json.dumps({"trials": trials, **SWEEP}))
        sweep = serve(["run", file, "--dir", folder], folder)
        reports = json.loads(output_of(["rung", "status", folder, "--json"]))["epochs"]
        lookups = {
            name: 1000 * statistics.median(wall_time(["rung", name, folder]) for _ in range(9))
            for name in ("best", "status")
        }
        resumed = serve(["resume", folder, "--trials", trials + 1], folder)
    return {
        "reports": reports,
        "rate": reports / sweep.seconds,
        "megabytes": max(sweep.megabytes, resumed.megabytes),
        "resume": resumed.seconds_to_first_trial,
        **lookups,
    }


def medians(trials: int, quick: bool) -> dict[str, float]:
    runs = [measure_once(trials) for _ in range(repeats(quick))]
    return {name: statistics.median(figures[name] for figures in runs) for name in runs[0]}


def run(quick: bool) -> list[Row]:
    trials = 2_000 if quick else 100_000
    full, tenth = medians(trials, quick), medians(trials // 10, quick)
    size = f"{trials:,} trials, {full['reports']:,.0f} reports"
    return [
        Row("scale: reports", full["rate"], "/s", target=10_000, higher_is_better=True, note=size),
        Row(
            "scale: cost per report, over a tenth's", tenth["rate"] / full["rate"], "x", target=1.5
        ),
        Row("scale: scheduler's peak memory", full["megabytes"], "MB", target=300),
        Row("scale: rung best", full["best"], "ms", target=50),
        Row("scale: rung status", full["status"], "ms", target=50),
        Row("scale: resume, to the first trial", full["resume"], "s", target=5),
    ]
