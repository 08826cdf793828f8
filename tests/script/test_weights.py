"""A metric shown beside a script's weights was measured on them, or rung says it cannot tell."""

import contextlib
import json
import os
import random
import signal
import time
from pathlib import Path

import pytest

from harness import rung, wait_until
from script.plain import PYTHON, assert_checkpoints_match_their_metrics, script_sweep
from sweeps.toy import RANDOM_X, Sweep, epochs

FOLDER = {"weights": "out/model"}


@pytest.mark.parametrize("sleep", [0, 0.03])
@pytest.mark.parametrize(
    ("words", "script"),
    [
        ("--saves before", {}),
        ("--saves after", {}),
        ("--saves before --only-best", {"weights": "model.pt", "holds": "best"}),
        ("--saves after --only-best --form renamed", {}),
        ("--saves after --form folder", {**FOLDER, "holds": "last"}),
        ("--saves before --only-best --form folder", FOLDER),
        ("--saves end --only-best", {"holds": "best"}),
    ],
)
def test_the_best_epochs_weights_are_kept(tmp_path, words, script, sleep):
    sweep = script_sweep(
        tmp_path, *words.split(), "--sleep", sleep, script=script, scheduler={"type": "none"}
    )
    assert "cannot tell" not in sweep.run().stderr
    best = sweep.best()
    assert (best["epoch"], best["metrics"]["val_loss"]) == (4, 0.2)
    assert (Path(best["checkpoint"]) / script.get("weights", "model.pt")).exists()
    assert assert_checkpoints_match_their_metrics(sweep) >= 1
    assert len(sweep.metrics()) == 5
    rung("verify", sweep.dir)


def test_weights_left_at_the_end_are_those_of_the_epoch_that_holds_names(tmp_path):
    last = script_sweep(tmp_path, "--saves", "end", name="last", script={"holds": "last"})
    last.run()
    assert (last.best()["epoch"], last.best()["metrics"]["val_loss"]) == (5, 0.4)
    assert json.loads(Path(last.best()["weights"]).read_text())["epoch"] == 5

    unsaid = script_sweep(tmp_path, "--saves", "end", name="unsaid")
    assert "script.holds=last or script.holds=best" in unsaid.run().stderr
    assert (unsaid.best()["epoch"], unsaid.best()["weights"]) == (4, None)
    assert "output" in rung("best", unsaid.dir, "--out", tmp_path / "a.pt", status=1).stderr
    assert (unsaid.dir / "trials/000000/output/model.pt").exists()


def test_a_script_that_reaches_max_epochs_may_still_save(tmp_path):
    words = ["--saves", "end", "--epochs", "$trial.max_epochs"]
    sweep = script_sweep(tmp_path, *words, scheduler={"max_epochs": 4})
    sweep.run()
    assert sweep.best()["weights"].endswith("000004-1/model.pt")


@pytest.mark.parametrize("sleep", [0, 0.1])
@pytest.mark.parametrize(
    ("saves", "script"),
    [
        ("before", {}),
        ("after", {}),
        ("after", {"resume": ["--resume", "$trial.checkpoint"]}),
        ("end", {"holds": "last"}),
        ("end", {}),
    ],
)
def test_a_kill_just_after_the_last_line_costs_none_of_its_weights(tmp_path, saves, script, sleep):
    words = ["--saves", saves, "--sleep", sleep, "--epochs", 4, "--killed-at", 4]
    sweep = script_sweep(tmp_path, *words, script=script, scheduler=epochs(4))
    sweep.run()
    assert json.loads(Path(sweep.best()["weights"]).read_text())["loss"] == 0.2
    assert_checkpoints_match_their_metrics(sweep)


@pytest.mark.parametrize(
    ("words", "script"),
    [
        ("--saves after", {"resume": ["--resume", "$trial.checkpoint"], "holds": "last"}),
        ("--saves before --only-best", {}),
        ("--saves after --form folder", FOLDER),
    ],
)
def test_kills_at_random_moments_never_pair_weights_with_another_epoch(tmp_path, words, script):
    words = [*words.split(), "--x", "$x", "--sleep", 0.02, "--epochs", 9]
    keys = {
        "space": RANDOM_X,
        "trials": 6,
        "limits": {"retries": 999},
        "scheduler": {"max_epochs": 9},
    }
    sweep = script_sweep(tmp_path, *words, script=script, **keys)
    chance = random.Random(int(os.environ.get("RUNG_CHAOS_SEED", 0)))
    for _ in range(int(os.environ.get("RUNG_CHAOS_KILLS", 10))):
        with sweep.running(cpus=1) as scheduler:
            wait_until(lambda: scheduler.poll() is not None or sweep.processes().get("rank"))
            time.sleep(chance.uniform(0, 0.3))
            victims = [pid for pids in sweep.processes().values() for pid in pids]
            if victims and scheduler.poll() is None:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(chance.choice(victims), signal.SIGKILL)
            time.sleep(chance.uniform(0, 0.1))
        wait_until(lambda: not sweep.processes())
    sweep.resume()
    rung("verify", sweep.dir)
    assert "failed" not in sweep.states()
    assert assert_checkpoints_match_their_metrics(sweep) >= 6
    assert sweep.best()["metrics"]["val_loss"] == min(
        row["metrics"]["val_loss"] for row in sweep.metrics()
    )
    assert all(row["metrics"]["sum"] == sum(range(row["epoch"] + 1)) for row in sweep.metrics())


@pytest.mark.parametrize(("early", "best_is_kept"), [("vocabulary.pkl", True), ("model.pt", False)])
def test_what_is_saved_before_training_is_no_epochs_weights(tmp_path, early, best_is_kept):
    (tmp_path / "train.py").write_text(f"""
import time
open({early!r}, "w").write("untrained")
time.sleep(1)
for loss in (0.2, 0.5):
    print(f"val_loss={{loss}}")
    open("model.pt", "w").write(str(loss))
    time.sleep(0.3)
""")
    sweep = Sweep(tmp_path, script={"run": [*PYTHON, "train.py"]})
    assert ("cannot tell" not in sweep.run().stderr) == best_is_kept
    kept = [path.read_text() for folder in sweep.checkpoints() for path in folder.iterdir()]
    assert kept == ["0.2"] * best_is_kept


@pytest.mark.parametrize(
    ("body", "kept"),
    [
        ("show(); epoch < 2 and save()", ["0"]),  # It saves by another measure.
        ("save(); sleep(0.5); save(); show()", []),  # Every so many steps.
        ("show(); epoch == 2 and save()", []),  # It may have trained on, or saved its best.
    ],
)
def test_no_save_is_given_to_an_epoch_that_it_does_not_belong_to(tmp_path, body, kept):
    (tmp_path / "train.py").write_text(f"""
from time import sleep
def save(): open("model.pt", "w").write(str(epoch))
def show(): print("val_loss:", [0.5, 0.6, 0.3][epoch], "acc:", [1, 2, 0][epoch])
for epoch in range(3):
    {body}
""")
    sweep = Sweep(tmp_path, script={"run": [*PYTHON, "train.py"]}, scheduler={"type": "none"})
    assert ("cannot tell" in sweep.run().stderr) == (kept != ["2"])
    assert [path.read_text() for folder in sweep.checkpoints() for path in folder.iterdir()] == kept
