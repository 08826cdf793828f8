"""C++ projects, built against an installed library as a user's would be."""

import contextlib
import os
import shutil
import signal
import subprocess

import numpy as np
import pytest
import torch
from torch import nn

from harness import ROOT, rung, rung_json, wait_until
from trainer.problems import assert_close

PREDICTOR = """
#include <rung/ensemble.h>

#include <iostream>

int main(int, char** argv) {
  const rung::Ensemble ensemble(argv[1]);
  rung::Prediction prediction;
  ensemble.predict(std::vector<float>(ensemble.input_size(), 3), prediction);
  for (const float probability : prediction.mean) std::cout << probability << ' ';
}
"""


def run(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """A copy of examples/cpp, built with PREDICTOR as a second program."""
    folder = tmp_path_factory.mktemp("cpp")
    prefix, project = folder / "prefix", folder / "project"
    build = os.environ.get("RUNG_BUILD", ROOT / "build")
    run("cmake", "--install", build, "--prefix", prefix, "--component", "library")
    shutil.copytree(ROOT / "examples/cpp", project, ignore=shutil.ignore_patterns("build", "runs"))
    (project / "predictor.cc").write_text(PREDICTOR)
    with open(project / "CMakeLists.txt", "a") as file:
        file.write("add_executable(predictor predictor.cc)\n")
        file.write("target_link_libraries(predictor PRIVATE rung::trainer)\n")
    run("cmake", "-S", project, "-B", project / "build", "-GNinja", f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", project / "build")
    return project


def test_the_example_builds_survives_a_kill_and_reloads_its_best_weights(project, tmp_path):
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


def test_an_exported_ensemble_predicts_as_the_command_does_without_its_sweep(project, tmp_path):
    sweep, rows, means = tmp_path / "sweep", tmp_path / "rows.npy", tmp_path / "means.npy"
    small = ["--set=trials=3", "--set=scheduler.max_epochs=1"]
    rung("run", ROOT / "examples/digits/sweep.yaml", "--dir", sweep, *small)
    np.save(rows, np.full((1, 64), 3, np.float32))
    rung("predict", sweep, "--top", 3, "--input", rows, "--out", means)
    rung("predict", sweep, "--top", 3, "--export", tmp_path / "top")
    shutil.rmtree(sweep)

    printed = run(project / "build/predictor", tmp_path / "top")
    np.testing.assert_allclose(np.array(printed.split(), float), np.load(means)[0], atol=1e-5)
