"""What an audited trial says was left out of trial.epochs()."""

import contextlib
import copy
import random
import re
import sys
import types
import weakref

import numpy as np
import pytest
import torch
from torch import nn
from torch.utils.data import DataLoader

from rung._base.errors import SweepFault

X = torch.arange(8.0).view(4, 2)
SHARED_GENERATOR = random.Random(0)


def draw():
    return SHARED_GENERATOR.random()


def unsaved(worker, train):
    worker.attempt(train, audit=True)
    return worker.reports[-1]["unsaved"]


class Progress:
    def __init__(self, generator):
        self.generator, self.steps = generator, 0

    def state_dict(self):
        return {"steps": self.steps, "generator": self.generator.get_state()}

    def load_state_dict(self, state):
        self.steps = state["steps"]
        self.generator.set_state(state["generator"])


def training(forget):
    def train(trial):
        model = nn.Sequential(nn.Linear(2, 2), nn.Linear(2, 1))
        head, wrapped, average = model[1], nn.DataParallel(model), copy.deepcopy(model)
        optimizer = torch.optim.Adam(model.parameters(), 0.1)
        scheduler = torch.optim.lr_scheduler.StepLR(optimizer, 1)
        scaler = torch.amp.GradScaler("cpu")
        noise = torch.Generator()
        progress = Progress(noise)
        loader = DataLoader(X, 2, shuffle=True, generator=torch.Generator())
        names = ["optimizer", "scheduler", "scaler", "average", "progress"]
        given = dict(zip(names, [optimizer, scheduler, scaler, average, progress]))
        given["loaders"] = [loader]
        given.pop(forget, None)
        for _ in trial.epochs(model=wrapped, **given):
            for x in loader:
                loss = head(model[0](x + torch.rand(1, generator=noise))).square().mean()
                scaler.scale(loss).backward()
                scaler.step(optimizer)
                scaler.update()
                progress.steps += 1
            average.load_state_dict({name: each / 2 for name, each in model.state_dict().items()})
            scheduler.step()
            value = loss.item() + random.random() + np.random.rand()
            trial.report({"val_loss": value})

    return train


@pytest.mark.parametrize(
    ("forget", "expected"),
    [
        (None, []),
        ("optimizer", ["optimizer (an Adam)"]),
        ("scheduler", ["scheduler (a StepLR)"]),
        ("scaler", ["scaler (a GradScaler)"]),
        ("average", ["average (a Sequential)"]),
        ("progress", ["progress (a Progress)", "noise (a Generator)"]),
        ("loaders", ["loader (a DataLoader with its own generator, which belongs in loaders=)"]),
    ],
)
def test_exactly_what_was_left_out_is_named(one_trial, forget, expected):
    assert unsaved(one_trial(2), training(forget)) == expected


def test_the_likeliest_comes_first_wherever_it_is_kept(one_trial):
    def train(trial):
        history, steps, constant = [], 0, 3
        rng = np.random.default_rng(0)
        loader = DataLoader(X, num_workers=1, persistent_workers=True)
        model = nn.Sequential(nn.Dropout(), nn.Linear(2, 1))
        parts = types.SimpleNamespace(optimizers=[torch.optim.Adam(model.parameters())])
        for epoch in trial.epochs(model=model):
            model[0].p = epoch / 10
            model(X).sum().backward()
            parts.optimizers[0].step()
            steps += len(loader) * constant
            history.append(rng.random() + draw())
            trial.report({"val_loss": 0})

    found = unsaved(one_trial(), train)
    assert found[:2] == [
        "parts.optimizers[0] (an Adam)",
        "loader (a DataLoader with persistent workers)",
    ]
    assert set(found[2:4]) == {"SHARED_GENERATOR (a Random)", "rng (a Generator)"}
    assert found[4:] == ["steps (an int)", "model.0.p (a float)", "history (a list)"]


def test_an_audit_changes_nothing_and_runs_only_when_asked_for(one_trial, monkeypatch):
    audited, plain = one_trial(2), one_trial(2)
    audited.attempt(training(None), audit=True)
    monkeypatch.delitem(sys.modules, "rung._runtime.audit")
    monkeypatch.delattr("rung._runtime.audit")
    plain.attempt(training(None))
    assert plain.column() == audited.column()
    assert "rung._runtime.audit" not in sys.modules and "unsaved" not in plain.reports[-1]


@pytest.mark.parametrize(
    "forget, named", [("optimizer", "optimizer (an Adam)"), ("scheduler", "scheduler (a StepLR)")]
)
def test_a_sweep_that_pauses_refuses_what_is_sure_to_be_missed(one_trial, forget, named):
    worker = one_trial(2)
    with pytest.raises(SweepFault, match=re.escape(f"without the state of {named}.")):
        worker.attempt(training(forget), may_pause=True)
    assert worker.reports == []
    worker.attempt(training(forget))
    assert len(worker.reports) == 2


@pytest.mark.parametrize("forget", [None, "scaler", "average", "progress", "loaders"])
def test_what_is_only_suspect_stops_no_sweep(one_trial, forget):
    assert one_trial(2).attempt(training(forget), may_pause=True).finished


def test_a_trained_module_is_missed_but_optimizers_without_lasting_state_are_not(one_trial):
    def train(trial, give_head):
        model, head = nn.Linear(2, 2), nn.Linear(2, 1)
        of_head = torch.optim.Adam(head.parameters())
        plain = torch.optim.SGD(model.parameters(), 0.1)
        for_pretraining = torch.optim.Adam(model.parameters())
        model(X).sum().backward()
        for_pretraining.step()
        for epoch in trial.epochs(model=model, of_head=of_head, head=head if give_head else None):
            plain.param_groups[0]["lr"] = 0.5 / epoch
            afresh = torch.optim.Adam(model.parameters())
            head(model(X)).sum().backward()
            for each in (of_head, plain, afresh):
                each.step()
            trial.report({"val_loss": 1})

    assert one_trial(2).attempt(lambda trial: train(trial, True), may_pause=True).finished
    with pytest.raises(SweepFault, match=re.escape("without the state of head (a Linear).")):
        one_trial(2).attempt(lambda trial: train(trial, False), may_pause=True)


def test_a_forgotten_optimizer_stops_a_real_sweep_at_its_first_trial(run_script):
    sweep = run_script(
        """
        import torch
        def train(trial):
            model = torch.nn.Linear(1, 1)
            adam = torch.optim.Adam(model.parameters())
            for epoch in trial.epochs(model=model):
                model(torch.ones(1)).sum().backward()
                adam.step()
                trial.report({"val_loss": 1})
        """,
        space={"x": {"uniform": [0, 1]}},
        scheduler={},
        status=1,
    )
    assert len(sweep.trials()) == 1 and "adam (an Adam)" in sweep.status()["note"]


@pytest.mark.parametrize("way", ["told", "wound forward", "held"])
def test_a_scheduler_is_missed_unless_the_script_sets_it_by_the_epoch(one_trial, way):
    def train(trial):
        model = nn.Linear(2, 1)
        optimizer = torch.optim.SGD(model.parameters(), 0.1)
        model.schedule = torch.optim.lr_scheduler.CosineAnnealingWarmRestarts(optimizer, 3)
        gone = weakref.proxy(nn.Identity())  # noqa: F841
        for _ in range(trial.epoch - 1 if way == "wound forward" else 0):
            model.schedule.step()
        for epoch in trial.epochs(model=model, optimizer=optimizer):
            model.schedule.step(epoch + 0.5 if way == "told" else None)
            trial.report({"val_loss": 1}, save=lambda folder: (folder / "plot").touch())

    with pytest.raises(SweepFault) if way == "held" else contextlib.nullcontext():
        assert one_trial(2).attempt(train, may_pause=True).finished
