import json
import sys
import textwrap
from pathlib import Path

import pytest

import rung
from harness import rung as rung_program
from rung._runtime.attempt import Attempt
from rung._runtime.main import call_train


class OneTrial:
    """Plays the worker for one trial inside the test's process, where PyTorch is loaded."""

    def __init__(self, folder, max_epochs):
        self.folder = folder
        self.max_epochs = max_epochs
        self.reports = []
        self.notes = {}
        self.pause_at = None

    def checkpoint(self, epoch):
        path = self.folder / str(epoch)
        path.mkdir(parents=True, exist_ok=True)
        return path

    def attempt(self, train, pause_at=None, **fields):
        self.pause_at = pause_at
        epoch = len(self.reports)
        message = {
            **dict.fromkeys(["trial", "rank", "local_rank", "node_rank"], 0),
            **dict.fromkeys(["attempt", "world_size", "local_world_size", "num_nodes"], 1),
            "config": {},
            "seed": 7,
            "epoch": epoch,
            "max_epochs": self.max_epochs,
            "metric": "val_loss",
            "device": "cpu",
            "resume_dir": self.checkpoint(epoch) if epoch else None,
            "init_weights": None,
            "checkpoint_dir": self.checkpoint(epoch + 1),
        }
        attempt = Attempt(self, {**message, **fields})
        call_train(train, attempt)
        return attempt

    def tell(self, message):
        self.notes.update(json.loads(json.dumps(message["notes"], allow_nan=False)))

    def ask(self, report):
        self.reports.append(report)
        if report["last"] or report["epoch"] == self.max_epochs:
            return {"action": "stop"}
        if report["epoch"] == self.pause_at:
            return {"action": "pause"}
        return {"action": "continue", "checkpoint_dir": self.checkpoint(report["epoch"] + 1)}

    def weights(self, epoch=None):
        import torch

        folder = self.checkpoint(epoch or len(self.reports))
        return torch.load(folder / "weights.pt", weights_only=True)

    def column(self, name="val_loss"):
        return [report["metrics"].get(name) for report in self.reports]

    def warnings(self):
        return [text for report in self.reports for text in report.get("warnings", [])]

    def files(self):
        return sorted(path.name for path in self.checkpoint(len(self.reports)).iterdir())


@pytest.fixture
def project(tmp_path, monkeypatch):
    """An empty folder, which is the current one."""
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def one_trial(tmp_path_factory):
    return lambda max_epochs=1: OneTrial(tmp_path_factory.mktemp("trial"), max_epochs)


@pytest.fixture
def assert_resumes_exactly(one_trial):
    """Checks that pauses change neither the metrics nor the weights of a training function."""

    def check(train, epochs=4):
        import torch

        undisturbed, paused = one_trial(epochs), one_trial(epochs)
        undisturbed.attempt(train)
        for epoch in (1, 3, None):
            paused.attempt(train, pause_at=epoch)
        assert len(paused.reports) == epochs
        assert [r["metrics"] for r in paused.reports] == [r["metrics"] for r in undisturbed.reports]
        torch.testing.assert_close(paused.weights(), undisturbed.weights(), rtol=0, atol=0)
        return paused

    return check


@pytest.fixture
def run_script(tmp_path):
    """Runs a real sweep of a script, which may leave out the call of rung.main."""

    def run(script, status=0, cpus=1, call_main=True, **settings):
        ending = "rung.main(train)\n" if call_main else ""
        (tmp_path / "train.py").write_text(f"import rung\n{textwrap.dedent(script)}\n{ending}")
        settings = {
            "command": [sys.executable, "train.py"],
            "scheduler": {"type": "none", "max_epochs": 3},
            **settings,
        }
        (tmp_path / "sweep.yaml").write_text(json.dumps(settings))
        folder = Path(tmp_path, "sweep")
        rung_program("run", tmp_path / "sweep.yaml", "--dir", folder, "--cpus", cpus, status=status)
        return rung.Sweep(folder)

    return run
