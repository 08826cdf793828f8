"""Which result wins: last epochs, repeats, several objectives and constraints."""

import csv
import io
import statistics
from pathlib import Path

import pytest

from harness import rung, rung_json
from sweeps.toy import RANDOM_X, Sweep, epochs, one_each


def these(*configs):
    """Sweep keys that give trial i the i-th configuration."""
    names = {name for config in configs for name in config}
    space = {name: {"choice": [{"value": each[name]} for each in configs]} for name in names}
    return {"space": space, "start_with": configs, "trials": len(configs)}


def test_rank_by_last_does_not_take_the_luckiest_epoch(tmp_path):
    losses = [[0.07, 0.2, 0.105], [0.1, 0.1, 0.09], [0.01, 0.01, "nan"]]
    sweep = Sweep(tmp_path, rank_by="last", scheduler=epochs(3), **one_each("losses", losses))
    sweep.run()
    top = sweep.best("--top", 5)
    assert [(best["trial"], best["epoch"]) for best in top] == [(1, 3), (0, 3)]
    assert (sweep.dir / "trials/000000/best.pt").samefile(top[1]["weights"])
    assert [path.name for path in sweep.checkpoints()] == ["000003-1"] * 3
    assert sweep.best("--metric", "age", "--mode", "min")["epoch"] == 3
    assert sweep.sql("SELECT best_value FROM trial_results") == [(0.105,), (0.09,), (None,)]
    rung("verify", sweep.dir)


def test_a_trial_cut_short_does_not_win_by_its_last_epoch(tmp_path):
    losses = [[0.1, 0.5, 0.6], [0.2, 0.9, 0.9], [0.3, 0.9, 0.9]]
    scheduler = {"max_epochs": 3, "target": 0.15}
    sweep = Sweep(tmp_path, rank_by="last", scheduler=scheduler, **one_each("losses", losses))
    sweep.run("--set", "checkpoints.keep_trials=1", cpus=1)
    assert sweep.states() == ["completed", "stopped", "stopped"]
    assert sweep.best()["metrics"]["val_loss"] == 0.6 and sweep.best()["weights"]


def test_a_configuration_ranks_by_the_mean_of_its_repeats(tmp_path):
    folds = [[0.0, 0.5, 0.4], [0.2, 0.1, 0.3]]
    sweep = Sweep(tmp_path, repeats=3, scheduler=epochs(1), **one_each("folds", folds))
    assert "2 configurations, 3 times each" in sweep.run().stderr
    trials, top = sweep.trials(), sweep.best("--top", 9)
    values = [0.15 + fold for fold in folds[1]]
    assert [best["config"]["folds"] for best in top] == folds[::-1]
    assert top[0]["repeats"]["count"] == 3
    assert top[0]["repeats"]["mean"]["val_loss"] == pytest.approx(statistics.mean(values))
    assert top[0]["repeats"]["std"]["val_loss"] == pytest.approx(statistics.stdev(values))
    assert top[0]["metrics"] == trials[top[0]["trial"]]["metrics"]

    # The digest follows from the seed alone.
    seeds = {(trial["repeat"], trial["metrics"]["digest"]) for trial in trials}
    assert len(trials) == 6 and len(seeds) == len(dict(seeds).values()) == 3
    assert len({digest for _, digest in seeds}) == 3
    query = "SELECT repeats, mean, variance FROM configuration_results WHERE metric = 'val_loss'"
    assert sweep.sql(query)[1] == pytest.approx((3, 0.35, 0.01))
    rows = list(csv.DictReader(io.StringIO(rung("trials", sweep.dir, "--csv").stdout)))
    assert [row["repeat"] for row in rows] == [str(trial["repeat"]) for trial in trials]
    assert len(rung_json("trials", sweep.dir, "--where", "repeat=2")) == 2


def test_a_value_that_every_repeat_shares_has_no_deviation(tmp_path):
    # Three times 0.1, divided by three, is not 0.1.
    sweep = Sweep(tmp_path, repeats=3, scheduler=epochs(1), **one_each("losses", [[0.1]]))
    sweep.run()
    repeats = sweep.best()["repeats"]
    assert (repeats["mean"]["val_loss"], repeats["std"]["val_loss"]) == (0.1, 0)


def test_poor_configurations_are_dropped_and_an_easy_fold_does_not_help_them(tmp_path):
    space = {"folds": [0, 1, 1, 1], **RANDOM_X}
    keys = {"trials": 12, "repeats": 4, "space": space, "scheduler": {"max_epochs": 1}}
    sweep = Sweep(tmp_path, checkpoints={"keep_trials": 1}, **keys)
    sweep.run(cpus=1)
    assert len(sweep.trials()) < 12 * 4 / 2
    sweep.resume("--trials", 16, cpus=1)
    xs = {trial["config"]["x"] for trial in sweep.trials()}
    best = sweep.best()
    assert len(xs) == 16 and best["config"]["x"] == min(xs, key=lambda x: abs(x - 0.3))
    assert best["repeats"]["count"] == 4 and best["weights"]
    assert 1 <= len(sweep.checkpoints()) <= 4
    assert "16 of 16 configurations" in rung("status", sweep.dir).stdout
    replay = rung_json("simulate", sweep.dir)["best"]
    assert replay["value"] == pytest.approx(best["repeats"]["mean"]["val_loss"])


def test_rerun_trains_the_winners_with_fresh_seeds(tmp_path):
    keys = {"trials": 9, "space": RANDOM_X, "derived": {"y": "2 * x"}, "repeats": 2}
    sweep = Sweep(tmp_path, limits={"total_epochs": 100}, **keys)
    sweep.run()
    before, winners = sweep.outcome(), sweep.best("--top", 2)
    again = Sweep(tmp_path, "again")
    rows = rung_json("rerun", sweep.dir, "--seeds", 3, "--top", 2, "--dir", again.dir)
    assert [row["config"] for row in rows] == [winner["config"] for winner in winners]
    assert [row["source"]["trial"] for row in rows] == [winner["trial"] for winner in winners]
    assert [row["repeats"]["count"] for row in rows] == [3, 3]
    assert [trial["epochs"] for trial in again.trials()] == [9] * 6
    digests = [{row["metrics"]["digest"] for row in each.metrics()} for each in (sweep, again)]
    assert not digests[0] & digests[1]
    assert sweep.outcome() == before

    assert "DEVIATION" in rung("rerun", sweep.dir, "--seeds", 1).stdout
    # The code may take a repeat for a fold, so one seed is compared with the first repeat.
    (row,) = rung_json("rerun", sweep.dir, "--seeds", 1, "--dir", tmp_path / "once")
    first = next(trial for trial in sweep.trials() if trial["config"] == row["config"])
    assert row["source"]["value"] == first["metrics"]["val_loss"]
    assert rung_json("best", f"{sweep.dir}-rerun")["repeats"]["std"]["val_loss"] is None
    assert "already holds a sweep" in rung("rerun", sweep.dir, status=2).stderr


def test_the_whole_front_is_trained_and_kept(tmp_path):
    objectives = {"val_loss": "min", "size": "max"}
    space = {"x": {"uniform": [0.3, 1]}, "waste": {"uniform": [0, 0.5]}}
    keys = {"trials": 40, "space": space, "derived": {"extra": {"size": "x - waste"}}}
    sweep = Sweep(tmp_path, objectives=objectives, checkpoints={"keep_trials": 1}, **keys)
    sweep.run(cpus=1)
    points = {t["trial"]: (t["metrics"]["val_loss"], -t["metrics"]["size"]) for t in sweep.trials()}
    unbeaten = {
        trial
        for trial, (loss, size) in points.items()
        if not any(other != (loss, size) and other[0] <= loss and other[1] <= size
                   for other in points.values())
    }  # fmt: skip
    front = sweep.best("--pareto")
    assert {best["trial"] for best in front} == unbeaten and len(front) > 3
    assert front[0] == sweep.best()
    assert {path.parent.parent.name for path in sweep.checkpoints()} == {
        f"{t:06}" for t in unbeaten
    }
    assert sweep.trials()[front[-1]["trial"]]["state"] == "completed"
    assert sweep.states().count("stopped") > 20
    assert [each["trial"] for each in rung_json("simulate", sweep.dir)["front"]] == [
        best["trial"] for best in front
    ]

    narrow = sweep.best("--pareto", "--where", "size<0.5")
    assert narrow and all(best["metrics"]["size"] < 0.5 for best in narrow)
    for path in Path(front[1]["weights"]).parent.parent.glob("*/weights.pt"):
        path.write_text("damaged")
    assert front[1]["trial"] not in [best["trial"] for best in sweep.best("--pareto")]


def test_constraints_bind_the_epoch_and_the_trial(tmp_path):
    configs = these(
        {"losses": [0.1, 0.1, 0.1], "extra": {"ms": 9}},
        {"losses": [0.5, 0.3, 0.2], "extra": {"ms": [1, 5, 6]}},
        {"losses": [0.4, 0.4, 0.4], "extra": {}},
    )
    scheduler = {**epochs(3), "target": 0.25}
    sweep = Sweep(tmp_path, constraints=["ms <= 5"], scheduler=scheduler, **configs)
    assert "trial 2 did not report ms" in sweep.run("--set", "checkpoints.keep_trials=1").stderr
    (best,) = sweep.best("--top", 3)
    assert (best["trial"], best["epoch"]) == (1, 2) and best["weights"]
    assert sweep.best("--metric", "age", "--mode", "max")["epoch"] == 2
    assert sweep.states() == ["completed"] * 3

    hopeless = Sweep(tmp_path, "hopeless", constraints="ms < 1", scheduler=epochs(3), **configs)
    hopeless.run(status=1)
    error = rung("best", hopeless.dir, status=1).stderr
    assert "The nearest is trial 1 at epoch 1, which breaks `ms < 1` with 1" in error


def test_notes_reach_the_look_ups(tmp_path):
    notes = [{"verdict": "=fine", "wrong": [1, 2]}, {"text": "x" * 70_000}]
    sweep = Sweep(tmp_path, scheduler=epochs(1), **one_each("notes", notes))
    assert "over 64 KiB" in sweep.run().stderr
    assert [trial.get("notes") for trial in sweep.trials()] == [notes[0], None]
    assert sweep.best("--where", "notes.verdict='=fine'")["notes"] == notes[0]
    assert sweep.sql("SELECT value FROM trial_notes") == [("=fine",), ("[1,2]",)]


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"objectives": {"a": "min"}, "metric": "a"}, "both `metric` and `objectives`"),
        ({"objectives": ["a", "b"]}, "a mapping of 1 to 10 metrics"),
        ({"objectives": {"a": "min", "b": "max"}, "scheduler": {"type": "median"}}, "one metric"),
        ({"constraints": ["x < 1"]}, "Put this under `require`"),
        ({"constraints": ["ms 5"]}, "lacks a comparison"),
        ({"constraints": ["ms = fast"]}, "compared with a number"),
        ({"rank_by": "final"}, "last"),
        ({"repeats": 0}, "repeats is 0"),
        ({"repeats": 2, "scheduler": {"type": "pbt", "mutate": ["x"]}}, "cannot go with pbt"),
        ({"scheduler": {"type": "pbt"}}, "add `mutate"),
        ({"scheduler": {"type": "pbt", "mutate": ["y"]}}, "does not vary 'y'"),
        ({"require": ["x > 2"]}, "forbids nearly all"),
        ({"learn_from": ["nowhere"]}, "is not a sweep folder"),
    ],
)
def test_what_cannot_work_is_refused_with_its_line(tmp_path, keys, words):
    sweep = Sweep(tmp_path, space=RANDOM_X, **keys)
    error = sweep.run(status=2).stderr
    assert words in error and "sweep.yaml:" in error and not sweep.dir.exists()


def test_a_report_must_have_every_objective(tmp_path):
    sweep = Sweep(tmp_path, objectives={"val_loss": "min", "sise": "min"})
    assert "no 'sise', which is one of the sweep's objectives" in sweep.run(status=1).stderr
