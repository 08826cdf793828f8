"""Population-based training, through real workers."""

import hashlib
from pathlib import Path

import pytest

from harness import ROOT, rung, rung_json
from sweeps.toy import RANDOM_X, Sweep

PBT = {"type": "pbt", "population": 4, "every": 2, "max_epochs": 8, "mutate": ["x"]}


def test_a_child_goes_on_from_its_parents_weights(tmp_path):
    sweep = Sweep(tmp_path, space=RANDOM_X, scheduler=PBT, seed=3)
    sweep.run()
    trials, reports = sweep.trials(), sweep.metrics()
    assert [trial["parent"] is None for trial in trials] == [True] * 4 + [False] * 3
    assert len(reports) == 4 * 8 and sweep.states().count("completed") == 4
    origins = sweep.sql("SELECT trial, parent, parent_epoch FROM trial_origins WHERE trial >= 4")
    assert origins == [(4 + i, trials[4 + i]["parent"], 2 + 2 * i) for i in range(3)]

    # The toy's weights are a chain of hashes, so all that share a founder share their digests.
    digests = {(row["trial"], row["epoch"]): row["metrics"]["digest"] for row in reports}
    for child, parent, epoch in origins:
        assert digests[child, epoch + 1] == digests[parent, epoch + 1]
        assert trials[child]["config"] != trials[parent]["config"]

    best = sweep.best("--trial", 6)
    line = best["ancestry"]
    assert line[0]["from_epoch"] == 1 and line[0]["trial"] < 4
    assert (line[-1]["trial"], line[-1]["to_epoch"]) == (6, best["epoch"])
    assert all(a["to_epoch"] + 1 == b["from_epoch"] for a, b in zip(line, line[1:]))
    assert "schedule epochs 1 to" in rung("best", sweep.dir, "--trial", 6).stdout
    assert rung_json("simulate", sweep.dir)["best"]["trial"] == sweep.best()["trial"]
    rung("verify", sweep.dir)
    rung("export", sweep.dir, "--tensorboard", tmp_path / "board")

    assert "cannot be rerun" in rung("rerun", sweep.dir, status=2).stderr
    assert "population is fixed" in sweep.resume("--trials", 20, status=2).stderr
    last = (sweep.dir / "trials/000006/checkpoints/000008-1/weights.pt").read_text()
    sweep.resume("--trial", 6, "--epochs", 9)
    assert sweep.metrics()[-1]["metrics"]["digest"] == int(
        hashlib.sha256(f"{last} 9".encode()).hexdigest()[:8], 16
    )


def test_pauses_slots_and_pruning_change_nothing(tmp_path):
    keys = {"space": RANDOM_X, "scheduler": PBT, "rank_by": "last"}
    calm = Sweep(tmp_path, "calm", **keys)
    calm.run()
    tight = Sweep(tmp_path, "tight", checkpoints={"keep_trials": 1}, **keys)
    tight.run("--set", "limits.total_epochs=9", cpus=1)
    rung("prune", tight.dir)
    tight.resume("--set", "limits.total_epochs=99", cpus=1)
    assert [t["config"] for t in tight.trials()] == [t["config"] for t in calm.trials()]
    assert Path(tight.best()["weights"]).read_text() == Path(calm.best()["weights"]).read_text()
    assert len(tight.checkpoints()) == 1


def test_a_trainer_that_saves_nothing_is_told_so(tmp_path):
    sweep = Sweep(tmp_path, space={"size": 0, **RANDOM_X}, scheduler=PBT)
    assert "saved no checkpoint by epoch 2" in sweep.run(status=1).stderr


def test_the_built_in_trainer_uses_the_childs_rate(tmp_path):
    trainer = {
        "data": {
            "train": {"csv": str(ROOT / "examples/digits/digits.csv"), "target": "label"},
            "validation": 0.2,
        },
        "model": [{"linear": 10}],
        "loss": "cross_entropy",
        "optimizer": {"type": "sgd", "lr": "$lr"},
    }
    scheduler = {**PBT, "population": 2, "every": 1, "max_epochs": 2, "mutate": "lr"}
    keys = {"space": {"lr": {"choice": [1e-12, 0.1]}}, "search": "grid", "trainer": trainer}
    sweep = Sweep(tmp_path, scheduler=scheduler, **keys)
    sweep.run(cpus=1)
    losses = {(row["trial"], row["epoch"]): row["metrics"]["val_loss"] for row in sweep.metrics()}
    assert sweep.trials()[2]["config"] == {"lr": 1e-12}
    assert losses[2, 2] == pytest.approx(losses[1, 1]) and losses[1, 2] < 0.9 * losses[1, 1]
