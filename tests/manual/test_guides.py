"""Runs the guides' Python as it is printed, in short sweeps.

A block whose first line names a file is saved as that file. A page's other blocks of Python run in
order, as one program. Each guide may use the tutorial's files.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from harness import ROOT, rung, rung_json
from installing import from_environment_script
from manual.test_links import PAGES

GUIDES = ROOT / "docs/guides"
TUTORIAL = ROOT / "docs/tutorial.md"
PROJECTS = Path(__file__).parent / "projects"

# The number of Python blocks that the tests of this file run, and those that others do.
RUN_HERE = {
    "functions.md": 3,
    "huggingface.md": 1,
    "large-models.md": 1,
    "lightning.md": 1,
    "migrating.md": 2,
    "python.md": 3,
}
RUN_ELSEWHERE = {
    "tutorial.md": 4,  # By test_commands.py.
    "onnx.md": 1,  # By tests/data/tables/test_raw_tables.py.
}


def blocks(page, language):
    return re.findall(rf"^ *```(?:{language})\n(.*?)^ *```", page.read_text(), re.M | re.S)


def file_name(block):
    name = re.match(r"# (\S+\.(?:py|yaml))\n", block)
    return name and name[1]


@pytest.fixture
def open_guide(tmp_path, monkeypatch):
    """Saves a guide's files in a new working folder, and returns the rest of its Python."""
    monkeypatch.chdir(tmp_path)

    def save(name):
        for page in (TUTORIAL, GUIDES / name):
            for block in filter(file_name, blocks(page, "python|yaml")):
                Path(file_name(block)).write_text(block)
        return "\n".join(each for each in blocks(GUIDES / name, "python") if not file_name(each))

    return save


def python(*arguments):
    command = [sys.executable, *arguments]
    done = subprocess.run(command, capture_output=True, text=True, timeout=240)
    assert done.returncode == 0, done.stderr
    return done.stdout


def assert_that_no_trial_failed(sweep):
    assert [trial["error"] for trial in rung_json("trials", sweep) if trial["error"]] == []


def best_of_short_sweep(*settings):
    settings = [f"--set={each}" for each in ("trials=3", *settings)]
    rung("run", "sweep.yaml", "--dir=run", "--cpus=1", *settings)
    assert_that_no_trial_failed("run")
    best = rung_json("best", "run")
    assert Path(best["checkpoint"]).exists()
    return best


def test_every_block_of_python_is_run():
    counts = {page.name: len(blocks(page, "python")) for page in PAGES if blocks(page, "python")}
    assert counts == RUN_HERE | RUN_ELSEWHERE


def test_a_pytorch_loop_and_its_results(open_guide):
    assert "tensor([0, 1, 2," in python("-c", open_guide("python.md"))
    assert_that_no_trial_failed("runs/sweep")


def test_a_pytorch_loop_outside_a_sweep(open_guide):
    open_guide("python.md")
    (command,) = re.findall(r"`python (train\.py [^`]+)`", (GUIDES / "python.md").read_text())
    assert python(*command.split()).count("val_loss") == 2


def test_a_loop_of_your_own_resumes(open_guide):
    open_guide("python.md")
    best = best_of_short_sweep("command.1=own_loop.py", "scheduler={type: none, max_epochs: 2}")
    rung("resume", "run", "--trial", best["trial"], "--epochs=3", "--cpus=1")
    assert_that_no_trial_failed("run")
    assert len(rung_json("metrics", "run", "--trial", best["trial"])) == 3


def test_a_function(open_guide):
    assert "'model': <class 'sklearn." in python("-c", open_guide("functions.md"))
    for sweep in ("runs/objective", "runs/objective-2", "runs/forest"):
        assert_that_no_trial_failed(sweep)
        assert rung_json("status", sweep)["state"] == "finished"


def test_programs_of_other_tuners(open_guide, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))  # For ~/ray_results.
    printed = python("-c", open_guide("migrating.md"))
    assert "{'x': " in printed and "{'lr': " in printed


def test_a_loop_of_steps(open_guide):
    open_guide("large-models.md")
    best = best_of_short_sweep("scheduler={report_every: 10, max_steps: 30}")
    assert best["step"] == 30


def test_lightning(open_guide):
    open_guide("lightning.md")
    shutil.copy(PROJECTS / "for_lightning.py", "my_project.py")
    assert best_of_short_sweep("scheduler.max_epochs=3")["epoch"] == 3


@pytest.mark.system
def test_hugging_face(open_guide, monkeypatch):
    environment = from_environment_script(
        "environment_for", ROOT / "tests/huggingface/environment.yml"
    )
    monkeypatch.setenv("PATH", f"{environment}/bin", prepend=os.pathsep)
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    open_guide("huggingface.md")
    shutil.copy(PROJECTS / "for_huggingface.py", "my_project.py")
    best_of_short_sweep("scheduler={report_every: 2, max_steps: 6}")
    rung("best", "run", "--out=model/")
    assert Path("model/config.json").exists()
