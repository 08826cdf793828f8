"""`rung simulate`, on curves small enough to work out by hand."""

import gzip
import json
import sys

import pytest

from harness import rung, rung_json

NINE = [{"x": x, "losses": [x + 1 / epoch for epoch in range(1, 10)]} for x in range(9)]
GRID = {"search": "grid", "space": {"x": {"int": [0, 8]}}}


def table_text(rows):
    names = [name for name in rows[0] if name != "losses"]
    epochs = [f"val_loss_{epoch + 1}" for epoch in range(len(rows[0]["losses"]))]
    lines = [names + epochs, *([row[name] for name in names] + row["losses"] for row in rows)]
    return "".join(",".join(map(str, line)) + "\n" for line in lines)


@pytest.fixture
def command(tmp_path):
    def write(sweep, table):
        file, curves = tmp_path / "sweep.yaml", tmp_path / "curves.csv"
        file.write_text(json.dumps(sweep))
        curves.write_bytes(table if isinstance(table, bytes) else table_text(table).encode())
        return ["simulate", file, "--curves", curves]

    return write


def test_asha_trains_the_best_third_at_each_rung(command):
    result = rung_json(*command(GRID, NINE))
    assert (result["trials"], result["epochs"], result["seconds"]) == (9, 9 + 3 * 2 + 6, 21)
    assert result["best"] == {
        "seconds": 21,
        "epochs": 21,
        "trial": 0,
        "epoch": 9,
        "value": 1 / 9,
        "config": {"x": 0},
    }
    assert (result["state"], result["busy"]) == ("finished", 1)


def test_curves_in_another_encoding_need_its_name(command):
    words = command(GRID, table_text([{"név": "é"} | row for row in NINE]).encode("cp1252"))
    assert "line 1 is not text in UTF-8" in rung(*words, status=2).stderr
    assert rung_json(*words, "--encoding=windows-1252")["best"]["value"] == 1 / 9


def test_a_slow_trial_leaves_the_other_slots_idle(command):
    rows = [{"x": x, "epoch_seconds": 9 if x == 0 else 1, "losses": [x, x]} for x in range(9)]
    sweep = GRID | {"scheduler": {"type": "none", "max_epochs": 2}}
    result = rung_json(*command(sweep, rows), "--slots", 3, "--launch-seconds", 2)
    assert result["seconds"] == 20
    assert result["busy"] == pytest.approx((18 + 8 * 2) / (3 * 20))
    assert result["busy_until_last_trial"] == pytest.approx((10 + 6 * 2) / (3 * 12))
    busy_slots = [period["busy"] * 3 for period in result["timeline"]]
    assert busy_slots == pytest.approx([0, 3, 1, 3, 1, 3, 1, 3, 1, 1])
    assert [period["best"] for period in result["timeline"]] == [None, *[1] * 4, *[0] * 5]


@pytest.mark.parametrize("search", ["random", "tpe"])
@pytest.mark.parametrize("pause", [True, False])
def test_no_slot_waits_while_new_trials_remain(command, search, pause):
    rows = [row | {"epoch_seconds": 1.7 ** (row["x"] * 4 % 9)} for row in NINE]
    sweep = GRID | {"search": search, "trials": 1200, "scheduler": {"pause": pause}}
    result = rung_json(*command(sweep, rows), "--slots", 500)
    assert result["busy_until_last_trial"] == pytest.approx(1)
    assert result["busy"] < 0.95


@pytest.mark.parametrize(
    ("setting", "state", "epochs"),
    [
        ("limits.total_epochs=5", "limited", 5),
        ("limits.time=15s", "limited", 7),
        ("scheduler.target=0.5", "finished", 4),
    ],
)
def test_limits_and_targets_end_it(command, setting, state, epochs):
    rows = [row | {"epoch_seconds": 2} for row in NINE]
    result = rung_json(*command(GRID, rows), "--set", setting)
    assert (result["state"], result["epochs"]) == (state, epochs)


def test_a_metric_may_be_maximised(command):
    result = rung_json(*command(GRID | {"mode": "max"}, NINE))
    assert (result["best"]["trial"], result["best"]["value"]) == (8, 9)


@pytest.mark.parametrize(
    ("config", "row"),
    [
        ({"lr": 4e-3, "net": {"act": "relu"}, "bias": True}, 1),  # Nearer 1e-2 only in logarithm.
        ({"lr": 2e-3, "net": {"act": "relu"}, "bias": True}, 0),
        ({"lr": 1e-3, "net": {"act": "gelu"}, "bias": True}, 2),
        ({"lr": 1e-3, "net": {"act": "relu"}, "bias": False}, 3),
    ],
)
def test_a_trial_replays_the_nearest_row(command, config, row):
    space = {
        "lr": {"loguniform": [1e-4, 1]},
        "net": {"act": {"choice": ["relu", "gelu"]}},
        "bias": {"choice": [True, False]},
    }
    table = b"lr,net.act,bias,val_loss_1\n1e-3,relu,TRUE,0\n1e-2,relu,TRUE,1\n"
    table += b"1e-1,GELU,TRUE,2\n1e-1,relu,FALSE,3\n"
    sweep = {"trials": 1, "space": space, "start_with": [config], "scheduler": {"max_epochs": 1}}
    assert rung_json(*command(sweep, table))["best"]["value"] == row


def test_a_table_from_a_spreadsheet_gives_the_same_result(command):
    clean = rung_json(*command(GRID, NINE))
    text = "Curves\n\n" + table_text(NINE).upper().replace(",", ";").replace(".", ",")
    saved = text.replace("\n", "\r\n").encode("utf-8-sig")
    assert rung_json(*command(GRID, saved)) == clean
    assert rung_json(*command(GRID, gzip.compress(saved))) == clean


def test_diverged_curves_are_never_best(command):
    rows = [{"x": x, "losses": [bad] * 9} for x, bad in enumerate(["nan", "-inf", ""])]
    assert rung_json(*command(GRID, rows + NINE[3:]))["best"]["trial"] == 3
    assert "no simulated epoch had a finite val_loss" in rung(*command(GRID, rows), status=1).stderr


def test_the_summary_names_the_best_trial_and_what_the_curves_lack(command):
    done = rung(*command(GRID, NINE), "--set", "space.depth={choice: [1]}")
    assert "9 trials and 21 epochs" in done.stdout
    assert "Best val_loss: 0.11111" in done.stdout
    assert "do not record depth" in done.stderr
    assert "each epoch takes 1 s" in done.stderr


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (b"x,loss_1\n1,2\n", [], "no column 'val_loss_1'"),
        (b"x,val_loss_1\n1,2\n", [], "add --set scheduler.max_epochs=1"),
        (table_text(NINE).splitlines()[0].encode(), [], "no rows"),
        ([*NINE, {"x": 1, "losses": ["soon"] * 9}], [], "row 11, column 'val_loss_1'"),
        ([*NINE, {"x": "", "losses": [1] * 9}], [], "row 11, column 'x'"),
        ([NINE[0] | {"epoch_seconds": 0}], [], "row 2, column 'epoch_seconds'"),
        (NINE, ["--slots", 0], "--slots is 0"),
        (NINE, ["--launch-seconds=-1"], "--launch-seconds is -1"),
        (NINE, ["--set", "search=random", "--set", "trials=1e9"], "limits.total_epochs"),
        (NINE, ["--set", "space.x={int: [8, 0]}"], "reversed"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_is_named(command, table, options, message):
    assert message in rung(*command(GRID, table), *options, status=2).stderr


TRAINER = """
import rung

def train(trial):
    for epoch in trial.epochs():
        if trial.id == 4:
            raise ValueError("out of luck")
        loss = (trial.config["x"] - 0.3) ** 2 + (1 + trial.id % 3) / (10 * epoch)
        trial.report({"val_loss": loss}, save=lambda folder: (folder / "state").write_text("."))
        if trial.id == 7:
            return

rung.main(train)
"""


def test_a_sweep_replays_as_it_ran(tmp_path):
    (tmp_path / "train.py").write_text(TRAINER)
    file, folder = tmp_path / "sweep.yaml", tmp_path / "run"
    space = {"x": {"uniform": [0, 1]}}
    sweep = {"search": "tpe", "space": space, "command": [sys.executable, "train.py"]}
    file.write_text(json.dumps(sweep))
    rung("run", file, "--dir", folder, "--cpus", 1, "--set", "trials=24")

    replay, best = rung_json("simulate", folder), rung_json("best", folder)
    assert (replay["trials"], replay["unrecorded_epochs"]) == (24, 0)
    assert replay["epochs"] == len(rung_json("metrics", folder))
    assert [replay["best"][key] for key in ("trial", "epoch", "config", "value")] == [
        best["trial"],
        best["epoch"],
        best["config"],
        best["metrics"]["val_loss"],
    ]

    unstopped = rung("simulate", file, "--curves", folder, "--set", "scheduler.type=none")
    assert "past the end of a recorded curve" in unstopped.stderr


@pytest.mark.parametrize(
    ("setting", "lines"),
    [
        ("trials=2", ["about 10 epochs in all, against 18", "each rung: about 2, 1, 1"]),
        ("scheduler.type=none", ["Expect 81 epochs in all"]),
        ("limits.total_epochs=5", ["will end the sweep sooner, after 5"]),
    ],
)
def test_check_says_what_a_sweep_will_cost(tmp_path, setting, lines):
    file = tmp_path / "sweep.yaml"
    file.write_text(json.dumps(GRID | {"command": [sys.executable]}))
    said = rung("check", file, "--set", setting).stdout
    assert [line for line in lines if line not in said] == []
