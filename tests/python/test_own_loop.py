"""A loop that is not trial.epochs(): its random numbers, and whether it is paused."""

import contextlib
import random

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader, random_split


def draws():
    return {"val_loss": random.random(), "numpy": np.random.rand(), "torch": torch.rand(1)}


def save_count(count):
    return lambda folder: (folder / "count").write_text(str(count))


def count_of(trial):
    return int((trial.resume_dir / "count").read_text()) if trial.resume_dir else 0


def asks_whether_to_stop(trial):
    count_of(trial)
    split = draws()["torch"]
    while not trial.should_stop:
        trial.report({**draws(), "split": split}, save=save_count(trial.epoch))


def counts_from_the_epoch(trial):
    count_of(trial)
    split = draws()["torch"]
    for epoch in range(trial.epoch, 9):
        trial.report({**draws(), "split": split}, save=save_count(epoch))


def counts_for_itself(trial):
    split = draws()["torch"]
    for done in range(count_of(trial), 9):
        metrics = {**draws(), "split": split}
        if trial.should_stop:
            return
        trial.report(metrics, save=save_count(done + 1))


def splits_after_loading(trial):
    first = trial.epoch
    training, validation = random_split(range(1000), [990, 10])
    for epoch in range(first, 9):
        batch = next(iter(DataLoader(training, 50, shuffle=True)))
        metrics = {**draws(), "split": sum(validation), "batch": batch.sum()}
        trial.report(metrics, save=save_count(epoch))


def looks_at_its_data_first(trial):
    first = trial.epoch
    torch.manual_seed(0)
    with contextlib.suppress(KeyError):
        for _ in DataLoader(range(3), shuffle=True):
            pass
    split = draws()["torch"]
    for epoch in range(first, 9):
        try:
            metrics = draws()
        except KeyError:
            continue
        trial.report({**metrics, "split": split}, save=save_count(epoch))


def sets_up_inside_an_outer_loop(trial):
    for _fold in range(1):
        first = count_of(trial)
        split = draws()["torch"]
        for done in range(first, 9):
            trial.report({**draws(), "split": split}, save=save_count(done + 1))


def fit(first, callbacks):
    for epoch in range(first, 9):
        metrics = draws()
        for callback in callbacks:
            callback(epoch, metrics)


def reports_from_a_callback(trial):
    first, split = trial.epoch, draws()["torch"]
    fit(first, [lambda n, metrics: trial.report({**metrics, "split": split}, save=save_count(n))])


@pytest.mark.parametrize(
    "train",
    [
        asks_whether_to_stop,
        counts_from_the_epoch,
        counts_for_itself,
        splits_after_loading,
        looks_at_its_data_first,
        reports_from_a_callback,
        sets_up_inside_an_outer_loop,
    ],
)
def test_a_pause_changes_neither_the_set_up_nor_the_epochs_draws(one_trial, train):
    straight, paused = one_trial(4), one_trial(4)
    straight.attempt(train)
    for epoch in (1, 2, None):
        paused.attempt(train, pause_at=epoch)
    assert paused.reports == straight.reports
    assert len(set(paused.column())) == 4 and len(set(paused.column("split"))) == 1


def test_a_lone_report_saves_only_its_own_files(one_trial):
    worker = one_trial()
    worker.attempt(lambda trial: trial.report({"val_loss": 1}, save=save_count(0)))
    assert worker.files() == ["count"]


def test_each_rank_goes_on_with_its_own_random_numbers(run_script):
    sweep = run_script(
        """
        import random
        def train(trial):
            random.seed(trial.rank)
            expected = random.Random(trial.rank)
            expected = [expected.random() for _ in range(3)]
            save = (lambda folder: (folder / "state").touch()) if trial.rank == 0 else None
            for epoch in range(trial.epoch, 4):
                assert random.random() == expected[epoch - 1]
                trial.report({"val_loss": 1}, save=save)
        """,
        resources={"ranks": 2},
        cpus=2,
        limits={"total_epochs": 2},
        checkpoints={"every": 3},
    )
    sweep.resume(set={"limits.total_epochs": 9}, cpus=2)
    assert [(each["state"], len(each["attempts"])) for each in sweep.trials()] == [("completed", 2)]


def test_a_loop_that_saves_nothing_is_stopped_and_never_paused(run_script):
    sweep = run_script(
        """
        def train(trial):
            for done in range(1, 10):
                trial.report({"val_loss": trial.config["x"] + 1 / done, "done": done})
        """,
        space={"x": {"choice": [5, 6, 7, 8, 4, 9, 1, 3, 2]}},
        search="grid",
        scheduler={"max_epochs": 9},
    )
    assert {len(each["attempts"]) for each in sweep.trials()} == {1}
    assert all(row["epoch"] == row["metrics"]["done"] for row in sweep.metrics())
    assert sweep.status()["epochs"] < 60
    assert (sweep.best().config["x"], sweep.best().epoch) == (1, 9)


def test_an_epoch_in_place_of_the_samples_is_named_as_the_mistake(run_script):
    sweep = run_script("def train(trial): trial.report({'val_loss': 0.5}, 0)", status=1)
    (trial,) = sweep.trials()
    assert "number of samples, and not the epoch" in trial["error"] and trial["epochs"] == 0
