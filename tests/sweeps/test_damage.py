"""Damaged files, `rung verify`, and bounding the disk."""

import sqlite3
from pathlib import Path

import pytest

from harness import rung, rung_json
from sweeps.toy import RANDOM_X, Sweep, epochs, one_each


def damage(path):
    Path(path).write_text(Path(path).read_text()[::-1])


def test_damaged_weights_are_never_handed_out(tmp_path):
    sweep = Sweep(tmp_path, scheduler=epochs(9))
    sweep.run()
    damage(sweep.best()["weights"])
    assert "fails its checksum" in rung("best", sweep.dir).stderr
    assert (sweep.best()["epoch"], sweep.best()["metrics"]["age"]) == (9, 9)
    damage(sweep.best()["weights"])
    assert "no intact checkpoint" in rung("best", sweep.dir, status=1).stderr


@pytest.mark.parametrize(("damaged", "restart"), [(1, 7), (2, 0)])
def test_a_damaged_checkpoint_is_never_loaded(tmp_path, damaged, restart):
    sweep = Sweep(tmp_path, scheduler=epochs(9), limits={"retries": 0})
    straight = Sweep(tmp_path, "straight", scheduler=epochs(11))
    sweep.run()
    straight.run()
    for checkpoint in sweep.checkpoints()[-damaged:]:
        damage(checkpoint / "weights.pt")
    assert "fails its checksum" in sweep.resume("--trial", 0, "--epochs", 11).stderr
    assert sweep.trials()[0]["attempts"][-1]["from_epoch"] == restart
    assert sweep.outcome() == straight.outcome()


def test_verify_finds_what_is_wrong_and_repair_mends_it(tmp_path):
    sweep = Sweep(tmp_path, scheduler=epochs(9), **one_each("x", [0.3, 0.31]))
    sweep.run()
    first, second = sweep.dir / "trials/000000", sweep.dir / "trials/000001"
    damage(first / "checkpoints/000007-1/weights.pt")
    (second / "checkpoints/000009-1/state.pt").unlink()
    (second / "checkpoints/000010-1.partial").mkdir()
    (second / "config.json").unlink()
    (second / "notes.txt").write_text("mine")

    problems = rung_json("verify", sweep.dir, status=1)["problems"]
    assert {(problem["kind"], Path(problem["path"])) for problem in problems} == {
        ("damaged", first / "checkpoints/000007-1/weights.pt"),
        ("damaged", first / "best.pt"),
        ("missing", second / "checkpoints/000009-1/state.pt"),
        ("missing", second / "config.json"),
        ("stray", second / "checkpoints/000010-1.partial"),
        ("stray", second / "notes.txt"),
    }
    rung("verify", sweep.dir, "--repair")
    rung("verify", sweep.dir)
    assert [(best["trial"], best["epoch"]) for best in sweep.best("--top", 2)] == [(1, 7), (0, 9)]
    assert (sweep.dir / "lost+found/000001/notes.txt").read_text() == "mine"


def from_the_future(catalog):
    connection = sqlite3.connect(catalog)
    connection.execute("PRAGMA user_version = 99")
    connection.close()


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (from_the_future, "newer version"),
        (lambda catalog: catalog.write_bytes(b""), "damaged"),
        (lambda catalog: catalog.write_bytes(b"<html>" * 999), "damaged"),
        (lambda catalog: catalog.write_bytes(catalog.read_bytes()[:9000]), "damaged"),
    ],
)
def test_a_damaged_or_newer_catalog_is_refused_untouched(tmp_path, spoil, words):
    def files():
        return {path: path.read_bytes() for path in sweep.dir.rglob("*") if path.is_file()}

    sweep = Sweep(tmp_path)
    sweep.run()
    spoil(sweep.dir / "catalog.db")
    before = files()
    for command in (["best"], ["resume"], ["verify", "--repair"], ["prune", "--keep", 1]):
        assert words in rung(*command, sweep.dir, status=1).stderr
    assert files() == before


def test_keep_trials_bounds_the_whole_sweep(tmp_path):
    checkpoints = {"keep_trials": 2, "track": {"digest": "max"}}
    sweep = Sweep(tmp_path, trials=20, space=RANDOM_X, checkpoints=checkpoints)
    sweep.run()
    ranked = sweep.best("--top", 20)
    winner = sweep.best("--metric", "digest")
    holders = {int(path.parent.parent.name) for path in sweep.checkpoints()}
    assert holders == {ranked[0]["trial"], ranked[1]["trial"], winner["trial"]}
    assert {best["trial"] for best in ranked if best["weights"]} == holders
    assert len(ranked) == 20 and winner["weights"]
    rung("verify", sweep.dir)


def test_prune(tmp_path):
    sweep = Sweep(tmp_path, **one_each("x", [0.9, 0.3, 0.5, 0.8]))
    sweep.run()
    before, metrics = sweep.checkpoints(), sweep.metrics()
    assert "--keep" in rung("prune", sweep.dir, status=2).stderr
    assert rung_json("prune", sweep.dir, "--keep", 2, "--dry-run")["trials"] == [0, 3]
    assert sweep.checkpoints() == before
    rung("prune", sweep.dir, "--keep", 2)
    assert [bool(best["weights"]) for best in sweep.best("--top", 4)] == [True, True, False, False]
    assert sweep.metrics() == metrics
    rung("verify", sweep.dir)


def test_prune_keeps_everything_if_the_winner_is_damaged(tmp_path):
    sweep = Sweep(tmp_path, scheduler=epochs(1), **one_each("x", [0.9, 0.3]))
    sweep.run()
    damage(sweep.best()["weights"])
    assert "--repair" in rung("prune", sweep.dir, "--keep", 1, status=1).stderr
    assert sweep.best()["trial"] == 0


def test_weights_survive_the_loss_of_the_state_beside_them(tmp_path):
    sweep = Sweep(tmp_path, scheduler=epochs(2))
    sweep.run()
    (sweep.checkpoints()[0] / "state.pt").unlink()
    weights = Path(sweep.best()["weights"]).read_text()
    sweep.resume("--trial", 0, "--epochs", 3)
    assert (sweep.dir / "lost+found/000000/checkpoints/000002-1/weights.pt").read_text() == weights


def test_a_trial_whose_checkpoints_are_all_lost_can_be_trained_again(tmp_path):
    sweep = Sweep(tmp_path, scheduler=epochs(2))
    sweep.run()
    before = sweep.outcome()
    damage(sweep.best()["weights"])
    rung("verify", sweep.dir, "--repair")
    assert "were lost" in rung("best", sweep.dir, status=1).stderr
    sweep.resume("--trial", 0, "--epochs", 2)
    assert sweep.outcome() == before
