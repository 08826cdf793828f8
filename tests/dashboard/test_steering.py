"""Changing a sweep from the page, and how the page follows changes."""

import json
import sys
from collections.abc import Callable
from pathlib import Path

import pytest
from selenium.webdriver import Keys

from dashboard.browser import Browser
from dashboard.steps import change_catalog, chosen_by_the_command, drag_along
from harness import rung, rung_json, wait_until
from sweeps.samples import MARKUP, dashboard
from sweeps.toy import RANDOM_X, Sweep, epochs

pytestmark = pytest.mark.system


def confirm(browser, verb):
    """Returns what the page then says that it has done."""
    browser.click("dialog button", verb)
    wait_until(lambda: not browser.texts("dialog") or browser.text("dialog .error"))
    browser.settle()
    return browser.text("dialog .error") or browser.text(".done")


def test_a_running_sweep_is_steered(browser, runs, page_of):
    space = {**RANDOM_X, "note": {"choice": ["a", "1"]}, "sleep": 0.05}
    sweep = Sweep(runs, "steered", trials=3, space=space, scheduler=epochs(5000))
    with sweep.running(cpus=1):
        sweep.wait_for_epochs(2)
        browser.open(page_of(sweep) + "&trial=0")
        browser.click("main button", "Vary")
        browser.retype('[aria-label="x"]', "much")
        assert "number" in confirm(browser, "Add trial")
        browser.retype('[aria-label="x"]', "1.5")
        browser.retype('[aria-label="note"]', json.dumps(MARKUP))
        assert confirm(browser, "Add trial").startswith("Added trial 1, from trial 0, with ")
        assert MARKUP in browser.text(".done") and browser.texts("img") == []
        assert sweep.trials()[1]["config"] == {"x": 1.5, "note": MARKUP, "sleep": 0.05}

        browser.click("main button", "Stop")
        browser.press(Keys.ESCAPE)
        assert browser.texts("dialog") == [] and sweep.states()[0] == "running"
        browser.click("main button", "Stop")
        assert confirm(browser, "Stop") == "Stopped trial 0. "
        wait_until(lambda: sweep.states() == ["stopped", "running"])

        browser.press("1")
        browser.click("main button", "Change the search")
        browser.retype('[aria-label="trials to draw"]', "6")
        browser.retype('[aria-label="x from"]', "7")
        assert "7" in confirm(browser, "Apply") and browser.texts("dialog") != []
        browser.retype('[aria-label="x to"]', "8")
        assert confirm(browser, "Apply") == "Set trials=6 space.x.uniform=[7, 8]. "
        assert "of 7" in browser.text(".tiles") and len(browser.texts("#changes p")) == 3

        browser.press("4")
        for trial in (0, 1):
            browser.click(f'[aria-label="Compare trial {trial}"]')
        browser.click("main button", "Exclude")
        assert confirm(browser, "Exclude") == "Excluded trials 0, 1. "
        wait_until(lambda: browser.column("trial")[0] == "2")
        assert 7 <= float(browser.column("x")[0]) <= 8
    assert browser.errors() == []


def test_an_excluded_trial_leaves_every_view(browser, runs, page_of, tmp_path):
    rules = {"objectives": {"val_loss": "min", "digest": "max"}}
    sweep = Sweep(runs, "excluded", trials=6, space=RANDOM_X, scheduler=epochs(2), **rules)
    sweep.run()
    gone = sweep.best()["trial"]
    browser.open(page_of(sweep))
    rung("exclude", sweep.dir, gone)
    best = sweep.best()["trial"]
    wait_until(lambda: browser.text("#best a") == f"Trial {best}")
    assert f"-trial-{best}-" in browser.download("Download weights").name

    rung("report", sweep.dir, "--out", tmp_path / "report.html")
    for address in [page_of(sweep), f"{(tmp_path / 'report.html').as_uri()}#where=x>0"]:
        for view, chart in [
            ("overview", "Learning curves"),
            ("overview", "Best value over time"),
            ("parameters", "val_loss against x"),
            ("trade-offs", "Trade-offs"),
        ]:
            browser.open(f"{address}&view={view}")
            drawn = {id for trace in browser.chart(chart) for id in trace["customdata"]}
            assert drawn == set(range(6)) - {gone}, chart
        browser.open(f"{address}&view=trials")
        assert (
            browser.column("trial")[-1] == str(gone) and "excluded" in browser.column("state")[-1]
        )
        browser.open(f"{address}&trial={gone}")
        assert "Excluded" in browser.text() and browser.texts("a[href^=api]") == []
    assert browser.errors() == []


def test_a_report_and_a_read_only_page_have_no_controls(browser, mixed, tmp_path):
    rung("report", mixed.dir, "--out", tmp_path / "report.html")
    with dashboard(mixed.dir, "--read-only") as served:
        for address in [served, (tmp_path / "report.html").as_uri()]:
            for place in ["view=overview", "view=trials&compare=1", "trial=1"]:
                browser.open(f"{address}#{place}")
                assert browser.text() and browser.texts("[data-key^=steer]") == []


def test_the_baseline_and_the_advice(browser, runs, page_of):
    space = {"x": {"uniform": [0.5, 1]}, "wd": {"loguniform": [1e-6, 1e-2]}}
    keys = {"baseline": {"x": 0.9, "wd": 0}, "search": "random", "scheduler": epochs(4)}
    sweep = Sweep(runs, "advised", trials=40, space=space, **keys)
    sweep.run()
    browser.open(page_of(sweep) + "&where=trial>0")
    lead = 0.39 - sweep.best()["metrics"]["val_loss"]
    assert f"Trial 0 has val_loss 0.39. This trial is ahead by {lead:.3g} (" in browser.text(
        ".baseline"
    )
    baseline = browser.chart("Learning curves")[-2]
    assert (baseline["line"]["dash"], set(baseline["customdata"])) == ("dash", {0})

    # A logarithmic axis has no place of its own for the baseline's 0.
    browser.open(page_of(sweep) + "&view=parameters")
    points, axis = (
        browser.chart("val_loss against wd")[0],
        browser.chart("val_loss against wd", "layout")["xaxis"],
    )
    assert points["x"][points["customdata"].index(0)] == axis["tickvals"][0] == min(points["x"]) > 0
    assert axis["ticktext"][0] == browser.texts('[data-name="wd"] text')[0] == "0"

    browser.press("1")
    assert "crowd the lower end of x" in browser.text("#advice")
    assert "still improving at epoch 4" in browser.text("#advice")
    browser.click("main button", "Widen")
    assert "rung resume" in confirm(browser, "Apply")
    assert rung_json("status", sweep.dir)["trials"] == 61
    browser.click("main button", "Change the search")
    assert browser.find('[aria-label="x from"]').get_property("value") == "0.25"
    browser.press(Keys.ESCAPE)
    assert browser.errors() == []


def test_parameters_that_the_space_does_not_name(browser, runs, page_of):
    sweep = Sweep(runs, "defined", trials=40, search="random", space=RANDOM_X, scheduler=epochs(1))
    sweep.run()
    browser.open(page_of(sweep) + "&view=parameters")
    # As with derived values, nothing describes them. All have a depth, and half a deciding rate.
    change_catalog(
        sweep,
        """UPDATE trials SET config = json_object('depth', id % 2) WHERE id % 2 = 0;
           UPDATE trials SET config = json_object('depth', 1, 'rate',
             1e-6 / (json_extract(config, '$.x') * json_extract(config, '$.x'))) WHERE id % 2 = 1;
           UPDATE progress SET updated = updated + 1""",
    )
    wait_until(lambda: browser.texts(".titles > div") == ["depth", "rate", "val_loss"])
    browser.settle()
    assert browser.texts("#importance .bars > span")[0] == "rate"
    assert browser.chart("val_loss against rate", "layout")["xaxis"]["type"] == "log"
    assert len(browser.chart("val_loss against rate")[0]["x"]) == 20
    browser.retype("#filter", "rate>0", Keys.ENTER)
    assert browser.text("#matches").startswith("20 of 40")
    assert browser.errors() == []


ASKING_PROGRAM = """
import math, pathlib, sys, time
import rung

def wait_for(name):
    while not pathlib.Path(sys.argv[1], name).exists():
        time.sleep(0.05)

def train(trial):
    wait_for("ask")
    opt = trial.suggest_categorical("opt", ["adam", "sgd"])
    loss = abs(math.log10(trial.suggest_float("opt.lr", 1e-5, 1e-1, log=True)) + 1.2)
    if opt == "sgd":
        loss += trial.suggest_float("momentum", 0, 1) / 10
    wait_for("report")
    trial.report({"val_loss": loss})

rung.main(train)
"""


def test_values_that_trials_ask_for(
    browser: Browser, runs: Path, page_of: Callable[[Sweep], str], tmp_path: Path
) -> None:
    (tmp_path / "train.py").write_text(ASKING_PROGRAM)
    command = [sys.executable, str(tmp_path / "train.py"), str(tmp_path)]
    sweep = Sweep(runs, "asking", trials=30, command=command, scheduler=epochs(1))
    with sweep.running(cpus=1) as scheduler:
        wait_until(sweep.dir.exists)
        browser.open(page_of(sweep) + "&view=trials")
        wait_until(lambda: "running" in browser.text("tbody"))
        (tmp_path / "ask").touch()
        wait_until(lambda: "opt.lr" in browser.texts("th"))  # While one trial alone has it.
        (tmp_path / "report").touch()
        assert scheduler.wait() == 0
    configs = {trial["trial"]: trial["config"] for trial in sweep.trials()}
    sgd = {id for id, config in configs.items() if config["opt"] == "sgd"}

    rung("report", sweep.dir, "--out", tmp_path / "report.html")
    for address in [f"{(tmp_path / 'report.html').as_uri()}#", page_of(sweep) + "&"]:
        browser.open(address + "view=trials")
        wait_until(lambda: browser.text("#title .state") == "finished")
        cells = zip(browser.column("trial"), browser.column("momentum"))
        assert {int(id) for id, momentum in cells if momentum} == sgd
        browser.press("2")
        assert browser.texts(".titles > div") == ["opt", "opt.lr", "momentum", "val_loss"]
        assert browser.texts("#importance .bars > span")[0] == "opt.lr"
        # The search crowds the top of the range, so the values alone do not look logarithmic.
        assert browser.chart("val_loss against opt.lr", "layout")["xaxis"]["type"] == "log"
        drag_along(browser, "opt", 0.6, 0.9)
        assert chosen_by_the_command(sweep, browser) == sgd
        drag_along(browser, "opt.lr", 0.5, 1)
        assert set() < chosen_by_the_command(sweep, browser) <= sgd

    browser.open(f"{page_of(sweep)}&trial={min(sgd)}")
    browser.click("main button", "Vary")
    browser.retype('[aria-label="opt.lr"]', "0.5")
    assert confirm(browser, "Add trial").startswith("Added trial 30")
    sweep.resume(cpus=1)
    assert sweep.trials()[30]["config"] == {**configs[min(sgd)], "opt.lr": 0.5}
    assert browser.errors() == []
