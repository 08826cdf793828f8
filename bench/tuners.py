"""Runs one sweep under rung or a peer, on the same two cores."""

from __future__ import annotations

import json
import math
import os
import sys
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from measure import PEERS, ROOT, output_of, peers_python, ray_python, scratch_folder, wall_time

SLOTS = 2
WORKLOADS = ROOT / "bench" / "workloads"
PEER_NAMES = {
    "optuna": "Optuna, SQLite",
    "optuna-journal": "Optuna, journal file",
    "ray-reuse": "Ray, reuse_actors",
    "ray-default": "Ray, default",
}


@dataclass(frozen=True)
class Outcome:
    seconds: float
    epochs: int
    loss: float


@dataclass(frozen=True)
class Plan:
    """A sweep for a peer. It is given the configurations that rung drew, which takes out luck."""

    workload: str
    configs: list[dict[str, Any]]
    epochs: int
    halving: bool
    slots: int = SLOTS


def on_common_cores(command: list[object]) -> list[object]:
    """The command on the cores that every contestant gets."""
    cores = ",".join(map(str, sorted(os.sched_getaffinity(0))[:SLOTS]))
    return ["taskset", "--cpu-list", cores, *command]


def common_environment() -> dict[str, str]:
    return {
        **os.environ,
        "PYTHONPATH": os.pathsep.join([str(ROOT / "python"), str(WORKLOADS)]),
        "OMP_NUM_THREADS": "1",
        "MKL_NUM_THREADS": "1",
        "PYTHONDONTWRITEBYTECODE": "",  # No contestant should compile its sources at every start.
    }


def timed(name: str, command: list[object]) -> float:
    seconds = wall_time(on_common_cores(command), env=common_environment())
    print(f"bench:   {name} took {seconds:.2f} s", file=sys.stderr)
    return seconds


def _least(losses: list[Any]) -> float:
    return min(filter(math.isfinite, map(float, losses)))


def under_rung(file: Path, settings: Mapping[str, Any]) -> tuple[Outcome, list[dict[str, Any]]]:
    """Also returns the configurations tried."""
    overrides = [f"--set={name}={json.dumps(value)}" for name, value in settings.items()]
    with scratch_folder() as scratch:
        folder = scratch / "sweep"
        seconds = timed("rung", ["rung", "run", file, "--dir", folder, "--cpus", SLOTS, *overrides])
        trials = json.loads(output_of(["rung", "trials", folder, "--json"]))
        reports = json.loads(output_of(["rung", "metrics", folder, "--json"]))
    for trial in trials:
        if trial["state"] == "failed":
            raise SystemExit(f"trial {trial['trial']} of {file} failed: {trial['error']}")
    loss = _least([report["metrics"]["val_loss"] for report in reports])
    return Outcome(seconds, len(reports), loss), [trial["config"] for trial in trials]


def python_command(script: str) -> list[str]:
    """With the peers' Python, so that all contestants run the same PyTorch."""
    return [str(peers_python()), str(WORKLOADS / script)]


def under_peer(peer: str, plan: Plan) -> Outcome:
    with scratch_folder() as folder:
        plan_file = folder / "plan.json"
        plan_file.write_text(json.dumps(asdict(plan)))
        tuner, _, mode = peer.partition("-")
        python = ray_python() if tuner == "ray" else [peers_python()]
        seconds = timed(peer, [*python, PEERS / f"{tuner}_sweep.py", plan_file, mode or "sqlite"])
        outcome = json.loads((folder / "outcome.json").read_text())
    return Outcome(seconds, outcome["epochs"], _least(outcome["losses"]))
