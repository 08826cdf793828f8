"""The examples whose scripts know nothing of rung, with real Hydra and PyTorch."""

import json
from pathlib import Path

import pytest
import torch
import yaml
from sklearn.datasets import load_digits
from torch.nn.functional import cross_entropy, linear

from harness import ROOT, rung, rung_json


def sweep_example(name, folder, space):
    """Tries the grid in order, and checks that the example's own folder is left as it was."""
    example = ROOT / "examples" / name
    settings = {"search": "grid", "scheduler.max_epochs": 4, "scheduler.reduction_factor": 2}
    settings |= {"scheduler.type": "asha", "space": space}
    options = [f"--set={key}={json.dumps(value)}" for key, value in settings.items()]
    before = sorted(example.rglob("*"))
    rung("check", example / "sweep.yaml")
    rung("run", example / "sweep.yaml", "--dir", folder, "--cpus", 1, *options)
    assert sorted(example.rglob("*")) == before
    return rung_json("trials", folder)


def loss_of(weights):
    pixels, labels = (torch.tensor(part[1500:]) for part in load_digits(return_X_y=True))
    layers = list(weights.values())
    hidden = linear(pixels.float() / 16, *layers[:2]).relu()
    return cross_entropy(linear(hidden, *layers[2:]), labels).item()


def test_hydra_gets_group_and_nested_overrides_and_is_stopped_early(tmp_path):
    space = {"optimizer": {"choice": ["adam", "sgd"]}, "optimizer.lr": 0.01, "model.hidden": 32}
    trials = sweep_example("hydra", tmp_path / "sweep", space)
    assert [(t["state"], t["epochs"]) for t in trials] == [("completed", 4), ("stopped", 1)]
    for number, optimizer in enumerate(["Adam", "SGD"]):
        output = tmp_path / "sweep" / "trials" / f"{number:06}" / "output"
        (composed,) = output.glob("outputs/*/*/.hydra/config.yaml")
        config = yaml.safe_load(composed.read_text())
        assert config["optimizer"]["_target_"] == f"torch.optim.{optimizer}"
        assert config["optimizer"]["lr"] == 0.01
        assert config["model"] == {"hidden": 32, "dropout": 0.1}
    best = rung_json("best", tmp_path / "sweep")
    assert Path(best["weights"]).name == "model.pt"
    measured = loss_of(torch.load(best["weights"]))
    assert measured == pytest.approx(best["metrics"]["val_loss"], abs=2e-5)


def test_argparse_pauses_and_goes_on_from_its_own_checkpoint(tmp_path):
    space = {"lr": {"choice": [0.01, 0.0001]}, "hidden": 32}
    good, bad = sweep_example("argparse", tmp_path / "sweep", space)
    assert (bad["state"], bad["epochs"]) == ("stopped", 1)
    assert [attempt["from_epoch"] for attempt in good["attempts"]][:2] == [0, 1]
    best = rung_json("best", tmp_path / "sweep")
    checkpoint = torch.load(best["weights"])
    assert checkpoint["epoch"] == best["epoch"] > 1
    assert loss_of(checkpoint["model"]) == pytest.approx(best["metrics"]["val_loss"], abs=2e-5)
