"""From a table as it comes to predictions, through `rung`, with scikit-learn as the judge."""

import csv
import io
import json
import os
import re
import subprocess

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from data.tables.other_environment import onnx_outputs, programs
from harness import ROOT, SHARED, rung, rung_json
from rung import Sweep

QUICK = ("--trials=3", "--set=scheduler.max_epochs=2", "--cpus=1")


def make_orders(count, seed):
    random = np.random.default_rng(seed)
    minutes = pd.to_timedelta(random.integers(0, 10**6, count), unit="min")
    rows = pd.DataFrame(
        {
            "order_id": 1000 * (seed + 1) + random.permutation(count),
            "shop": random.choice(["north", "=south", 'the "new", one', "7"], count),
            "weight": random.lognormal(size=count).round(3),
            "longitude": random.normal(-122, 0.5, count).round(4),
            "placed": pd.Timestamp("2022-01-01") + minutes,
            "gift": random.random(count) < 0.3,
            "remark": [f"leave it at door {n}" for n in random.permutation(count)],
        }
    )
    weekend = rows.placed.dt.dayofweek >= 5
    noise = random.normal(0, 20, count)
    rows["price"] = 5000 + 100 * rows.weight + 300 * (rows.shop == "north") + 200 * weekend + noise
    for column in ("shop", "weight", "placed"):
        rows.loc[random.random(count) < 0.1, column] = None
    return rows


ORDERS = make_orders(300, 0)
ORDERS.loc[::50, "price"] = None
NEW = make_orders(40, 1)
NEW.loc[:2, "shop"] = "west"
NEW.loc[3, ["longitude", "weight"]] = None, 1e6


@pytest.fixture(scope="module")
def tuned(tmp_path_factory):
    """The folder in which `rung tune` made `run`."""
    folder = tmp_path_factory.mktemp("tuned")
    ORDERS.to_csv(folder / "orders.csv", index=False)
    NEW.to_csv(folder / "new.csv", index=False)
    options = ("--dir=run", "--set=trainer.data.test=0.2", *QUICK)
    rung("tune", "orders.csv", "--target", "price", *options, cwd=folder)
    return folder


def predict(sweep, source, out, *options, **more):
    done = rung("predict", sweep, "--input", source, "--out", out, *options, **more)
    return pd.read_csv(out), done


def write_sweep(folder, rows, target, data=(), **settings):
    rows.to_csv(folder / "rows.csv", index=False)
    trainer = {
        "data": {"train": {"csv": "rows.csv", "target": target}, **dict(data)},
        "model": [{"linear": 16}, "relu", {"linear": "auto"}],
        "optimizer": {"type": "adam", "lr": 0.01},
        "loss": settings.pop("loss", "cross_entropy"),
    }
    sweep = {"scheduler": {"type": "none", "max_epochs": 3}, "trainer": trainer, **settings}
    (folder / "sweep.yaml").write_text(json.dumps(sweep))
    return folder / "sweep.yaml"


def test_check_shows_what_becomes_of_each_column_of_the_file_that_tune_wrote(tuned):
    done = rung("check", tuned / "run.yaml")
    uses = {line.split()[0]: line.split()[1] for line in done.stdout.splitlines()}
    assert [uses[name] for name in ORDERS] == [
        *("left", "category", "number", "number", "date", "number", "left", "target")
    ]
    assert "left out 6 rows without a target" in done.stderr
    assert "'remark' is free text" in done.stderr


def test_raw_rows_are_predicted_in_the_targets_units(tuned, tmp_path):
    files = (tuned / "run", tuned / "new.csv", tmp_path / "out.csv")
    out, done = predict(*files, "--id", "order_id", "--json")
    assert list(out) == ["order_id", "price"]
    assert out.order_id.tolist() == NEW.order_id.tolist()
    assert metrics.r2_score(NEW.price[4:], out.price[4:]) > 0.3
    assert "3 cells with a category that the model does not know, such as 'west'" in done.stderr
    scores = json.loads(done.stdout)["scores"]["ensemble"]
    assert scores["mae"] == pytest.approx(metrics.mean_absolute_error(NEW.price, out.price), 1e-5)


def test_an_ensemble_takes_each_member_from_another_fold(tuned, tmp_path):
    out, done = predict(tuned / "run", tuned / "new.csv", tmp_path / "out.csv", "--top=3", "--json")
    assert list(out) == ["price", "price_std"]
    trials = {trial["trial"]: trial for trial in rung_json("trials", tuned / "run")}
    members = [trials[number] for number in json.loads(done.stdout)["trials"]]
    assert members[0]["trial"] == rung_json("best", tuned / "run")["trial"]
    for key in ("configuration", "repeat"):
        assert len({member[key] for member in members}) == 3


def test_the_printed_program_takes_the_same_rows(tuned, tmp_path):
    expected = predict(tuned / "run", tuned / "new.csv", tmp_path / "out.csv")[0].price
    program = {"__name__": "__main__"}
    exec(rung("best", tuned / "run", "--code").stdout, program)
    as_text = list(csv.DictReader(io.StringIO((tuned / "new.csv").read_text())))
    for rows in (NEW, as_text):
        np.testing.assert_allclose(program["predict"](rows)[:, 0], expected, rtol=1e-6)
    with pytest.raises(ValueError, match="column 'placed' holds '10/1/2024'"):
        program["predict"]([as_text[0] | {"placed": "10/1/2024"}])


def test_predict_asks_whether_the_day_or_the_month_comes_first(tuned, tmp_path):
    def predicted(dates, *options, **more):
        NEW[4 : 4 + len(dates)].assign(placed=dates).to_csv(tmp_path / "in.csv", index=False)
        files = ("--input", tmp_path / "in.csv", "--out", tmp_path / "out.csv")
        done = rung("predict", tuned / "run", *files, *options, **more)
        return done.stderr if more else pd.read_csv(tmp_path / "out.csv").price[0]

    october = predicted(["2022-10-01"])
    assert "--date-order dmy or mdy" in predicted(["10/1/2022"], status=2)
    assert predicted(["10/1/2022"], "--date-order=mdy") == october
    assert predicted(["10/1/2022"], "--date-order=dmy") != october
    assert predicted(["10/1/2022", "10/13/2022"]) == pytest.approx(october)


def test_a_table_in_another_encoding_is_read_once_that_is_named(tmp_path):
    cities = ["Москва", "Тверь"] * 30
    rows = pd.DataFrame({"широта": np.arange(60) % 2 + np.arange(60) / 200, "город": cities})
    for encoding in ("cp1251", "koi8-r", "utf-8", "utf-16"):
        rows.to_csv(tmp_path / f"{encoding}.csv", index=False, encoding=encoding)
    tune = ("tune", "cp1251.csv", "--target=город", "--dir=run", "--trials=1", *QUICK[1:])
    refusal = rung(*tune, cwd=tmp_path, status=2).stderr
    assert "cp1251.csv: line 1 is not text in UTF-8" in refusal and "--encoding" in refusal
    rung(*tune, "--encoding=windows-1251", cwd=tmp_path)
    for name, options in {
        "cp1251": {},
        "utf-8": {},
        "utf-16": {},
        "koi8-r": {"encoding": "koi8-r"},
    }.items():
        Sweep(tmp_path / "run").predict(tmp_path / f"{name}.csv", out=tmp_path / "o.csv", **options)
        assert pd.read_csv(tmp_path / "o.csv").prediction.tolist() == cities


def test_a_measurement_is_predicted_as_one_without_a_loss(tmp_path):
    rows = ORDERS[["order_id", "weight", "longitude", "price"]].dropna()
    file = write_sweep(tmp_path, rows, "price", loss=None)
    rung("run", file, "--dir", tmp_path / "run", "--cpus=1")
    assert rung_json("best", tmp_path / "run")["metrics"]["val_rmse"] < 1.2 * rows.price.std()
    fitted = json.loads((tmp_path / "run" / "preprocessing.json").read_text())
    assert fitted["columns"] == ["weight", "longitude"]


def test_a_rerun_covers_the_folds_evenly(tmp_path):
    data = {"validation": {"folds": 3}}
    file = write_sweep(tmp_path, ORDERS, "price", data, loss="mse", repeats=4)
    rung("run", file, "--dir", tmp_path / "run", "--cpus=1")
    (row,) = rung_json("rerun", tmp_path / "run", "--seeds=2", "--cpus=1")
    assert row["repeats"]["count"] == 3
    old = {t["repeat"]: t["metrics"]["val_loss"] for t in rung_json("trials", tmp_path / "run")}
    assert row["source"]["value"] == pytest.approx(((old[0] + old[3]) / 2 + old[1] + old[2]) / 3)


@pytest.mark.system
def test_the_onnx_guides_program_agrees_with_predict(tmp_path):
    def numbered(rows):
        return rows.assign(door=np.resize([2, 4, 7], len(rows)), weight=rows.weight.fillna(-999))

    train = {"csv": "rows.csv", "target": "price", "columns": {"door": "category"}, "missing": -999}
    file = write_sweep(tmp_path, numbered(ORDERS), "price", {"train": train}, loss="mse")
    rung("run", file, "--dir", tmp_path / "run", "--cpus=1")
    rung("best", tmp_path / "run", "--out", tmp_path / "model.onnx")
    (tmp_path / "preprocessing.json").unlink()
    rows = numbered(NEW[4:]).astype({"door": object})
    rows.loc[4:7, "door"] = ["007", "4.0", None, 9]
    rows.to_csv(tmp_path / "new.csv", index=False)
    expected = predict(tmp_path / "run", tmp_path / "new.csv", tmp_path / "out.csv")[0].price

    guide = (ROOT / "docs/guides/onnx.md").read_text()
    (code,) = re.findall(r"```python\n(.*?)```", guide, re.DOTALL)
    printed = subprocess.check_output([programs() / "python", "-I", "-c", code], cwd=tmp_path)
    np.testing.assert_allclose(np.ravel(json.loads(printed)), expected, rtol=1e-6)
    program = {"__name__": "model"}
    exec(rung("best", tmp_path / "run", "--code").stdout, program)
    np.testing.assert_allclose(program["predict"](rows)[:, 0], expected, rtol=1e-6)


@pytest.mark.system
def test_onnx_takes_raw_values(tuned, tmp_path):
    fitted = json.loads((tuned / "run" / "preprocessing.json").read_text())
    raw = NEW.assign(
        shop=NEW.shop.map({name: i for i, name in enumerate(fitted["categories"]["shop"])}),
        placed=(NEW.placed - pd.Timestamp("1970-01-01")) / pd.Timedelta(days=1),
    )
    raw.loc[:1, "shop"] = [-1, 99]
    outputs = onnx_outputs(tuned / "run", raw[fitted["columns"]], tmp_path, "--top=3")[:, 0]
    expected = predict(tuned / "run", tuned / "new.csv", tmp_path / "out.csv", "--top=3")[0].price
    # float32 has no finer step at 5,000 than 0.0005, so the unit is the target's deviation.
    np.testing.assert_allclose(outputs, expected, rtol=0, atol=1e-5 * fitted["target_std"][0])


def test_the_test_rows_can_be_changed_without_changing_anything_else(tmp_path):
    def run(name, rows):
        file = write_sweep(tmp_path, rows, "price", {"test": 0.2, "stratify": False}, loss="huber")
        rung("run", file, "--dir", tmp_path / name, "--cpus=1")
        curve = [epoch["metrics"] for epoch in rung_json("metrics", tmp_path / name)]
        return curve, (tmp_path / name / "preprocessing.json").read_text()

    before = run("first", ORDERS)
    test = ("predict", tmp_path / "first", "--test", "--id=order_id", "--out")
    scores = rung_json(*test, tmp_path / "out.csv")["scores"]
    assert scores["rows"] == 59
    assert "is the sweep's data" in rung(*test, tmp_path / "rows.csv", status=2).stderr
    changed = ORDERS.copy()
    tested = changed.order_id.isin(pd.read_csv(tmp_path / "out.csv").order_id)
    changed.loc[tested, ["shop", "weight", "price"]] = "elsewhere", 1e9, 0
    assert run("second", changed) == before


def test_metrics_over_two_ranks_are_in_the_targets_units(tmp_path):
    NEW[4:].to_csv(tmp_path / "held.csv", index=False)
    data = {"validation": {"csv": "held.csv"}}
    file = write_sweep(tmp_path, ORDERS, "price", data, loss="mse", resources={"ranks": 2})
    rung("run", file, "--dir", tmp_path / "run", "--cpus=2")
    out = predict(tmp_path / "run", tmp_path / "held.csv", tmp_path / "out.csv")[0]
    reported = rung_json("best", tmp_path / "run")["metrics"]
    for name, judge in {
        "val_loss": metrics.mean_squared_error,
        "val_mae": metrics.mean_absolute_error,
        "val_rmse": metrics.root_mean_squared_error,
        "val_r2": metrics.r2_score,
    }.items():
        assert reported[name] == pytest.approx(judge(NEW.price[4:], out.price), rel=1e-4)


@pytest.mark.parametrize("top", [1, 2])
def test_the_winners_are_refitted_on_every_row(tuned, tmp_path, top):
    done = rung("rerun", tuned / "run", "--all-data", "--top", top, "--dir", tmp_path / "all")
    assert "Data: 294 training rows" in done.stderr
    fitted = json.loads((tmp_path / "all" / "preprocessing.json").read_text())
    assert fitted["target_mean"] == [pytest.approx(ORDERS.price.mean())]
    best = rung_json("best", tmp_path / "all")
    assert sorted(best["metrics"]) == ["parameters", "train_loss"]
    winners = [each["config"] for each in rung_json("best", tuned / "run", "--top", top)]
    best["config"].pop("stop_epoch", None)
    assert best["config"] in winners
    out = predict(tmp_path / "all", tuned / "new.csv", tmp_path / "out.csv", "--top", top)[0]
    assert metrics.r2_score(NEW.price[4:], out.price[4:]) > 0.3


def test_python_scores_the_test_rows_and_refits_on_every_row(tmp_path):
    ORDERS.to_csv(tmp_path / "orders.csv", index=False)
    options = ["--target=price", "--set=trainer.data.test=0.2", "--dir=run", *QUICK]
    rung("tune", "orders.csv", *options, cwd=tmp_path)
    sweep = Sweep(tmp_path / "run")
    assert sweep.predict(test=True)["rows"] == round(0.2 * ORDERS.price.count())
    refitted = sweep.rerun(all_data=True, cpus=1)
    assert refitted.folder.name == "run-all"
    assert sorted(refitted.best().metrics) == ["parameters", "train_loss"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("orders.csv", "--target", "prize"), "did you mean 'price'?"),
        (("orders.csv", "--target", "remark"), "is this the right column?"),
        (("orders.csv", "--target", "shop", "--task", "regression"), "column 'shop'"),
        (("orders.csv",), "--target COLUMN"),
        (("nowhere.csv", "--target", "price"), "does not exist"),
    ],
)
def test_tune_refuses_before_it_writes_anything(tuned, arguments, message):
    assert message in rung("tune", *arguments, cwd=tuned, status=2).stderr
    assert not (tuned / "runs").exists()


def test_tune_says_how_to_explain_a_stray_word_without_a_sweep_file(tmp_path):
    rows = ORDERS.astype({"longitude": object})
    rows.loc[1, "longitude"] = "unknown"
    rows.to_csv(tmp_path / "orders.csv", index=False)
    tune = ("tune", "orders.csv", "--target=gift", *QUICK)
    refusal = rung(*tune, cwd=tmp_path, status=2).stderr
    assert "row 3, column 'longitude': 'unknown' is not a number" in refusal
    assert "--set trainer.data.train.missing=WORD" in refusal
    rung(*tune, "--set=trainer.data.train.missing=unknown", cwd=tmp_path)
    fitted = json.loads((tmp_path / "runs" / "orders" / "preprocessing.json").read_text())
    assert "longitude" in fitted["flagged"]
    assert fitted["task"] == "classes"


def test_folds_need_repeats(tmp_path):
    file = write_sweep(tmp_path, ORDERS, "shop", {"validation": {"folds": 4}})
    assert "add `repeats: 4`" in rung("check", file, status=2).stderr


@pytest.mark.system
def test_parquet_reads_as_its_csv_does(tuned, tmp_path):
    convert = (
        "import sys; from pyarrow import csv, parquet;"
        "options = csv.ConvertOptions(auto_dict_encode=True);"
        "table = csv.read_csv(sys.argv[1], convert_options=options);"
        "parquet.write_table(table, sys.argv[2], row_group_size=100)"
    )
    for name in ("orders", "new"):
        files = (tuned / f"{name}.csv", tmp_path / f"{name}.parquet")
        subprocess.run([programs() / "python", "-c", convert, *files], check=True)
    with_arrow = {"env": os.environ | {"PATH": f"{programs()}{os.pathsep}{os.environ['PATH']}"}}

    def checked(*more, **options):
        return rung("check", tuned / "run.yaml", *more, **options)

    other = f"--set=trainer.data.train.csv={tmp_path / 'orders.parquet'}"
    assert checked(other, **with_arrow).stdout == checked().stdout
    assert "pip install pyarrow" in checked(other, status=2).stderr
    from_csv = predict(tuned / "run", tuned / "new.csv", tmp_path / "out.csv")[0]
    files = (tuned / "run", tmp_path / "new.parquet", tmp_path / "out.csv")
    assert predict(*files, **with_arrow)[0].equals(from_csv)
    files[1].write_bytes(files[1].read_bytes()[:-100])
    assert "new.parquet: pyarrow says" in predict(*files, status=2, **with_arrow)[1].stderr


def test_the_example_tells_a_penguins_sex(tmp_path):
    file = ROOT / "examples" / "penguins" / "sweep.yaml"
    rung("run", file, "--set=trials=3", "--dir", tmp_path / "run", "--cpus=1")
    assert rung_json("predict", tmp_path / "run", "--test")["scores"]["ensemble"]["auc"] > 0.85


@pytest.mark.shared
def test_only_alive_gives_titanics_target_away(tmp_path):
    file = write_sweep(tmp_path, pd.read_csv(SHARED / "tables" / "titanic.csv"), "survived")
    (note,) = rung("check", file).stderr.splitlines()
    assert "'alive' is the target 'survived' under another spelling" in note
