"""rung init."""

import shlex
import subprocess
import sys

from harness import rung, rung_json


def test_the_commands_that_it_suggests_reach_a_result(tmp_path):
    told = rung("init", "my first/sweep", cwd=tmp_path).stdout
    suggested = [shlex.split(line)[1:] for line in told.splitlines() if line.startswith("  rung ")]
    assert [words[0] for words in suggested] == ["run", "best"]
    rung(*suggested[0], cwd=tmp_path)
    best = rung_json(*suggested[1], cwd=tmp_path)
    assert best["metrics"]["val_loss"] < 0.05 and best["epoch"] > 1


def test_the_script_also_runs_alone(tmp_path):
    rung("init", cwd=tmp_path)
    command = [sys.executable, "train.py", "lr=0.01"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert "val_loss" in done.stdout + done.stderr


def test_it_overwrites_nothing(tmp_path):
    (tmp_path / "sweep.yaml").write_text("mine")
    assert "exists already" in rung("init", tmp_path, status=2).stderr
    assert "cannot make the folder" in rung("init", tmp_path / "sweep.yaml", status=2).stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
