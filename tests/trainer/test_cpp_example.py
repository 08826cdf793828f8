"""examples/cpp, built against an installed library as a user's project would be."""

import contextlib
import os
import shutil
import signal
import subprocess

import torch
from torch import nn

from harness import ROOT, rung, rung_json, wait_until
from trainer.problems import assert_close


def run(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def test_the_example_builds_survives_a_kill_and_reloads_its_best_weights(tmp_path):
    prefix, project = tmp_path / "prefix", tmp_path / "project"
    build = os.environ.get("RUNG_BUILD", ROOT / "build")
    run("cmake", "--install", build, "--prefix", prefix, "--component", "library")
    shutil.copytree(ROOT / "examples/cpp", project, ignore=shutil.ignore_patterns("build", "runs"))
    run("cmake", "-S", project, "-B", project / "build", "-GNinja", f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", project / "build")

    straight, killed = tmp_path / "straight", tmp_path / "killed"
    start = ["run", project / "sweep.yaml", "--cpus", "2", "--set", "trials=3", "--dir"]
    rung(*start, straight)

    def has_checkpoint():
        return any(killed.glob("trials/*/best.pt"))

    with subprocess.Popen(["rung", *start, killed], start_new_session=True) as scheduler:
        try:
            wait_until(has_checkpoint)
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(scheduler.pid, signal.SIGKILL)
    assert scheduler.returncode == -signal.SIGKILL
    rung("resume", killed)

    expected, weights = (
        torch.load(rung_json("best", sweep)["weights"], weights_only=True)
        for sweep in (straight, killed)
    )
    assert_close(weights, expected, tolerance=0)
    layers = {"first": nn.Linear(2, 64), "second": nn.Linear(64, 64), "head": nn.Linear(64, 3)}
    nn.ModuleDict(layers).load_state_dict(weights, strict=True)

    accuracy = float(run(project / "build/spirals", killed).split()[1])
    assert accuracy > 0.9
