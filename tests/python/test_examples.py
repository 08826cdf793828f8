"""Runs each Python example, kills it partway, and resumes it."""

import contextlib
import json
import subprocess
import sys

import joblib
import psutil
import pytest
import torch
from sklearn.datasets import load_digits

import rung
from harness import ROOT, wait_until
from harness import rung as rung_program

EXAMPLES = ROOT / "examples"
SMALL = ["--set=trials=3", "--set=scheduler.type=asha", "--set=scheduler.max_epochs=3"]

# Runs train.py unchanged, but hangs in the first third epoch, where the test kills the sweep.
HANG_ONCE = """
import os, runpy, sys, time
from rung._runtime.attempt import Attempt

marker, report = sys.argv[1], Attempt.hold_report

def report_then_hang(attempt, *args, **kwargs):
    means = report(attempt, *args, **kwargs)
    if attempt.epoch == 3 and attempt.rank == 0 and not os.path.exists(marker):
        open(marker, "w").close()
        time.sleep(600)
    return means

Attempt.hold_report = report_then_hang
runpy.run_path("train.py", run_name="__main__")
"""

# Each example's network, written a second time, as by someone who has only the weights.
LOAD_WITHOUT_RUNG = """
import importlib.util, json, sys, torch
from torch.nn import *

assert importlib.util.find_spec("rung") is None
example, best = sys.argv[1], json.loads(sys.argv[2])
config = best["config"]
size = config.get("hidden") or config.get("width") or config["channels"]
if example == "pytorch":
    model = Sequential(Linear(64, size), ReLU(), Dropout(), Linear(size, 10))
elif example == "ddp":
    layers = [Conv2d(1, size, 3), BatchNorm2d(size), ReLU(), Flatten(), Linear(size * 36, 10)]
    model = Sequential(*layers)
elif example == "fabric":
    model = Sequential(Linear(64, size), GELU(), Linear(size, 10))
elif example == "lightning":
    model = ModuleDict({"model": Sequential(Linear(64, size), ReLU(), Linear(size, 10))})
else:
    from torch_geometric.nn import GraphSAGE
    model = GraphSAGE(34, size, config["layers"], out_channels=4)
model.load_state_dict(torch.load(best["weights"], weights_only=True), strict=True)

if example != "graphsage":
    x, y = torch.load(sys.argv[3])
    network = model["model"] if example == "lightning" else model
    logits = network.eval()(x.view(-1, 1, 8, 8) if example == "ddp" else x)
    loss = functional.cross_entropy(logits, y).item()
    assert abs(loss - best["metrics"]["val_loss"]) < 1e-5, (loss, best)
"""


def killed_and_resumed(example, tmp_path):
    marker, folder = tmp_path / "hanging", tmp_path / "sweep"
    command = json.dumps([sys.executable, "-c", HANG_ONCE, str(marker)])
    cpus = f"--cpus={2 if example in ('ddp', 'fabric') else 1}"
    arguments = [EXAMPLES / example / "sweep.yaml", "--dir", folder, cpus, *SMALL]
    with psutil.Popen(["rung", "run", *arguments, f"--set=command={command}"]) as scheduler:
        try:
            wait_until(lambda: marker.exists() or scheduler.poll() is not None, timeout=240)
            assert marker.exists()
            descendants = scheduler.children(recursive=True)
        finally:
            scheduler.kill()
    for process in descendants:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()
    rung_program("resume", folder, cpus)
    rung_program("verify", folder)
    sweep = rung.Sweep(folder)
    assert {trial["state"] for trial in sweep.trials()} == {"completed", "stopped"}
    return sweep


def assert_loads_without_rung(example, sweep, tmp_path):
    pixels, labels = (torch.tensor(array[1500:]) for array in load_digits(return_X_y=True))
    torch.save((pixels.float() / 16, labels), tmp_path / "validation.pt")
    best = rung_program("best", sweep.folder, "--json").stdout
    script = [sys.executable, "-I", "-c", LOAD_WITHOUT_RUNG]
    subprocess.run([*script, example, best, tmp_path / "validation.pt"], check=True)


def test_the_plain_script_matches_an_undisturbed_run_bit_for_bit(tmp_path):
    sweep = killed_and_resumed("pytorch", tmp_path)
    assert_loads_without_rung("pytorch", sweep, tmp_path)

    never_pausing = {"trials": 3, "scheduler": {"type": "none", "max_epochs": 3}}
    file = EXAMPLES / "pytorch" / "sweep.yaml"
    undisturbed = rung.run(file, tmp_path / "undisturbed", cpus=1, set=never_pausing)
    resumed, expected = (
        {(report["trial"], report["epoch"]): report["metrics"] for report in each.metrics()}
        for each in (sweep, undisturbed)
    )
    assert len(resumed) == 5 and resumed == {key: expected[key] for key in resumed}
    best = sweep.best()
    (twin,) = (result for result in undisturbed.top(3) if result.trial == best.trial)
    assert best.epoch == twin.epoch == 3
    torch.testing.assert_close(best.state_dict(), twin.state_dict(), rtol=0, atol=0)


@pytest.mark.parametrize("example", ["ddp", "fabric", "lightning"])
def test_the_weights_give_the_recorded_loss_without_rung(example, tmp_path):
    assert_loads_without_rung(example, killed_and_resumed(example, tmp_path), tmp_path)


def test_graphsage_ends_with_the_best_model_reloaded_and_tested(tmp_path):
    sweep = killed_and_resumed("graphsage", tmp_path)
    assert_loads_without_rung("graphsage", sweep, tmp_path)
    command = [sys.executable, EXAMPLES / "graphsage" / "tune.py", sweep.folder]
    lines = subprocess.check_output(command, text=True).splitlines()
    assert lines[0].startswith(f"trial {sweep.best().trial} ")
    assert len(lines) == 2 and all(float(line.split()[-1]) >= 0.5 for line in lines)


def test_scikit_learn_keeps_its_best_model(tmp_path):
    best = killed_and_resumed("sklearn", tmp_path).best()
    pixels, labels = load_digits(return_X_y=True)
    assert best.weights is None
    assert joblib.load(best.checkpoint / "model.joblib").score(pixels / 16, labels) > 0.85


def test_the_function_finds_a_good_classifier(tmp_path):
    command = [sys.executable, EXAMPLES / "function" / "tune.py"]
    words = subprocess.check_output(command, cwd=tmp_path, text=True).split()
    assert float(words[1]) > 0.95 and "<class" in words
