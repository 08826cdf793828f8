"""A new sweep that starts from what older ones found."""

import shutil
import statistics

from harness import rung, rung_json
from sweeps.toy import Sweep, epochs


def tried(sweep):
    return [trial["config"]["x"] for trial in sweep.trials()]


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_nothing_is_trained_twice_and_the_older_sweep_is_left_alone(tmp_path):
    def sweep(name, most, search, **keys):
        space = {"x": {"int": [0, most]}}
        return Sweep(tmp_path, name, space=space, search=search, scheduler=epochs(1), **keys)

    first = sweep("first", 3, "grid")
    first.run()
    before = contents(first.dir)
    second = sweep("second", 5, "grid", learn_from=["first"])
    output = second.run().stderr
    assert tried(second) == [4, 5] and "Learning from 4 trials of" in output
    assert f"did better: trial 0 of {first.dir}" in output
    assert contents(first.dir) == before

    shutil.rmtree(first.dir)
    for search in ("random", "tpe", "auto"):
        third = sweep(search, 6, search, learn_from="second", trials=9)
        third.run()
        assert tried(third) == [6]
    assert "that no older sweep has tried" in third.resume("--trials", 2, status=2).stderr
    assert "widen the space" in sweep("full", 5, "tpe", learn_from="second").run(status=2).stderr
    other = sweep("other", 9, "tpe", learn_from="second", metric="auc", mode="max")
    assert "reported 'auc'" in other.run(status=2).stderr


def test_the_first_trials_go_where_the_older_did_well(tmp_path):
    old = Sweep(tmp_path, "old", trials=40, space={"x": {"uniform": [-2, 2]}}, scheduler=epochs(1))
    old.run()
    space = {"x": {"uniform": [-10, 10]}, "added": {"uniform": [0, 1]}}
    keys = {"trials": 10, "space": space, "learn_from": "old", "scheduler": epochs(1)}
    new, halves = Sweep(tmp_path, "new", **keys), Sweep(tmp_path, "halves", **keys)
    new.run(cpus=1)
    assert statistics.median(abs(x - 0.3) for x in tried(new)) < 1.5  # By chance, 5.
    assert rung_json("simulate", new.dir)["best"]["config"] == new.best()["config"]

    halves.run("--set", "trials=4", cpus=1)
    shutil.rmtree(old.dir)
    halves.resume("--trials", 10, cpus=1)
    assert tried(halves) == tried(new)
    rung("verify", halves.dir)
