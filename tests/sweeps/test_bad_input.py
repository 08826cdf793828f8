"""Mistakes are named by file and line before anything is started or made."""

import pytest

from harness import ROOT, rung

COMMAND = "command: [python]\n"
DIGITS = f"""\
trainer:
  data:
    train: {{csv: {ROOT / "examples/digits/digits.csv"}, target: label}}
    validation: 0.1
  loss: cross_entropy
  optimizer: {{type: sgd, lr: 0.1}}
  batch_size: 64
"""

CASES = {
    "unknown key": (COMMAND + "scheduler:\n  max_epoch: 3", 3, "did you mean 'max_epochs'?"),
    "duplicate key": (COMMAND + "trials: 1\ntrials: 2", 3, "duplicate key 'trials'"),
    "reversed range": (COMMAND + "space:\n  lr: {uniform: [1, 0]}", 3, "[0, 1]"),
    "near miss": (COMMAND + "space:\n  lr: {log_uniform: [1, 2]}", 3, "loguniform"),
    "never fits": (COMMAND + "resources: {ranks: 2, cpus: 2}", 2, "can never fit"),
    "no gpu": (COMMAND + "resources: {gpus: 64}", 2, "GPU"),
    "no program": ("command: [no-such-program]", 1, "cannot find the program"),
    "no script": ("command: [python, trian.py]", 1, "trian.py does not exist"),
    "no weights": (COMMAND + "init_weights: gone.pt", 2, "gone.pt"),
    "nothing to train": ("trials: 1", 1, "nothing to train"),
    "empty": ("", 1, "empty"),
    "undefined name": (DIGITS + "  model: [{linear: $hiden}]\nspace: {hidden: 10}", 8, "hidden"),
    "layers do not fit": (DIGITS + "  model:\n    - relu\n    - {linear: 7}", (8, 10), "10"),
    "no data": (
        DIGITS.replace("digits.csv", "gone.csv") + "  model: [{linear: 10}]",
        3,
        "gone.csv",
    ),
    "unknown metric": (
        DIGITS + "  model: [{linear: 10}]\nmetric: f1\nmode: max",
        9,
        "val_accuracy",
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_is_refused_with_its_place_and_fix(tmp_path, case):
    text, lines, words = CASES[case]
    (tmp_path / "sweep.yaml").write_text(text)
    message = rung("run", "sweep.yaml", "--cpus", 2, cwd=tmp_path, status=2).stderr
    lines = lines if isinstance(lines, tuple) else (lines,)
    assert message.startswith(tuple(f"rung: sweep.yaml:{line}: " for line in lines)), message
    assert words in message
    assert [path.name for path in tmp_path.iterdir()] == ["sweep.yaml"]


def test_a_huge_or_endless_file_is_refused():
    assert "limit of 1.0 MiB" in rung("check", "/dev/zero", status=2).stderr


@pytest.mark.parametrize("command", ["best", "status", "trials", "metrics", "resume", "verify"])
def test_a_folder_that_is_no_sweep_is_left_alone(tmp_path, command):
    assert "not a sweep folder" in rung(command, tmp_path, status=2).stderr
    assert not list(tmp_path.iterdir())


def test_usage():
    assert "did you mean 'status'?" in rung("stauts", status=2).stderr
    assert "rung best --help" in rung("best", status=2).stderr
    assert "resume" in rung("--help").stdout
    assert rung("--version").stdout.startswith("rung 0.")
