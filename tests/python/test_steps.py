"""Sweeps that are counted in steps, and reports that bring no checkpoint."""

import random

import pytest
import torch
from torch.utils.data import DataLoader, Dataset, IterableDataset

import rung
from harness import rung_json


class Noisy(Dataset):
    def __init__(self):
        self.loaded = 0

    def __len__(self):
        return 22

    def __getitem__(self, index):
        self.loaded += 1
        return torch.tensor([index, torch.rand(()) + random.random()])


class Stream(IterableDataset):
    def __iter__(self):
        for index in random.sample(range(22), 22):
            yield torch.tensor([index, torch.rand(())])


LOADERS = {
    "shuffled": lambda: DataLoader(Noisy(), 4, shuffle=True),
    "workers": lambda: DataLoader(Noisy(), 4, shuffle=True, num_workers=1),
    "stream": lambda: DataLoader(Stream(), 4),
    "list": lambda: list(torch.arange(44.0).view(22, 2).split(4)),
}


def attempt(worker, train, pause_at=None):
    steps = {"report_every": 4, "max_steps": 18, "sweep_max_steps": 18}
    worker.attempt(train, pause_at, step=4 * len(worker.reports), **steps)


@pytest.mark.parametrize(
    ("kind", "accumulate"), [*((kind, None) for kind in LOADERS), ("shuffled", 2)]
)
def test_a_pause_in_mid_pass_changes_nothing(one_trial, kind, accumulate):
    seen = []

    def train(trial):
        model = torch.nn.Sequential(torch.nn.Linear(2, 4), torch.nn.Dropout(0.5))
        optimizer = torch.optim.Adam(model.parameters())
        objects = {"model": model, "optimizer": optimizer}
        for step, batch in trial.steps(LOADERS[kind](), accumulate=accumulate, **objects):
            rows = torch.cat(batch) if accumulate else batch
            seen.append((step, rows.tolist()))
            optimizer.zero_grad()
            (loss := model(rows).square().mean()).backward()
            optimizer.step()
            if trial.report_due:
                trial.report({"val_loss": loss})

    straight, paused = one_trial(5), one_trial(5)
    attempt(straight, train)
    for epoch in (1, 2, 3, None):
        attempt(paused, train, epoch)
    assert seen[:18] == seen[18:] and [step for step, _ in seen[:18]] == list(range(1, 19))
    assert [report["step"] for report in paused.reports] == [4, 8, 12, 16, 18]
    torch.testing.assert_close(paused.weights(), straight.weights(), rtol=0, atol=0)
    indices = [row[0] for _, rows in seen[:18] for row in rows]
    assert sorted(indices[:22]) == sorted(indices[22:44]) and len(set(indices[:22])) == 22
    assert (indices[:22] == indices[22:44]) == (kind == "list")


def test_batches_that_were_used_are_not_loaded_again(one_trial):
    worker, data = one_trial(5), Noisy()

    def train(trial):
        for _ in trial.steps(DataLoader(data, 2, shuffle=True), model=torch.nn.Linear(1, 1)):
            if trial.report_due:
                trial.report({"val_loss": 0})

    for epoch in (2, 4):
        attempt(worker, train, epoch)
    assert data.loaded == 16 * 2


@pytest.mark.parametrize(("at", "words"), [(3, "step 3 ended with a"), (5, "step 4 ended without")])
def test_a_report_must_come_when_it_is_due(one_trial, at, words):
    def train(trial):
        for step in trial.steps():
            if step == at:
                trial.report({"val_loss": 0})

    with pytest.raises(rung.RungError, match=words):
        attempt(one_trial(5), train)


COUNTER = """
    import os

    class Counter:
        steps = 0
        def state_dict(self): return {"steps": self.steps}
        def load_state_dict(self, state): self.steps = state["steps"]

    def train(trial):
        model, losses = Counter(), trial.config["losses"]
        for step in trial.steps(model=model):
            model.steps += 1
            if step == trial.config.get("crash") and trial.attempt == 1:
                os.kill(os.getpid(), 9)
            if trial.report_due or step == trial.config.get("leave"):
                trial.report({"val_loss": losses[(step - 1) // 10], "count": model.steps})
                with open("saved", "a") as file:
                    print(*[step][: len(os.listdir(trial._attempt._folder))], end=" ", file=file)
                if step == trial.config.get("leave"):
                    break
"""


def test_only_rungs_new_bests_and_every_nth_report_are_saved(run_script, tmp_path):
    losses = [5, 6, 4, 7, 8, 9, 9, 9, 4.5, 3, 9, 9, 9, 9]
    sweep = run_script(
        COUNTER,
        space={"losses": losses, "crash": 85},
        scheduler={"report_every": 10, "rungs": [40], "max_steps": 135},
        checkpoints={"every": 60},
    )
    assert (tmp_path / "saved").read_text().split() == ["10", "30", "40", "60", "100", "120", "135"]
    reports = rung_json("metrics", sweep.folder)
    assert all(report["step"] == report["metrics"]["count"] for report in reports)
    best = rung_json("best", sweep.folder)
    assert (best["step"], best["epoch"], len(reports)) == (100, 10, 14) and best["checkpoint"]


def test_a_last_report_is_saved_where_it_is_the_result(run_script):
    sweep = run_script(
        COUNTER,
        space={"losses": [1, 2, 3, 4], "leave": 25},
        scheduler={"type": "none", "report_every": 10, "max_steps": 40},
        checkpoints={"every": 40},
        rank_by="last",
    )
    best = rung_json("best", sweep.folder)
    assert best["step"] == best["metrics"]["count"] == 25 and best["checkpoint"]
    assert rung_json("status", sweep.folder)["steps"] == 25
    assert sweep.best().step == 25 and list(sweep.dataframe()["step"]) == [10, 20, 25]
    assert list(sweep.dataframe(per="trial").loc[0, ["steps", "best_step"]]) == [25, 25]


def test_a_loop_of_your_own_says_its_step(run_script):
    script = """
        def train(trial):
            for step in range(trial.step + 1, trial.max_steps + 1):
                if step % trial.config["every"] == 0:
                    trial.report({"val_loss": 1 / step}, step=step)
                    if trial.should_stop:
                        return
    """
    sweep = run_script(
        script,
        search="grid",
        space={"every": {"choice": [10, 5, 20]}},
        scheduler={"type": "none", "report_every": 10, "max_steps": 30},
    )
    right, often, seldom = sweep.trials()
    assert (right["state"], right["steps"]) == ("completed", 30)
    assert "reported at step 5, but the sweep expects a report every 10" in often["error"]
    assert "reported at step 20" in seldom["error"]
    assert sweep.resume(trial=0, steps=50).best().step == 50
