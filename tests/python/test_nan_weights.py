"""A model that has diverged can have a finite metric, but its weights are not handed out."""

from urllib.error import HTTPError
from urllib.request import ProxyHandler, build_opener

import pytest
import torch

import rung
from harness import rung as rung_program
from sweeps.samples import dashboard

FLOATS = ["float32", "float64", "float16", "bfloat16", "complex64", "float8_e4m3fn"]
KINDS = ["sound", "own files", *FLOATS]  # By trial.


@pytest.fixture(scope="module")
def sweep(tmp_path_factory):
    def train(trial):
        kind, model = trial.config["kind"], torch.nn.Linear(2, 2)
        model.register_buffer("mask", torch.tensor([-torch.inf, torch.inf]))
        values = torch.ones(70, 70)
        values[69, 68] = 1 if kind == "sound" else torch.nan
        model.register_buffer("values", values.to(getattr(torch, kind, torch.float32)).T)
        optimizer = torch.optim.SGD(model.parameters(), 1)
        optimizer.state[model.bias]["momentum_buffer"] = torch.full([2], torch.nan)

        def save(folder):
            torch.save(torch.nn.Linear(1, 1).state_dict(), folder / "a.pt")
            torch.save(model.state_dict(), folder / "b.pt")
            (folder / "notes.txt").write_text("no weights")

        if kind == "own files":
            return trial.report({"val_loss": 0.5}, save=save)
        for _ in trial.epochs(model=model, optimizer=optimizer):
            trial.report({"val_loss": 0.1 if kind == "float32" else 0.5})

    return rung.run(
        train,
        dir=tmp_path_factory.mktemp("nan") / "sweep",
        cpus=1,
        space={"kind": {"choice": KINDS}},
        search="grid",
        scheduler={"type": "none", "max_epochs": 1},
    )


def trial_of(sweep, kind):
    return sweep.best(where=f'kind="{kind}"').trial


@pytest.mark.parametrize("kind", FLOATS)
def test_nan_is_found_in_every_precision(sweep, kind, tmp_path):
    trial = trial_of(sweep, kind)
    with pytest.raises(rung.RungError, match=f"trial {trial} hold NaN in 1 tensor.* 'values'"):
        sweep.save(tmp_path / "model.pt", trial=trial)
    with pytest.raises(rung.RungError, match=f"trial {trial} hold NaN, first in 'values'"):
        sweep.best(trial=trial).state_dict()
    assert not list(tmp_path.iterdir())


def test_infinities_and_an_optimizers_nan_are_no_obstacle(sweep, tmp_path):
    trial = trial_of(sweep, "sound")
    saved = torch.load(sweep.save(tmp_path / "model.pt", trial=trial))
    torch.testing.assert_close(saved, sweep.best(trial=trial).state_dict())
    assert (sweep.save(f"{tmp_path}/model/", trial=trial) / "state.pt").exists()


def test_of_a_trials_own_files_those_that_are_taken_count(sweep, tmp_path):
    trial = trial_of(sweep, "own files")
    with pytest.raises(rung.RungError, match=r"hold NaN.*/b\.pt"):
        sweep.save(f"{tmp_path}/model/", trial=trial)
    assert sweep.save(tmp_path / "a.pt", trial=trial, file="a.pt").exists()


def test_best_says_so_where_it_only_names_the_file(sweep):
    assert "hold NaN" in rung_program("best", sweep.folder).stderr


@pytest.mark.parametrize("form", ["weights", "folder"])
def test_the_dashboard_refuses_the_download(sweep, form):
    with dashboard(sweep.folder) as address:
        with pytest.raises(HTTPError) as refusal:
            build_opener(ProxyHandler({})).open(address.replace("?", f"api/{form}?sweep=.&"))
        assert b"hold NaN" in refusal.value.read()
