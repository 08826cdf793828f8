"""`rung check --pause`, on scripts that need no PyTorch and so start quickly."""

import sys

import pytest

from harness import rung
from sweeps.toy import Sweep, epochs

SCRIPT = """
import os, random, time, rung

class Number:
    def __init__(self, value): self.value = value
    def state_dict(self): return {{"value": self.value}}
    def load_state_dict(self, state): self.value = state["value"]

def train(trial):
    model, momentum = Number(1.0), Number(0.0)
    for epoch in trial.epochs({saved}):
        momentum.value = 0.9 * momentum.value + {gradient}
        model.value -= 0.1 * momentum.value
        trial.report({{"val_loss": model.value, "seconds": time.time()}})

rung.main(train)
"""
BOTH = "model=model, momentum=momentum"


@pytest.mark.parametrize(
    ("saved", "gradient", "status", "phrases"),
    [
        (BOTH, "random.random()", 0, ["resumes exactly: over 4 epochs", "two runs: seconds"]),
        (
            "model=model",
            "1",
            1,
            ["parts at epoch 2", "val_loss is 0.8 instead of 0.71", "momentum"],
        ),
        ("model=model", "(epoch > 2)", 1, ["parts at epoch 4"]),
        (BOTH, "os.urandom(4)[0] + os.getpid()", 1, ["not repeatable anyway", "at epoch 1"]),
        (BOTH, "1 / (epoch == 1 or not trial.resume_dir)", 1, ["epoch 2", "ZeroDivisionError"]),
        ("", "1", 0, ["saves no checkpoint"]),
    ],
)
def test_it_says_whether_and_where_a_pause_matters(tmp_path, saved, gradient, status, phrases):
    (tmp_path / "train.py").write_text(SCRIPT.format(saved=saved, gradient=gradient))
    sweep = Sweep(tmp_path, command=[sys.executable, "train.py"], scheduler=epochs(4))
    said = rung("check", sweep.file, "--pause", status=status, cwd=tmp_path).stdout
    assert [phrase for phrase in phrases if phrase not in said] == [], said
    assert sorted(path.name for path in tmp_path.iterdir()) == ["sweep.yaml", "train.py"]


def test_it_works_with_several_ranks_and_for_fewer_epochs(tmp_path):
    sweep = Sweep(tmp_path, resources={"ranks": 2})
    said = rung("check", sweep.file, "--pause", "--epochs", 3, "--cpus", 2).stdout
    assert "resumes exactly: over 3 epochs" in said


def test_a_script_that_fails_anyway_shows_its_error(tmp_path):
    sweep = Sweep(tmp_path, space={"fault": {"do": "raise"}})
    assert "no good at epoch 1" in rung("check", sweep.file, "--pause", status=1).stderr
