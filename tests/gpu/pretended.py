"""Sweeps of gpu_script.py on pretended GPUs."""

import json
import sys
from pathlib import Path

from rung.check_gpus._pretended import PretendedHost
from sweeps.toy import Sweep, epochs

SCRIPT = Path(__file__).with_name("gpu_script.py")


def pretend(tmp_path, monkeypatch, cards=1, mps=True, **settings):
    host = PretendedHost.create(tmp_path / "host", cards, **settings)
    for name, value in host.environment().items():
        monkeypatch.setenv(name, value)
    for name in ("CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER", "SLURM_JOB_ID"):
        monkeypatch.delenv(name, raising=False)
    if not mps:
        (host.folder / "bin/nvidia-cuda-mps-control").unlink()
    return host


def events(host):
    log = host.folder / "log"
    return [line.split() for line in log.read_text().splitlines()] if log.exists() else []


class ScriptSweep(Sweep):
    """Trial i is given the i-th of `trials`, and is worse than those before it."""

    def __init__(self, home, trials, length=3, **keys):
        self.notes = home / "notes"
        self.notes.mkdir()
        options = [{"value": {**trial, "number": i}} for i, trial in enumerate(trials)]
        keys.setdefault("scheduler", epochs(length))
        super().__init__(
            home,
            script={"run": [sys.executable, str(SCRIPT), "$trial.json"]},
            search="grid",
            space={"trial": {"choice": options}, "epochs": length, "notes": str(self.notes)},
            **keys,
        )

    def runs(self):
        """What each start of the script noted, in order."""
        found = [json.loads(path.read_text()) for path in self.notes.glob("*.json")]
        return sorted(found, key=lambda run: run["began"])

    def company(self):
        """For each run that ended, how many were running at its middle."""
        spans = [(run["began"], run["ended"]) for run in self.runs() if "ended" in run]
        return [sum(b <= (began + ended) / 2 < e for b, e in spans) for began, ended in spans]

    def all_causes(self):
        return [attempt["cause"] for trial in self.trials() for attempt in trial["attempts"]]
