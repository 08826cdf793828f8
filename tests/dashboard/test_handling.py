"""The page under a pointer, a finger and the keys, in Chromium and in Firefox."""

import math
import time
import zipfile

import pytest
from selenium.webdriver import Keys

import rung
from dashboard.browser import PHONE
from dashboard.steps import chosen_by_the_command, drag_along
from harness import wait_until
from sweeps.toy import Sweep, epochs

pytestmark = pytest.mark.system

LONG = "transformer_encoder_block_attention_dropout_of_the_"


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def browser_name(request):
    return request.param


@pytest.fixture(scope="module")
def many(runs, page_of):
    """Over a page of trials, on nine axes. Three digits cannot tell the values of beta apart."""
    space = {
        "lr": {"loguniform": [1e-5, 1e-1]},
        "beta": {"uniform": [0.9981, 0.9984]},
        "epochs": {"int": [1, 9]},
        "clip": {"choice": [None, 1.0, "auto"]},
        "x": {"uniform": [0, 1]},
        "width": {"choice": [64, 128, 256]},
        LONG + "query": {"uniform": [0, 1]},
        LONG + "value": {"uniform": [0, 1]},
    }
    sweep = Sweep(runs, "many", trials=110, space=space, scheduler=epochs(2))
    sweep.run()
    sweep.address = page_of(sweep)
    return sweep


def assert_between(sweep, ids, read, start, end):
    """They are the trials in that part of the range, give or take a few pixels."""
    values = {trial["trial"]: read(trial) for trial in sweep.trials()}
    low, high = min(values.values()), max(values.values())
    shares = {id: (value - low) / (high - low) for id, value in values.items()}
    assert ids >= {id for id, share in shares.items() if start <= share <= end} > set()
    assert ids <= {id for id, share in shares.items() if start - 0.02 < share < end + 0.02}


def test_a_drag_along_an_axis_filters_by_that_axis(browser, many):
    browser.open(many.address + "&view=parameters")
    for start, end in [(0.2, 0.5), (0.9, 0.6)]:  # The second takes the place of the first.
        drag_along(browser, "lr", start, end)
        ids = chosen_by_the_command(many, browser)
        assert_between(many, ids, lambda t: math.log(t["config"]["lr"]), *sorted([start, end]))

    drag_along(browser, "clip", 0.05, 0.3)
    assert browser.filter().endswith(" and clip=1.0")
    assert set() < chosen_by_the_command(many, browser) < ids

    for name, start, end, read in [
        ("beta", 0.4, 0.6, lambda trial: trial["config"]["beta"]),
        ("config.epochs", 0.3, 0.7, lambda trial: trial["config"]["epochs"]),
    ]:
        browser.click("a", "Clear the filter")
        drag_along(browser, name, start, end)
        assert_between(many, chosen_by_the_command(many, browser), read, start, end)

    browser.click("a", "Clear the filter")
    drag_along(browser, "val_loss", 0.1, 0)
    assert many.best()["trial"] in chosen_by_the_command(many, browser)
    assert browser.errors() == []


def test_choices_survive_back_and_a_reload(browser, many):
    def look():
        theme = browser.run("return document.documentElement.dataset.theme")
        return theme, browser.column("trial"), browser.text("th[aria-sort]")

    browser.open(many.address)
    browser.find("select").send_keys("age")
    browser.settle()
    browser.click("#theme")
    browser.click("#tabs a", "Trials")
    browser.click("th button", "config.epochs")
    browser.click("button", "Next")
    assert browser.column("config.epochs") == ["9"] * 10
    before = look()
    assert before[0] == "dark"

    browser.click("tbody a")
    assert browser.text(".heading").startswith(f"Trial {before[1][0]} ")
    browser.back()
    assert look() == before
    browser.reload()
    assert look() == before
    browser.back()
    assert browser.chart("Learning curves", "layout")["yaxis"]["title"]["text"] == "age"
    browser.click("#theme")


def test_typing_a_filter_and_clicking_a_tab_does_both(browser, many):
    browser.open(many.address)
    browser.click("#filter")
    browser.press("width=64")
    browser.click("#tabs a", "Trials")
    assert set(browser.column("width")) == {"64"}

    browser.click("#filter")
    browser.press(Keys.END, " and epochs>2")
    browser.click("#tabs a", "Overview")
    assert "No trial matches" in browser.text("#matches")
    assert "the parameter is config.epochs" in browser.text("#matches")
    assert "No trial that matches has a result" in browser.text("#best")
    assert browser.texts(".chart .empty:not([hidden])") == ["Nothing to show."] * 2
    assert browser.errors() == []


def test_a_filter_that_is_typed_again_holds_for_the_download(browser, many):
    where = f"width!={many.best()['config']['width']}"
    browser.open(many.address)
    browser.retype("#filter", where, Keys.ENTER)
    browser.retype("#filter", Keys.BACKSPACE)
    assert browser.text("#matches") == ""
    browser.press(where)
    saved = browser.download("Download weights")
    assert f"-trial-{many.best('--where', where)['trial']}-" in saved.name
    assert saved.name in browser.text(".code")

    for where, words in [("width=64,128", "takes one value"), ("width=64 and", "after “and”")]:
        browser.retype("#filter", where, Keys.ENTER)
        assert words in browser.text("#problem")
    browser.click("a", "Download weights")
    wait_until(lambda: "The download failed" in browser.text(".outcome"))


def test_the_keyboard_keeps_its_place_and_next_keeps_to_the_filter(browser, many):
    browser.open(many.address + "&view=trials&where=width%3D64&sort=trial:asc")
    ids = browser.column("trial")
    browser.click(f'[aria-label="Compare trial {ids[3]}"]')
    browser.press(Keys.TAB, Keys.ENTER)
    browser.press(Keys.TAB * 3)
    assert browser.focused() == "Next →"
    for id in ids[4:6]:
        browser.press(Keys.ENTER)
        assert browser.text(".heading").startswith(f"Trial {id} ")
    browser.press(Keys.ESCAPE)
    assert browser.focused() == ids[3]


def test_a_double_click_resets_the_zoom_and_opens_nothing(browser, many):
    browser.open(many.address + "&view=timeline")
    x, y = browser.centre(".nsewdrag")
    browser.drag((x - 20, y), (x + 20, y))
    assert browser.texts(".reset:not([hidden])") != []
    bar = browser.point("Timeline of slots", 0, 0)[1]
    browser.double_click((x, bar))
    time.sleep(0.6)
    assert browser.texts(".reset:not([hidden]), .heading") == []
    browser.click(".barlayer .point")
    wait_until(lambda: browser.text(".heading").startswith("Trial "))


def test_a_trial_is_excluded_and_taken_back(browser, many):
    best = many.best()["trial"]
    browser.open(f"{many.address}&trial={best}")
    for verb, done in [("Exclude", "Excluded"), ("Take back", "Took back")]:
        browser.click("main button", verb)
        browser.click("dialog button", verb)
        wait_until(lambda done=done: browser.text(".done") == f"{done} trial {best}. ")
        browser.settle()
        assert (many.best()["trial"] == best) == ("excluded" not in browser.text(".heading"))
    assert browser.errors() == []


def test_a_drag_zooms_and_a_click_opens_a_trial(browser, many):
    def span():
        low, high = browser.chart("Learning curves", "layout")["yaxis"]["range"]
        return high - low

    browser.open(many.address)
    whole, (x, y) = span(), browser.centre(".nsewdrag")
    browser.drag((x - 100, y - 40), (x + 100, y + 40))
    assert span() < whole / 2
    browser.click(".reset")
    assert span() == whole

    browser.click(".scatterlayer .trace:last-child .point")
    wait_until(lambda: browser.text(".heading").startswith("Trial "))


def overprinted(browser, selector):
    script = """const all = [...document.querySelectorAll(arguments[0])];
        const boxes = all.map((each) => each.getBoundingClientRect());
        const meet = (a, b) =>
          a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
        return all.filter((_, i) => boxes.slice(0, i).some((box) => meet(box, boxes[i])))
          .map((each) => each.textContent)"""
    return browser.run(script, selector)


def test_on_a_phone(browser, browser_name, many):
    browser.resize(PHONE)
    browser.open(many.address)
    browser.click("#home")
    best = "return document.querySelector('td b').getBoundingClientRect().right"
    assert browser.run(best) < PHONE[0]

    browser.open(many.address + "&view=trials")
    browser.run("document.querySelector('.scroll').scrollLeft = 9999")
    assert browser.run("return document.querySelector('td a').getBoundingClientRect().left") > 0

    browser.open(many.address + "&view=parameters")
    assert browser.run("return document.documentElement.scrollWidth") <= PHONE[0]
    assert len(set(browser.texts(".titles > div"))) == 9
    assert overprinted(browser, ".titles > div, .parallel text") == []
    drag_along(browser, "width", 0.4, 0.95, pointer="touch")
    assert browser.filter() == "width>=128"

    for view, chart in [("parameters", ".parallel"), ("overview", ".nsewdrag")]:
        browser.open(f"{many.address}&view={view}")
        x, y = browser.centre(chart)
        top = browser.run("return scrollY")
        browser.drag((x, y + 80), (x + 15, y - 80), pointer="touch")
        assert (browser.filter(), browser.texts(".reset:not([hidden])")) == ("", [])
        if browser_name == "chromium":  # The touches that Firefox is sent never scroll anything.
            assert browser.run("return scrollY") > top + 50
    assert browser.errors() == []


def test_downloads_and_the_log_while_the_best_trial_improves(browser, browser_name, runs, page_of):
    space = {"losses": {"value": list(range(2000, 0, -1))}, "sleep": 0.1}
    sweep = Sweep(runs, f"improving-{browser_name}", trials=1, space=space, scheduler=epochs(2000))
    with sweep.running(cpus=1):
        sweep.wait_for_epochs(1)
        address = page_of(sweep)
        browser.open(address)
        assert not browser.find(".offer button").is_displayed()  # It would copy another epoch.
        saved = browser.download("Download weights")
        report = sweep.metrics()[int(saved.stem.split("-")[-1]) - 1]
        assert int(saved.read_text()[:8], 16) == report["metrics"]["digest"]
        shown = browser.text("#best")
        wait_until(lambda: browser.text("#best") != shown)
        assert saved.name in browser.text(".code")
        with zipfile.ZipFile(browser.download("Whole folder")) as archive:
            assert [name.split("/")[1] for name in archive.namelist()] == [
                "state.pt",
                "weights.pt",
            ]

        browser.open(address + "&trial=0")
        log = browser.box("#logs pre")
        browser.drag((log["x"] + 14, log["bottom"] - 40), (log["x"] + 90, log["bottom"] - 20))
        selected, heading = browser.run("return `${getSelection()}`"), browser.text(".heading")
        assert "epoch" in selected
        wait_until(lambda: browser.text(".heading") != heading)
        assert browser.run("return `${getSelection()}`") == selected
        shown = browser.text("#logs")
        browser.click(".heading")
        wait_until(lambda: browser.text("#logs") != shown)
    assert browser.errors() == []


def test_in_a_notebook(browser, mixed, tmp_path):
    frame = rung.Sweep(mixed.dir).charts("trials", where="lr<0.5")._repr_html_()
    (tmp_path / "notebook.html").write_text(f"<body style='margin:0'>{frame}", "utf-8")
    browser.driver.get((tmp_path / "notebook.html").as_uri())
    browser.driver.switch_to.frame(0)
    browser.settle()
    assert browser.column("trial") == list("25143")
    browser.click("th button", "lr")
    assert browser.column("trial") == list("54321")
    browser.click("#theme")
    browser.click("#tabs a", "Overview")
    assert browser.run("return document.documentElement.dataset.theme") == "dark"
    browser.click(".offer button", "Copy")
    browser.click("#filter")
    browser.press(Keys.END)
    assert "weights.pt" in browser.paste()
    browser.driver.switch_to.default_content()
    assert browser.errors() == []
