"""Starting sweeps from Python, and reading their results."""

import copy
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

import rung
from harness import rung as rung_program

SCRIPT = """
import rung, torch

def train(trial):
    model = torch.nn.Linear(1, 1, bias=False)
    for epoch in trial.epochs(model=model):
        loss = trial.config["net"]["scale"] * [3, 1, 2][epoch - 1]
        if trial.init_weights and epoch == 1:
            loss = model.weight.item() / 2
        torch.nn.init.constant_(model.weight, loss)
        trial.report({"val_loss": loss, "epoch": -epoch})

rung.main(train)
"""
SETTINGS = {
    "name": "größe",
    "command": [Path(sys.executable), "train.py"],
    "search": "grid",
    "space": {"net": {"scale": {"choice": np.array([2.0, 1.0, 4.0])}}, "rate": 1e-5, "flag": "no"},
    "scheduler": {"type": "none", "max_epochs": 3},
}


def make_model(config):
    return torch.nn.Linear(1, 1, bias=False)


@pytest.fixture(scope="module")
def sweep(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    (folder / "train.py").write_text(SCRIPT)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        sweep = rung.run(SETTINGS, cpus=1)
    assert sweep.folder == folder / "runs" / "größe"
    assert {path.name for path in folder.iterdir()} == {"runs", "train.py"}
    return sweep


def test_results_pair_weights_with_their_metrics(sweep):
    best = sweep.best()
    assert (best.trial, best.epoch, best.metrics["val_loss"]) == (1, 2, 1)
    assert best.config == {"net": {"scale": 1}, "rate": 1e-5, "flag": "no"}
    assert [result.state_dict()["weight"].item() for result in sweep.top(9)] == [1, 2, 4]
    assert sweep.best("epoch", "min").epoch == 3
    assert [report["epoch"] for report in sweep.metrics(trial=2)] == [1, 2, 3]


def test_the_dataframe_has_a_row_per_report(sweep):
    frame = sweep.dataframe()
    row = frame.loc[frame["val_loss"].idxmin()]
    assert len(frame) == 9
    assert list(row[["epoch", "metrics.epoch", "state", "config.net.scale"]]) == [
        2,
        -2,
        "completed",
        1,
    ]


def test_a_result_outlives_its_file(sweep, tmp_path):
    best = sweep.best()
    best.weights.rename(tmp_path / "aside")
    try:
        assert best.state_dict()["weight"] == 1
        with pytest.raises(rung.RungError, match="ask the sweep again"):
            copy.copy(best).state_dict()
    finally:
        (tmp_path / "aside").rename(best.weights)


def test_the_ensemble_is_of_the_best_trials(sweep):
    ensemble = sweep.ensemble(make_model, top=2)
    assert ensemble.members(torch.ones(1)).tolist() == [[1], [2]]
    assert ensemble(torch.ones(1)) == 1.5
    with pytest.raises(rung.RungError, match="top is 4, but only 3"):
        sweep.ensemble(make_model, top=4)
    with pytest.raises(rung.RungError, match="trial 1 do not fit"):
        sweep.ensemble(lambda config: torch.nn.Linear(2, 1), top=1)


def test_a_sweep_starts_from_anothers_weights_and_resumes_without_its_file(sweep, monkeypatch):
    monkeypatch.chdir(sweep.folder.parent.parent)
    overrides = {"init_weights": sweep.best().weights, "checkpoints.keep_trials": 1}
    second = rung.run(SETTINGS, cpus=1, set={**overrides, "scheduler.max_epochs": 1})
    assert second.folder.name == "größe-2"
    assert second.best().metrics["val_loss"] == 0.5
    with pytest.raises(rung.RungError, match="keep_trials"):
        second.ensemble(make_model, top=2)
    rung_program("resume", second.folder, "--trial", 0, "--epochs", 2)
    assert second.trials()[0]["epochs"] == 2


def test_errors_name_their_cause(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(rung.RungError, match="not a sweep folder"):
        rung.Sweep(tmp_path)
    with pytest.raises(rung.RungError, match="trails"):
        rung.run({**SETTINGS, "trails": 3})
    with pytest.raises(rung.RungError, match="Put a name in its place"):
        rung.run({**SETTINGS, "space": {"activation": torch.nn.ReLU}})
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(rung.RungError, match="cannot find the `rung` program"):
        rung.run(SETTINGS)
