"""The demo sweep, judged by Python's PyTorch."""

import json

import pytest
import safetensors.torch
import torch

from harness import ROOT, rung, rung_json

DIGITS = ROOT / "examples/digits/sweep.yaml"


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo") / "digits"
    rung("run", DIGITS, "--dir", folder, "--cpus", 2)
    return folder


def same_tensors(a, b):
    return a.keys() == b.keys() and all(torch.equal(a[key], b[key]) for key in a)


def test_the_demo_reaches_96_percent(demo):
    assert rung_json("best", demo)["metrics"]["val_accuracy"] >= 0.96
    rung("verify", demo)


def test_the_best_weights_are_copied_with_their_preprocessing(demo, tmp_path):
    weights = torch.load(rung_json("best", demo)["weights"], weights_only=True)
    rung("best", demo, "--out", tmp_path / "a.pt")
    rung("best", demo, "--out", tmp_path / "a.safetensors")
    assert same_tensors(torch.load(tmp_path / "a.pt", weights_only=True), weights)
    assert same_tensors(safetensors.torch.load_file(tmp_path / "a.safetensors"), weights)
    assert (tmp_path / "preprocessing.json").read_text() == (
        demo / "preprocessing.json"
    ).read_text()
    assert "--force" in rung("best", demo, "--out", tmp_path / "a.pt", status=2).stderr


@pytest.mark.parametrize("source", ["sweep", "file"])
def test_a_new_sweep_starts_from_given_weights(demo, tmp_path, source):
    best = rung_json("best", demo)
    overrides = [
        f"init_weights={demo if source == 'sweep' else best['weights']}",
        f"space={json.dumps(best['config'])}",
        "trainer.optimizer={type: sgd, lr: 0}",
        "scheduler.max_epochs=1",
        "trials=1",
        "seed=5",
    ]
    folder = tmp_path / "again"
    rung("run", DIGITS, "--dir", folder, "--cpus", 2, *(f"--set={o}" for o in overrides))
    paths = (best["weights"], rung_json("best", folder)["weights"])
    assert same_tensors(*(torch.load(path, weights_only=True) for path in paths))
    assert (folder / "preprocessing.json").read_text() == (demo / "preprocessing.json").read_text()
