"""stop, exclude, add and set, on sweeps that are running and on those that are not."""

import csv
import io
import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

import rung as package
from harness import rung, rung_json, wait_until
from sweeps.toy import RANDOM_X, Sweep, epochs, one_each

HANG_AT_3 = {"do": "hang", "epoch": 3}


def three_trials(home, **keys):
    """Trial 1 is the best, and then trial 2."""
    sweep = Sweep(home, scheduler=epochs(3), **one_each("x", [0.9, 0.3, 0.4]), **keys)
    sweep.run()
    return sweep


def changes(sweep):
    return [change["text"] for change in rung_json("status", sweep.dir)["changes"]]


def xs(sweep):
    return [trial["config"]["x"] for trial in sweep.trials()]


def test_a_stopped_trial_ends_for_good_and_keeps_its_weights(tmp_path):
    sweep = Sweep(tmp_path, scheduler=epochs(5), **one_each("fault", [HANG_AT_3, None]))
    with sweep.running(cpus=1) as scheduler:
        sweep.wait_for_epochs(2)
        assert rung("stop", sweep.dir, 0).stdout == "Stopped trial 0.\n"
        assert sweep.trials()[0]["stop_reason"] == "requested"
        assert scheduler.wait(timeout=60) == 0
    sweep.resume("--retry-failed")
    assert [(t["state"], t["epochs"], len(t["attempts"])) for t in sweep.trials()] == [
        ("stopped", 2, 1),
        ("completed", 5, 1),
    ]
    assert Path(sweep.best("--trial", 0)["weights"]).is_file()
    assert rung("stop", sweep.dir, 0, 1).stdout == "That had ended already.\n"
    assert changes(sweep) == ["stopped trial 0"]
    rung("verify", sweep.dir)


def test_a_command_that_was_answered_survives_a_kill(tmp_path):
    sweep = Sweep(tmp_path, scheduler=epochs(5), trials=1, space={"fault": HANG_AT_3, **RANDOM_X})
    with sweep.running(cpus=1) as scheduler:
        sweep.wait_for_epochs(2)
        assert rung_json("add", sweep.dir, "x=5", "fault.epoch=9")["trials"] == [1]
        scheduler.kill()
    wait_until(lambda: not sweep.processes())
    rung("stop", sweep.dir, 0)  # Which the dead scheduler left as running.
    sweep.resume()
    assert [(t["state"], t["epochs"]) for t in sweep.trials()] == [("stopped", 2), ("completed", 5)]
    assert xs(sweep)[1] == 5


def test_a_request_to_a_scheduler_that_dies_is_carried_out_once(tmp_path):
    sweep = Sweep(tmp_path, scheduler=epochs(5), trials=1, space={"fault": HANG_AT_3, **RANDOM_X})
    with sweep.running(cpus=1) as scheduler:
        sweep.wait_for_epochs(2)
        scheduler.send_signal(signal.SIGSTOP)
        with subprocess.Popen(["rung", "add", sweep.dir, "x=5"]) as command:
            wait_until(lambda: list(sweep.dir.glob(".rung/requests/*.request")))
            scheduler.kill()
            assert command.wait(timeout=60) == 0
    assert changes(sweep) == ["added trial 1, with x=5"]


def test_an_excluded_trial_is_out_of_every_ranking_until_it_is_taken_back(tmp_path):
    objectives = {"val_loss": "min", "size": "min"}
    sweep = three_trials(tmp_path, objectives=objectives, derived={"extra": {"size": "x"}})
    assert "trial 2" in rung("exclude", sweep.dir, 1).stdout
    assert sweep.best()["trial"] == 2
    assert [each["trial"] for each in sweep.best("--top", 3)] == [2, 0]
    assert [each["trial"] for each in sweep.best("--pareto")] == [2]
    assert 1 not in [
        each["trial"] for each in sweep.best("--metric", "digest", "--mode", "max", "--top", 3)
    ]
    assert [t.get("excluded", False) for t in sweep.trials()] == [False, True, False]
    assert sweep.sql("SELECT trial FROM trial_results WHERE best_value IS NOT NULL") == [(0,), (2,)]
    table = csv.DictReader(io.StringIO(rung("trials", sweep.dir, "--csv").stdout))
    assert [row["excluded"] for row in table] == ["false", "true", "false"]
    rung("export", sweep.dir, "--tensorboard", tmp_path / "board")
    assert sorted(os.listdir(tmp_path / "board")) == ["000000", "000002"]
    assert "--undo" in rung("best", sweep.dir, "--trial", 1, status=1).stderr

    assert rung_json("prune", sweep.dir, "--keep", 1)["trials"] == [0]
    rung("exclude", sweep.dir, 1, "--undo")
    assert sweep.best()["trial"] == 1
    assert Path(sweep.best()["weights"]).is_file()
    assert changes(sweep) == ["excluded trial 1", "took back trial 1"]


def test_an_excluded_trial_no_longer_holds_a_place_on_a_rung(tmp_path):
    sweep = Sweep(
        tmp_path,
        scheduler={"type": "asha", "min_epochs": 1, "max_epochs": 3, "reduction_factor": 3},
        **one_each("x", [0.3, 0.5, 0.6, 0.7]),
    )
    sweep.run(cpus=1)
    assert [trial["epochs"] for trial in sweep.trials()] == [3, 1, 1, 1]
    rung("exclude", sweep.dir, 0)
    sweep.resume(cpus=1)
    assert [trial["epochs"] for trial in sweep.trials()] == [3, 3, 1, 1]


@pytest.mark.parametrize("search", ["auto", "tpe"])
def test_the_searcher_knows_nothing_of_an_excluded_trial(tmp_path, search):
    def after(name, loss, exclude):
        sweep = Sweep(
            tmp_path,
            name,
            search=search,
            scheduler=epochs(1),
            trials=12,
            space={"folds": [0], **RANDOM_X},
            baseline={"x": 0.9, "folds": [loss]},
        )
        sweep.run("--set", "trials=0")
        if exclude:
            rung("exclude", sweep.dir, 0)
        sweep.resume("--trials", 16, cpus=1)
        return xs(sweep)

    assert after("good", -9, False) != after("bad", 9, False)
    assert after("good-out", -9, True) == after("bad-out", 9, True)


def test_excluding_a_repeat_excludes_its_configuration(tmp_path):
    sweep = three_trials(tmp_path, repeats=2)
    repeats = [trial["trial"] for trial in sweep.trials() if trial["config"]["x"] == 0.3]
    assert len(repeats) == 2
    assert rung_json("exclude", sweep.dir, repeats[1])["trials"] == repeats
    assert sweep.best()["config"]["x"] == 0.4


def test_an_added_trial_goes_next_and_trains_in_full(tmp_path):
    space = {"sleep": 0.05, "y": {"uniform": [0, 1]}, **RANDOM_X}
    sweep = Sweep(
        tmp_path, trials=6, space=space, derived={"z": "2 * x"}, scheduler={"max_epochs": 9}
    )
    with sweep.running(cpus=1) as scheduler:
        sweep.wait_for_epochs(1)
        scheduler.send_signal(signal.SIGSTOP)
        started = len(sweep.trials())
        with subprocess.Popen(["rung", "add", sweep.dir, "x=7", "--from", "0"]) as command:
            wait_until(lambda: list(sweep.dir.glob(".rung/requests/*.request")))
            scheduler.send_signal(signal.SIGCONT)
            assert command.wait(timeout=60) == 0
        assert scheduler.wait(timeout=60) == 0
    trials = sweep.trials()
    (added,) = [trial for trial in trials if trial["config"]["x"] == 7]
    assert len(trials) == 7
    assert added["trial"] <= started + 1
    assert (added["state"], added["epochs"]) == ("completed", 9)
    assert added["config"] == {**trials[0]["config"], "x": 7, "z": 14}


def test_a_variation_of_another_option_leaves_the_old_options_values(tmp_path):
    options = [
        {"type": "sgd", "momentum": {"uniform": [0, 1]}},
        {"type": "adam", "eps": {"uniform": [2, 3]}},
    ]
    sweep = Sweep(
        tmp_path,
        trials=1,
        scheduler=epochs(1),
        space={"optimizer": {"choice": options}, **RANDOM_X},
        start_with=[{"optimizer": {"type": "sgd"}}],
    )
    sweep.run()
    assert "rung resume" in rung("add", sweep.dir, "optimizer.type=adam", "--from", 0).stdout
    first, second = (trial["config"] for trial in sweep.trials())
    assert second["x"] == first["x"]
    assert second["optimizer"].keys() == {"type", "eps"}
    assert rung_json("status", sweep.dir)["state"] == "interrupted"


@pytest.mark.parametrize("search", ["random", "auto", "tpe"])
def test_a_space_changes_under_way(tmp_path, search):
    sweep = Sweep(
        tmp_path,
        search=search,
        trials=1,
        scheduler=epochs(3),
        space={"fault": HANG_AT_3, **RANDOM_X},
    )
    with sweep.running() as scheduler:
        sweep.wait_for_epochs(2)
        change = [
            "space.x=uniform(2,3)",
            "space.fault=null",
            "space.y={choice: [a, b]}",
            "trials=14",
        ]
        rung("set", sweep.dir, *change)
        wait_until(lambda: sweep.states().count("completed") == 13)
        assert sweep.states()[0] == "running"
        rung("stop", sweep.dir, 0)
        assert scheduler.wait(timeout=60) == 0
    assert all(2 <= x <= 3 for x in xs(sweep)[1:])
    assert {trial["config"].get("y") for trial in sweep.trials()} == {None, "a", "b"}
    assert "choice" in (sweep.dir / "sweep.yaml").read_text()
    assert "set space.x=" in rung("status", sweep.dir).stdout
    rung("verify", sweep.dir)


def test_the_searcher_keeps_what_it_learnt_when_a_range_is_widened(tmp_path):
    sweep = Sweep(tmp_path, search="auto", trials=20, scheduler=epochs(1), space=RANDOM_X)
    sweep.run(cpus=1)
    sweep.resume("--set", "space.x=uniform(-2,1)", "--trials", 26, cpus=1)
    assert sum(abs(x - 0.3) < 0.15 for x in xs(sweep)[20:]) >= 3


def test_a_grid_that_gains_a_choice_trains_only_the_new_points(tmp_path):
    space = {"x": {"choice": [1, 2]}, "y": {"choice": [1, 2]}}
    sweep = Sweep(tmp_path, search="grid", scheduler=epochs(1), space=space)
    sweep.run()
    rung("set", sweep.dir, "space.x={choice: [0, 1, 2]}")
    sweep.resume()
    points = [(trial["config"]["x"], trial["config"]["y"]) for trial in sweep.trials()]
    assert sorted(points) == [(x, y) for x in (0, 1, 2) for y in (1, 2)]


@pytest.mark.parametrize("limit", ["limits.epoch_timeout=1s", "limits.time=1s"])
def test_a_limit_takes_hold_of_trials_under_way(tmp_path, limit):
    sweep = Sweep(
        tmp_path, scheduler=epochs(5), limits={"retries": 0}, **one_each("fault", [HANG_AT_3, None])
    )
    with sweep.running() as scheduler:
        sweep.wait_for_epochs(7)
        rung("set", sweep.dir, limit)
        assert scheduler.wait(timeout=60) == 0
    assert sweep.trials()[0]["epochs"] == 2


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["stop", 0, 9], "no trial 9"),
        (["exclude", "1,2"], "'1,2' is no trial's id"),
        (["add", "xx=1"], "'xx' is not in the space"),
        (["add", "x"], "NAME=VALUE"),
        (["add", "x=1", "--from", 9], "no trial 9"),
        (["set", "trials=2"], "3 have started"),
        (["set", "trials=9"], "only 3 points"),
        (["set", "limits.time=1h", "space.x=uniform(2,1)"], "space.x"),
        (["set", "metric=other"], "start a new sweep"),
        (["set", "resources.cpus=2"], "rung resume DIR --set"),
    ],
)
def test_what_cannot_be_done_changes_nothing(tmp_path, words, message):
    sweep = three_trials(tmp_path)
    before = sweep.trials(), sweep.sql("SELECT * FROM sweep")
    assert message in rung(words[0], sweep.dir, *words[1:], status=2).stderr
    assert (sweep.trials(), sweep.sql("SELECT * FROM sweep")) == before
    assert not changes(sweep)
    assert not list(sweep.dir.glob(".rung/requests/*"))


@pytest.mark.system
def test_only_the_owner_can_steer(tmp_path):
    sweep = Sweep(tmp_path, scheduler=epochs(5), **one_each("fault", [HANG_AT_3]))
    with sweep.running():
        sweep.wait_for_epochs(2)
        rung("set", sweep.dir, "limits.retries=4")
        (tmp_path / "request").write_text(json.dumps({"stop": [0]}))
        shutil.chown(tmp_path / "request", "nobody")
        (tmp_path / "request").rename(sweep.dir / ".rung/requests/0-a.request")
        rung("set", sweep.dir, "limits.retries=5")  # Requests are served in order.
        shutil.chown(sweep.dir / "catalog.db", "daemon")
        assert "another user's sweep" in rung("stop", sweep.dir, 0, status=1).stderr
        assert sweep.states() == ["running"]


def test_python_has_a_method_for_each(tmp_path):
    toy = Sweep(tmp_path, trials=2, scheduler=epochs(2), space=RANDOM_X)
    toy.run()
    sweep = package.Sweep(toy.dir)
    winner = sweep.best()
    assert sweep.exclude(winner).best().trial != winner.trial
    assert sweep.exclude(winner, undo=True).best().trial == winner.trial
    assert (sweep.add(x=0.3, from_trial=winner), sweep.add({"x": 1e-7})) == (2, 3)
    sweep.stop(3).set({"space.x": package.uniform(4, 5)}, trials=3).resume()
    assert toy.states() == ["completed", "completed", "completed", "stopped", "completed"]
    assert xs(toy)[2:4] == [0.3, 1e-7]
    assert 4 <= xs(toy)[4] <= 5
    with pytest.raises(package.RungError, match="not in the space"):
        sweep.add(y=1)
