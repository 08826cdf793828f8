"""The dashboard and the report, in Chromium."""

import shutil
from pathlib import Path

import pytest
from selenium.webdriver import ActionChains, Keys

from dashboard.browser import chromium
from harness import rung, wait_until
from sweeps.samples import MARKUP, dashboard
from sweeps.toy import RANDOM_X, Sweep, epochs

pytestmark = pytest.mark.system

NO_VALUE = "\N{EN DASH}"
FIRST_COLUMN = "tbody td:first-child"


@pytest.fixture(scope="module")
def downloads(tmp_path_factory):
    return tmp_path_factory.mktemp("downloads")


@pytest.fixture(scope="module")
def open_browser(downloads):
    with chromium(downloads) as opened:
        yield opened


@pytest.fixture
def browser(open_browser):
    yield open_browser
    open_browser.driver.get("about:blank")
    open_browser.errors()


def test_every_view_of_failed_and_nan_trials(browser, mixed, downloads):
    with dashboard(mixed.dir) as address:
        browser.open(address)
        assert browser.text(".tiles .highlight") == "0.5"
        assert browser.chart("Learning curves")[-1]["y"] == [3, 0.5, 2, None]
        assert browser.chart("Best value over time")[-1]["y"][-1] == 0.5

        browser.find("a.button").click()
        saved = downloads / "mixed-trial-2-epoch-2.pt"
        wait_until(lambda: saved.exists() and saved.stat().st_size)
        assert saved.read_bytes() == Path(mixed.best()["weights"]).read_bytes()
        assert saved.name in browser.text("pre")

        browser.press("2")
        assert "never finite" in browser.text()
        assert sorted(browser.chart("val_loss against lr")[0]["y"]) == [0.5, 1.5, 4, 7, 8.5]
        assert "</script><img" in browser.text("svg")
        assert browser.texts("main img, svg a") == []

        browser.press("3")
        assert sum(len(trace["x"]) for trace in browser.chart("Timeline of slots")) == 6

        browser.press("4")
        assert browser.texts(FIRST_COLUMN) == list("251043")
        assert {MARKUP, "nan"} <= set(browser.texts("td"))
        browser.find("th[aria-sort] button").send_keys(Keys.ENTER)
        assert browser.texts(FIRST_COLUMN) == list("401523")
        browser.press("/")
        browser.press("lr<0.01 and opt.note!='é and ü'", Keys.ENTER)
        assert browser.texts(FIRST_COLUMN) == list("43")

        browser.find("tbody a").send_keys(Keys.ENTER)
        browser.settle()
        assert "no good at epoch 2" in browser.text("pre.error")
        assert "Traceback: it went wrong here" in browser.text("pre")
        assert "trials/000004/checkpoints/000001-1" in browser.text()

        browser.press(Keys.ESCAPE)
        browser.press("/")
        browser.press(" and size=1", Keys.ENTER)
        assert "size" in browser.text("#problem")
        assert browser.errors() == []
        fetched = browser.run("return performance.getEntriesByType('resource').map((e) => e.name)")
        assert address + "api/sweeps" in [name.partition("?")[0] for name in fetched]
        assert [name for name in fetched if not name.startswith(address + "api/")] == []
    wait_until(lambda: "not answering" in browser.text("#problem"))


@pytest.mark.parametrize(
    ("keys", "best"),
    [
        ({"space": {"losses": [1, 3, 2]}, "metric": "val_loss", "mode": "max"}, "3"),
        ({"space": {"losses": ["nan"] * 3}}, NO_VALUE),
        ({"space": {"fault": {"do": "raise"}}}, NO_VALUE),
    ],
    ids=["max", "all NaN", "no reports"],
)
def test_one_trial_with_nothing_varied(browser, tmp_path, keys, best):
    sweep = Sweep(tmp_path, trials=1, scheduler=epochs(3), **keys)
    sweep.run(status=None)
    with dashboard(sweep.dir) as address:
        browser.open(address)
        assert browser.text(".tiles .highlight") == best
        for place in [
            "view=overview",
            "view=parameters",
            "view=timeline",
            "view=trials",
            "trial=0",
        ]:
            browser.open(f"{address}#{place}")
            assert (browser.text("#problem"), browser.errors()) == ("", [])


def test_a_live_sweep(browser, tmp_path):
    space = {**RANDOM_X, "idle": {"choice": ["a", "b"]}, "sleep": 0.1}
    sweep = Sweep(tmp_path, trials=5000, space=space, scheduler=epochs(1))
    with sweep.running() as scheduler:
        sweep.wait_for_epochs(2)
        with dashboard(sweep.dir) as address:
            browser.open(address)
            assert "running" in browser.text("#title")
            assert "Time left" in browser.text(".tiles")
            earlier = browser.chart("Learning curves")
            wait_until(lambda: browser.chart("Learning curves") != earlier)

            sweep.wait_for_epochs(60)
            scheduler.kill()
            browser.press("2")
            wait_until(lambda: "interrupted" in browser.text("#title"))
            browser.settle()
            first, strong, second, weak = browser.texts("#importance .bars > span")
            assert (first, second) == ("x", "idle")
            assert int(strong[:-1]) > 60 > 20 > int(weak[:-1])

            # A drag over the lower half of the first axis.
            axis = browser.find(".shapelayer path")
            drag = ActionChains(browser.driver, duration=0).move_to_element_with_offset(
                axis, -20, 0
            )
            drag.click_and_hold().move_by_offset(20, 60).move_by_offset(20, 60).release().perform()
            wait_until(lambda: browser.find("#filter").get_attribute("value").startswith("x>="))
            browser.settle()
            assert 0 < max(browser.chart("val_loss against x")[0]["x"]) < 0.6
            assert browser.errors() == []


def test_a_report_of_several_sweeps_in_both_themes(browser, mixed, tmp_path):
    for name in ["one", "old/two", "damaged"]:
        shutil.copytree(mixed.dir, tmp_path / "runs" / name)
    (tmp_path / "runs/damaged/catalog.db").write_text("not a database" * 100)
    rung("report", tmp_path / "runs", "--out", tmp_path / "report.html")
    shutil.rmtree(tmp_path / "runs")

    browser.set_scheme("dark")
    browser.open((tmp_path / "report.html").as_uri())
    assert browser.texts(FIRST_COLUMN) == ["damaged", "old/two", "one"]
    assert "is damaged" in browser.text(".error")
    assert [trace["y"][-1] for trace in browser.chart("Lowest val_loss so far")] == [0.5, 0.5]
    background = "return getComputedStyle(document.body).backgroundColor"
    assert browser.run(background) == "rgb(15, 18, 26)"
    browser.find("#theme").click()
    assert browser.run(background) == "rgb(245, 246, 249)"

    for link in ["tbody a", ".card p > a"]:
        browser.find(link).click()
        browser.settle()
    assert "Trial 2" in browser.text(".heading")
    assert MARKUP in browser.texts("dd")
    assert "epoch 3 on cpu" in browser.text("pre")
    assert browser.errors() == []
