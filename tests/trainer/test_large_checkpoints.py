"""The C++ library writes large checkpoints while the next epoch trains."""

import os

import pytest
import torch

from sweeps.toy import Sweep, epochs
from trainer.problems import assert_close, make_problem
from trainer.stand_in import Epoch, Ranks, TrialFailed

LARGE = [{"linear": 3000}, "relu", {"linear": 3000}, "relu", {"linear": 3}]  # 36 MB.


@pytest.fixture
def trainer(tmp_path):
    return make_problem(tmp_path, rows=(16, 8)).trainer(LARGE, optimizer={"type": "adam"})


@pytest.fixture
def ranks(tmp_path):
    with Ranks(tmp_path) as ranks:
        yield ranks


def test_a_report_does_not_wait_for_its_files_and_they_hold_its_own_epoch(ranks, trainer):
    expected = ranks.train(trainer, 2)
    first = ranks.new_checkpoint()
    os.mkfifo(first / "weights.pt")  # Which holds the writer up until it is read.
    ranks.start(trainer, 2, checkpoint_dir=str(first), background_writing=True)
    (report,) = ranks.receive()
    assert (report["type"], report["writing"]) == ("report", True)
    second = ranks.new_checkpoint()
    ranks.send_all({"type": "decision", "action": "continue", "checkpoint_dir": str(second)})

    written = (first / "weights.pt").read_bytes()
    assert written == (expected[0].folder / "weights.pt").read_bytes()
    assert ranks.receive() == [{"type": "written", "epoch": 1}]
    assert {ranks.receive()[0]["type"] for _ in range(2)} == {"report", "written"}
    assert_close(Epoch(2, {}, second, {}, False).weights, expected[1].weights, tolerance=0)


def test_a_write_that_fails_is_told_of_while_the_trainer_waits(ranks, trainer):
    folder = ranks.new_checkpoint()
    (folder / "state.pt").symlink_to("/dev/full")
    ranks.start(trainer, 1, checkpoint_dir=str(folder), background_writing=True)
    with pytest.raises(TrialFailed, match="No space left") as failure:
        ranks.receive()
        ranks.receive()
    assert failure.value.args[0]["storage"]


def test_a_sweep_resumes_from_them_exactly(tmp_path, trainer):
    straight = Sweep(tmp_path, "straight", trainer=trainer, scheduler=epochs(3), rank_by="last")
    straight.run()
    resumed = Sweep(tmp_path, "resumed", trainer=trainer, scheduler=epochs(2), rank_by="last")
    resumed.run()
    resumed.resume("--trial", 0, "--epochs", 3)
    assert straight.best()["epoch"] == 3 and straight.best()["metrics"] == resumed.best()["metrics"]
    weights = (
        torch.load(each.best()["weights"], weights_only=True) for each in (straight, resumed)
    )
    assert_close(*weights, tolerance=0)
