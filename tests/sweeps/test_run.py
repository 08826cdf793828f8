"""Running a sweep and looking it up."""

import json
import os
import re
import sqlite3
from pathlib import Path

import pytest

from harness import rung, rung_json
from sweeps.toy import RANDOM_X, Sweep, epochs, one_each


def test_the_best_epoch_wins_even_if_its_trial_ends_worse(tmp_path):
    curves = [[0.4, 0.3, 0.2], [0.5, 0.1, 0.9]]
    sweep = Sweep(tmp_path, scheduler=epochs(3), **one_each("losses", curves))
    summary = sweep.run().stdout
    best = sweep.best()
    assert (best["trial"], best["epoch"], best["metrics"]["val_loss"]) == (1, 2, 0.1)
    weights = Path(best["weights"]).read_text()
    assert int(weights[:8], 16) == best["metrics"]["digest"]
    assert (sweep.dir / "trials/000001/best.pt").read_text() == weights
    assert best["weights"] in summary and "Next: rung best" in summary
    assert [entry["trial"] for entry in sweep.best("--top", 5)] == [1, 0]


def test_nan_is_never_best(tmp_path):
    curves = [["nan", "-inf"], ["nan", 5.0], ["inf", "nan"]]
    sweep = Sweep(tmp_path, scheduler=epochs(2), **one_each("losses", curves))
    sweep.run()
    assert [(best["trial"], best["epoch"]) for best in sweep.best("--top", 3)] == [(1, 2)]
    assert {row["metrics"]["val_loss"] for row in sweep.metrics()} == {"nan", "inf", "-inf", 5.0}


def test_best_says_so_when_all_is_nan(tmp_path):
    sweep = Sweep(tmp_path, scheduler=epochs(1), space={"losses": ["nan"]})
    sweep.run(status=1)
    assert "NaN" in rung("best", sweep.dir, status=1).stderr


def test_values_reach_the_trainer_with_their_types(tmp_path):
    sweep = Sweep(tmp_path, scheduler=epochs(1))
    space = 'space: {a: 1e-3, b: 1E-3, c: .001, d: 64, e: "1e-3", f: no, g: 2.0}'
    sweep.file.write_text(sweep.file.read_text().replace("{", "{" + space + ",", 1))
    sweep.run()
    received = '{"a": 0.001, "b": 0.001, "c": 0.001, "d": 64, "e": "1e-3", "f": "no", "g": 2.0}'
    assert received in rung("logs", sweep.dir, 0).stdout


def test_no_file_name_depends_on_a_parameter(tmp_path):
    values = ["../../escape", "x" * 300, "\x1b[2J'; DROP TABLE trials; --"]
    sweep = Sweep(tmp_path, scheduler=epochs(1), **one_each("text", values))
    assert "\x1b" not in sweep.run().stdout + rung("trials", sweep.dir).stdout
    assert sorted(os.listdir(sweep.dir / "trials")) == ["000000", "000001", "000002"]
    assert [trial["config"]["text"] for trial in sweep.trials()] == values
    assert json.loads((sweep.dir / "trials/000000/config.json").read_text()) == {"text": values[0]}


def test_a_random_trial_is_the_same_with_one_slot_or_many(tmp_path):
    one, many = (Sweep(tmp_path, name, trials=12, space=RANDOM_X) for name in ("one", "many"))
    one.run(cpus=1)
    many.run(cpus=4)
    assert [t["config"] for t in one.trials()] == [t["config"] for t in many.trials()]
    assert len({a["slot"] for trial in many.trials() for a in trial["attempts"]}) == 4


def test_a_single_slot_still_pauses_and_promotes(tmp_path):
    keys = one_each("x", [0.3, 0.8, 0.9])
    paused, straight = Sweep(tmp_path, **keys), Sweep(tmp_path, "all", scheduler=epochs(9), **keys)
    paused.run(cpus=1)
    straight.run()
    order = [(row["trial"], row["epoch"]) for row in paused.metrics()]
    assert order[:4] == [(0, 1), (1, 1), (2, 1), (0, 2)]
    assert paused.states() == ["completed", "stopped", "stopped"]
    assert paused.best()["metrics"] == straight.best()["metrics"]


def test_decisions_use_the_loss_over_all_ranks(tmp_path):
    by_rank = [[[0.1, 0.1], [0.9, 0.9]], [[0.6, 0.6], [0.2, 0.2]]]
    keys = one_each("losses", by_rank)
    keys["space"]["samples"] = [1, 3]
    scheduler = {"max_epochs": 2, "reduction_factor": 2}
    sweep = Sweep(tmp_path, scheduler=scheduler, resources={"ranks": 2}, **keys)
    sweep.run()
    assert sweep.states() == ["stopped", "completed"]
    assert sweep.best()["metrics"]["val_loss"] == pytest.approx(0.3)


def test_best_by_another_metric(tmp_path):
    sweep = Sweep(tmp_path, scheduler=epochs(9), checkpoints={"track": {"digest": "max"}})
    sweep.run()
    top = max(row["metrics"]["digest"] for row in sweep.metrics())
    assert sweep.best("--metric", "digest")["metrics"]["digest"] == top
    untracked = rung("best", sweep.dir, "--metric", "age", "--mode", "min", "--json")
    assert "kept checkpoints" in untracked.stderr
    assert json.loads(untracked.stdout)["checkpoint"] == str(sweep.checkpoints()[0])
    assert "--mode" in rung("best", sweep.dir, "--metric", "age", status=2).stderr
    assert "'digest'" in rung("best", sweep.dir, "--metric", "digets", status=2).stderr


def test_a_trial_that_throws_costs_only_itself(tmp_path):
    faults = [{}, {"do": "raise", "epoch": 2}, {"do": "return"}, {"do": "return", "epoch": 2}]
    sweep = Sweep(tmp_path, scheduler=epochs(3), **one_each("fault", faults))
    sweep.run()
    assert sweep.states() == ["completed", "failed", "failed", "completed"]
    assert "no good at epoch 2" in sweep.trials()[1]["error"]
    assert "without reporting" in sweep.trials()[2]["error"]
    assert "Traceback" in rung("logs", sweep.dir, 1).stdout
    assert sweep.causes(1) == ["error"]
    rung("verify", sweep.dir)


def test_the_sweep_stops_if_the_first_few_fail_alike(tmp_path):
    sweep = Sweep(tmp_path, trials=50, space={"fault": {"do": "raise"}})
    assert "no good at epoch 1" in sweep.run(status=1).stderr
    assert len(sweep.trials()) < 15


@pytest.mark.parametrize(("reuse", "processes"), [(True, 1), (False, 3)])
def test_processes_stay_warm_unless_told_not_to(tmp_path, reuse, processes):
    sweep = Sweep(tmp_path, trials=3, scheduler=epochs(1), reuse_processes=reuse)
    sweep.run(cpus=1)
    logs = "".join(rung("logs", sweep.dir, trial).stdout for trial in range(3))
    assert len(set(re.findall(r"in process (\d+)", logs))) == processes


def test_a_trial_that_saves_nothing_has_no_weights(tmp_path):
    sweep = Sweep(tmp_path, trials=3, space={"size": 0, **RANDOM_X}, scheduler={"pause": False})
    sweep.run()
    assert sweep.best()["weights"] is None
    assert "saved none" in rung("best", sweep.dir, "--out", tmp_path / "a.pt", status=1).stderr


def test_a_sweep_is_never_overwritten(tmp_path):
    sweep = Sweep(tmp_path)
    sweep.run("--set", "scheduler.max_epochs=2")
    before = sweep.outcome()
    assert "rung resume" in sweep.run(status=2).stderr
    assert sweep.outcome() == before
    assert "max_epochs: 2" in (sweep.dir / "sweep.yaml").read_text()


def test_an_open_reader_never_fails_a_sweep(tmp_path):
    sweep = Sweep(tmp_path, trials=4, space={"sleep": 0.02}, scheduler=epochs(9))
    with sweep.running() as scheduler:
        sweep.wait_for_epochs(1)
        reader = sqlite3.connect(sweep.dir / "catalog.db", isolation_level=None)
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM reports").fetchone()
        assert sweep.best()["weights"]
        while scheduler.poll() is None:
            assert sweep.best()["weights"]
        assert scheduler.returncode == 0
    sweep.resume("--trials", 5)
    reader.close()
    assert rung_json("status", sweep.dir)["states"]["completed"] == 5
