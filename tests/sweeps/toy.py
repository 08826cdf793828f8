"""Sweeps of toy_trainer.py, and ways to watch their processes."""

import contextlib
import json
import os
import signal
import sqlite3
import subprocess
import sys
from pathlib import Path

from harness import rung, rung_json, wait_until

TRAINER = Path(__file__).with_name("toy_trainer.py")
RANDOM_X = {"x": {"uniform": [0, 1]}}


def one_each(name, values):
    """Sweep keys that give trial i the i-th value."""
    return {"search": "grid", "space": {name: {"choice": [{"value": value} for value in values]}}}


def epochs(count):
    return {"type": "none", "max_epochs": count}


class Sweep:
    """A sweep file in `home`, and the folder that it runs into."""

    def __init__(self, home, name="sweep", **keys):
        if not keys.keys() & {"trainer", "script"}:
            keys.setdefault("command", [sys.executable, "-S", str(TRAINER)])
        self.file = home / f"{name}.yaml"
        self.file.write_text(json.dumps(keys, indent=1))
        self.dir = home / name

    def run(self, *arguments, cpus=2, **options):
        return rung("run", self.file, "--dir", self.dir, "--cpus", cpus, *arguments, **options)

    def resume(self, *arguments, cpus=2, **options):
        return rung("resume", self.dir, "--cpus", cpus, *arguments, **options)

    @contextlib.contextmanager
    def running(self, cpus=2):
        """Runs or resumes it in the background."""
        words = ["resume", self.dir] if self.dir.exists() else ["run", self.file, "--dir", self.dir]
        with subprocess.Popen(
            ["rung", *words, "--cpus", str(cpus)],
            env={**os.environ, "RUNG_TEST_SWEEP": str(self.dir)},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        ) as scheduler:
            try:
                yield scheduler
            finally:
                scheduler.kill()

    def processes(self):
        """The pids of all that `running` started and is still alive, by role."""
        roles = {}
        for folder in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError, IndexError):
                if f"RUNG_TEST_SWEEP={self.dir}\0".encode() in (folder / "environ").read_bytes():
                    words = (folder / "cmdline").read_text().split("\0")
                    role = {"rung": words[1], "rung-guard": "guard"}.get(
                        Path(words[0]).name, "rank"
                    )
                    role = {"run": "scheduler", "resume": "scheduler"}.get(role, role)
                    roles.setdefault(role, []).append(int(folder.name))
        return roles

    def signal(self, role, number=signal.SIGKILL):
        os.kill(wait_until(lambda: self.processes().get(role))[0], number)

    def wait_for_epochs(self, count):
        wait_until(lambda: self.dir.exists() and len(self.metrics()) >= count)

    def best(self, *arguments):
        return rung_json("best", self.dir, *arguments)

    def trials(self):
        return rung_json("trials", self.dir)

    def metrics(self):
        return rung_json("metrics", self.dir)

    def sql(self, query):
        with contextlib.closing(sqlite3.connect(self.dir / "catalog.db")) as catalog:
            return catalog.execute(query).fetchall()

    def states(self):
        return [trial["state"] for trial in self.trials()]

    def causes(self, trial=0):
        return [attempt["cause"] for attempt in self.trials()[trial]["attempts"]]

    def checkpoints(self):
        return sorted(self.dir.glob("trials/*/checkpoints/*"))

    def outcome(self):
        """All that must not depend on what befell the sweep."""
        rung("verify", self.dir)
        weights = [path.read_bytes() for path in sorted(self.dir.glob("trials/*/best.pt"))]
        assert weights
        return (
            [(trial["state"], trial["epochs"], trial["config"]) for trial in self.trials()],
            [(row["trial"], row["epoch"], row["metrics"]) for row in self.metrics()],
            weights,
        )
