"""What a function may return, note, and report from a loop of its own."""

import itertools
from pathlib import Path

import numpy as np
import pytest

from rung import RungError


@pytest.mark.parametrize("score", [0.5, np.float32(0.5), np.array([0.5]), {"val_loss": 0.5}])
def test_a_returned_score_completes_the_trial(one_trial, score):
    worker = one_trial(9)
    worker.attempt(lambda trial: score)
    assert [(each["metrics"], each["last"]) for each in worker.reports] == [
        ({"val_loss": 0.5}, True)
    ]


def test_what_a_returned_dict_has_besides_numbers_becomes_notes(one_trial):
    worker = one_trial()
    result = {
        "val_loss": 1,
        "f1": {"cat": 0.5, "worst": "dog"},
        "confusion": np.eye(2, dtype=int),
        "converged": np.True_,
        "folds": (0.5, float("nan")),
        "file": Path("a/b"),
        "model": range(3),
    }
    worker.attempt(lambda trial: result)
    assert worker.reports[0]["metrics"] == {"val_loss": 1, "f1.cat": 0.5}
    assert worker.notes == {
        "f1": {"worst": "dog"},
        "confusion": [[1, 0], [0, 1]],
        "converged": True,
        "folds": [0.5, "nan"],
        "file": "a/b",
        "model": "range(0, 3)",
    }


def test_what_is_returned_after_reports_is_noted_unless_the_trial_paused(one_trial):
    def train(trial):
        for epoch in trial.epochs():
            trial.report({"val_loss": epoch})
        return {"test_loss": epoch}

    worker = one_trial(2)
    worker.attempt(train, pause_at=1)
    assert worker.notes == {}
    worker.attempt(train)
    assert (worker.column(), worker.notes) == ([1, 2], {"test_loss": 2})


def test_a_large_value_returned_after_reports_does_no_harm(one_trial):
    worker = one_trial()
    worker.attempt(lambda trial: trial.report({"val_loss": 1}) and {"weight": np.zeros(10**6)})
    assert (worker.column(), worker.notes) == ([1], {})


@pytest.mark.parametrize(
    ("function", "complaint"),
    [
        (lambda trial: None, "without a report.*or return the score"),
        (lambda trial: (1, 2), "returned a tuple"),
        (lambda trial: {"loss": 1}, "lacks 'val_loss'.*it has loss"),
        (lambda trial: {"val_loss": "low"}, "single number, not a str"),
        (lambda trial: trial.note("text"), "by name"),
        (lambda trial: [trial.note({name: "x" * 40_000}) for name in "ab"], "'b'.*over 64 KiB"),
    ],
)
def test_misuse_is_named(one_trial, function, complaint):
    with pytest.raises(RungError, match=complaint):
        one_trial().attempt(function)


def test_a_loop_of_its_own_leaves_when_it_should_and_goes_on_after_a_pause(one_trial):
    def train(trial):
        while not trial.should_stop:
            trial.report({"val_loss": trial.epoch})

    worker = one_trial(4)
    assert not worker.attempt(train, pause_at=1).finished
    assert not worker.attempt(train, pause_at=3).finished
    assert worker.attempt(train).finished
    assert worker.column() == [1, 2, 3, 4]


def test_a_loop_that_never_asks_is_ended_through_its_handlers(one_trial):
    def train(trial):
        for step in itertools.count(1):
            try:
                trial.report({"val_loss": step})
            except Exception:
                pytest.fail("the end was taken for an error")

    worker = one_trial(3)
    worker.attempt(train)
    assert worker.column() == [1, 2, 3]
