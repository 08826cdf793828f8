"""The C++ trial API under a user's own loop, with one of LibTorch's optimizers."""

import subprocess

import pytest

from trainer.problems import assert_close
from trainer.stand_in import Ranks, TrialFailed

COMMAND = ["rung-own-loop"]


@pytest.fixture(scope="module")
def alone(tmp_path_factory):
    with Ranks(tmp_path_factory.mktemp("alone"), 1, COMMAND) as ranks:
        yield ranks


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    with Ranks(tmp_path_factory.mktemp("pair"), 2, COMMAND) as ranks:
        yield ranks


@pytest.mark.parametrize("gloo", [False, True])
def test_two_ranks_with_small_buckets_match_one_and_resume_exactly(alone, pair, gloo):
    config = {"gloo": gloo}
    expected, straight = alone.train(None, 5)[-1], pair.train(None, 5, config=config)[-1]
    assert_close(straight.weights, expected.weights)
    assert straight.metrics == pytest.approx(expected.metrics, rel=1e-5)

    paused = pair.train(None, 5, config=config, pause_at=2)[-1]
    resumed = pair.train(None, 5, config=config, resume=paused)[-1]
    assert_close(resumed.weights, straight.weights, tolerance=0)


def test_leaving_the_loop_completes_the_trial_with_a_whole_checkpoint(alone):
    epochs = alone.train(None, 5, config={"break_at": 2})
    assert [epoch.last for epoch in epochs] == [False, True]
    assert sorted(file.name for file in epochs[-1].folder.iterdir()) == ["state.pt", "weights.pt"]


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("no_loop", "returned without training"),
        ("no_report", "epoch 1 ended without a report"),
        ("wrong_metric", 'lacks "val_loss"'),
        ("torch_error", "shapes cannot be multiplied"),
    ],
)
def test_a_mistake_fails_the_trial_with_one_line_that_names_it(alone, fault, message):
    with pytest.raises(TrialFailed) as failure:
        alone.train(None, 2, config={"fault": fault})
    assert message in failure.value.args[0]["error"]
    assert "\n" not in failure.value.args[0]["error"]


def test_ranks_that_train_separate_models_show_it_in_their_fingerprints(tmp_path):
    with Ranks(tmp_path, 2, COMMAND) as ranks, pytest.raises(TrialFailed, match="fingerprints"):
        ranks.train(None, 2, config={"fault": "no_replica"})


def test_without_a_worker_the_program_runs_one_trial():
    output = subprocess.run(COMMAND, check=True, capture_output=True, text=True).stdout
    assert [line.split(":")[0] for line in output.splitlines()] == ["epoch 1", "epoch 2"]
