"""--where, --sort, --limit, --csv and the SQL views."""

import contextlib
import csv
import io
import math
import sqlite3

import pytest

from harness import rung, rung_json
from sweeps.samples import MARKUP, MIXED_LOSSES
from sweeps.toy import Sweep, epochs


def ids(sweep, *arguments):
    return [trial["trial"] for trial in rung_json("trials", sweep.dir, *arguments)]


def csv_rows(*arguments):
    return list(csv.DictReader(io.StringIO(rung(*arguments, "--csv").stdout)))


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ("lr<0.01", [3, 4, 5]),
        ("lr <= 1e-2 and state == completed", [2, 3, 5]),
        ("val_loss>=4", [0, 1, 4]),
        ("val_loss=nan", [3]),
        ("best_epoch=null", [3]),
        ("no_value=true", [3]),
        ("state!=completed", [4]),
        ("opt.note='é and ü' and trial>0", [5]),
        ('opt.note="=1+2"', [1]),
        ("config.fault.epoch=2", [4]),
        ("opt.note=\"x' OR '1'='1\"", []),
    ],
)
def test_where(mixed, where, expected):
    assert ids(mixed, "--where", where) == expected


def test_sort_and_limit(mixed):
    assert ids(mixed, "--sort", "val_loss") == [2, 5, 1, 0, 4, 3]
    assert ids(mixed, "--sort", "val_loss:desc") == [4, 0, 1, 5, 2, 3]
    assert ids(mixed, "--sort", "age,lr", "--limit", 4) == [3, 1, 0, 2]  # age is tracked as max.
    assert ids(mixed, "--where", "lr<1", "--where", "epochs=3", "--limit", 2) == [1, 2]


def test_what_is_sorted_by_is_shown(mixed):
    def columns(keys):
        head, first, *_ = rung("trials", mixed.dir, "--sort", keys).stdout.splitlines()
        return dict(list(zip(head.split(), first.split()))[3 : head.split().index("CONFIG")])

    assert columns("age,lr:desc") == {"val_loss": "7", "age": "3", "lr": "1"}
    assert columns("best_epoch") == {"val_loss": "8.5", "best_epoch": "1"}
    assert columns("val_loss,state,epochs") == {"val_loss": "0.5"}


def test_best_where(mixed):
    assert mixed.best("--where", "lr<0.01")["trial"] == 5
    assert "no trial that matches" in rung("best", mixed.dir, "--where", "lr>5", status=1).stderr


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--where", "val_los<1"], "did you mean 'val_loss'?"),
        (["--where", "state=complete"], "did you mean 'completed'?"),
        (["--where", "lr"], "lacks a comparison"),
        (["--where", "lr<"], "lacks a value"),
        (["--where", "lr<small"], "not a number"),
        (["--where", "lr<1 or lr>2"], "not joined by 'and'"),
        (["--where", "opt.note='a"], "closing quote"),
        (["--where", "lr=1 and"], "after 'and'"),
        (["--where", "lr=0.1,0.01"], "takes one value"),
        (["--where", "lr!=1e-3x"], "lr is a number"),
        (["--sort", "lrr"], "did you mean 'lr'?"),
        (["--limit", "0"], "1 or more"),
        (["--json", "--csv"], "choose one"),
    ],
)
def test_bad_queries(mixed, arguments, words):
    assert words in rung("trials", mixed.dir, *arguments, status=2).stderr


def test_tables_cannot_steer_a_terminal(mixed):
    table = rung("trials", mixed.dir).stdout
    assert "\x1b" not in table and "\\x1b[2J" in table
    assert len(table.splitlines()) == 7


def test_trials_csv(mixed):
    rows = csv_rows("trials", mixed.dir)
    assert [row["opt.note"] for row in rows[:4]] == ["plain", "'=1+2", MARKUP, 'a,"b"\nc']
    assert [float(row["lr"]) for row in rows] == [t["config"]["lr"] for t in mixed.trials()]
    assert [row["val_loss"] for row in rows] == ["7", "4", "0.5", "nan", "8.5", "1.5"]
    assert "no good at epoch 2" in rows[4]["error"]


def test_csv_headings_stay_distinct(tmp_path):
    sweep = Sweep(tmp_path, trials=1, space={"epochs": 70, "age": 5}, scheduler=epochs(1))
    sweep.run()
    (row,) = csv_rows("trials", sweep.dir, "--where", "config.epochs=70 and metrics.age=1")
    names = ["epochs", "config.epochs", "age", "metrics.age"]
    assert [row[name] for name in names] == ["1", "70", "5", "1"]


def test_metrics_csv(mixed):
    rows = csv_rows("metrics", mixed.dir, "--trial", 5)
    assert [(row["epoch"], row["val_loss"]) for row in rows] == [
        ("1", "1.5"),
        ("2", "inf"),
        ("3", "2.5"),
    ]
    assert len(csv_rows("metrics", mixed.dir)) == len(mixed.metrics())


def test_sql_views(mixed):
    with contextlib.closing(sqlite3.connect(mixed.dir / "catalog.db")) as catalog:

        def query(sql):
            return catalog.execute(sql).fetchall()

        results = query("SELECT trial, state, best_epoch, best_value FROM trial_results ORDER BY 1")
        assert results[2:5] == [
            (2, "completed", 2, 0.5),
            (3, "completed", None, None),
            (4, "failed", 1, 8.5),
        ]
        parameters = dict(query("SELECT name, value FROM trial_parameters WHERE trial = 2"))
        assert (parameters["opt.note"], parameters["lr"]) == (MARKUP, 0.01)
        curve = "SELECT value FROM epoch_metrics WHERE metric = 'val_loss' AND trial = {}"
        curve += " ORDER BY epoch"
        assert [value for (value,) in query(curve.format(0))] == MIXED_LOSSES[0]
        assert query(curve.format(3)) == [(None,)] * 3
        assert query(curve.format(5))[1] == (math.inf,)
        files = dict(query("SELECT path, bytes FROM checkpoint_files"))
    on_disk = mixed.dir.glob("trials/*/checkpoints/*/*")
    assert "trials/000002/checkpoints/000002-1/weights.pt" in files
    assert files == {str(path.relative_to(mixed.dir)): path.stat().st_size for path in on_disk}
