"""The dashboard and the report, in Chromium."""

import contextlib
import shutil
import signal
import subprocess
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from selenium.webdriver import Keys

from cluster.invited import Wire
from harness import rung, wait_until
from sweeps.samples import MARKUP, dashboard, dashboard_process
from sweeps.toy import RANDOM_X, Sweep, epochs

pytestmark = pytest.mark.system

NO_VALUE = "\N{EN DASH}"
VIEWS = ["overview", "parameters", "timeline", "trials", "compare"]


def test_every_view_of_failed_and_nan_trials(browser, mixed):
    with dashboard(mixed.dir) as address:
        browser.open(address)
        assert browser.text(".tiles .highlight") == "0.5"
        assert browser.chart("Learning curves")[-1]["y"] == [3, 0.5, 2, None]
        assert browser.chart("Best value over time")[-1]["y"][-1] == 0.5

        saved = browser.download("Download weights")
        assert saved.name == "mixed-trial-2-epoch-2.pt"
        assert saved.read_bytes() == Path(mixed.best()["weights"]).read_bytes()
        assert saved.name in browser.text("pre")

        browser.press("2")
        assert "failed or not finite" in browser.text()
        assert sorted(browser.chart("val_loss against lr")[0]["y"]) == [0.5, 1.5, 4, 7, 8.5]
        assert "</s" in browser.text(".parallel") and "</scr" in browser.text(".xtick")
        assert browser.texts("main img, svg a") == []

        browser.press("3")
        assert sum(len(trace["x"]) for trace in browser.chart("Timeline of slots")[:-1]) == 6

        browser.press("4")
        assert browser.column("trial") == list("251043")
        assert {MARKUP, "nan"} <= set(browser.texts("td"))
        browser.find("th[aria-sort] button").send_keys(Keys.ENTER)
        browser.settle()
        assert browser.column("trial") == list("401523")
        browser.press("/")
        browser.press("lr<0.01 and opt.note!='é and ü'", Keys.ENTER)
        assert browser.column("trial") == list("43")

        browser.find("tbody a").send_keys(Keys.ENTER)
        browser.settle()
        assert "no good at epoch 2" in browser.text("pre.error")
        assert browser.texts("#failure pre")[1].endswith("Traceback: it went wrong here")
        assert "trials/000004/checkpoints/000001-1" in browser.text()

        browser.press(Keys.ESCAPE)
        browser.press("/")
        browser.press(Keys.END, " and size=1", Keys.ENTER)
        assert "size" in browser.text("#problem")
        assert browser.errors() == []
        fetched = browser.run("return performance.getEntriesByType('resource').map((e) => e.name)")
        api = address.partition("?")[0] + "api/"
        assert api + "sweeps" in [name.partition("?")[0] for name in fetched]
        assert [name for name in fetched if not name.startswith(api)] == []
    wait_until(lambda: "not answering" in browser.text("#problem"))


def test_the_token_opens_the_page_by_a_private_file_and_through_a_tunnel(browser, mixed):
    command = ["rung", "dashboard", mixed.dir, "--port=0"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, **pipes) as server:
        try:
            address = server.stdout.readline().strip()
            link = next(line for line in server.stderr if "file://" in line).split()[-1]
            redirect = Path(link.removeprefix("file://"))
            assert redirect.parent.stat().st_mode & 0o077 == 0
            browser.driver.get(link)
            wait_until(lambda: browser.driver.current_url == address)
            browser.settle()
            assert browser.text(".tiles .highlight") == "0.5"
            assert browser.driver.get_cookies() == []

            browser.driver.get(address.partition("?")[0])
            assert "token" in browser.text("body") and "mixed" not in browser.text("body")

            parts = urlsplit(address)
            with contextlib.closing(Wire((parts.hostname, parts.port))) as tunnel:
                browser.open(address.replace(parts.netloc, tunnel.address))
                browser.click("#best a")
                browser.reload()
                assert "epoch 3 on cpu" in browser.text("#logs")
                saved = browser.download("Download weights")
                assert saved.read_bytes() == Path(mixed.best()["weights"]).read_bytes()
                browser.driver.get("about:blank")
        finally:
            server.terminate()
    assert not redirect.exists()


def test_every_view_of_a_report_without_logs(browser, mixed, tmp_path):
    rung("report", mixed.dir, "--out", tmp_path / "report.html")
    address = (tmp_path / "report.html").as_uri()
    for view in VIEWS:
        browser.open(f"{address}#view={view}")
        assert (browser.text("#problem"), browser.errors()) == ("", [])
    browser.open(f"{address}#trial=4")
    assert "--logs" in browser.text("#failure") and "Not in this report" in browser.text("#logs")
    assert browser.column("slot")[0].startswith("host-1/")


@pytest.mark.parametrize(
    ("keys", "best"),
    [
        ({"space": {"losses": [1, 3, 2]}, "metric": "val_loss", "mode": "max"}, "3"),
        ({"space": {"losses": ["nan"] * 3}}, NO_VALUE),
        ({"space": {"fault": {"do": "raise"}}}, NO_VALUE),
    ],
    ids=["max", "all NaN", "no reports"],
)
def test_one_trial_with_nothing_varied(browser, runs, page_of, tmp_path, keys, best):
    sweep = Sweep(runs, tmp_path.name, trials=1, scheduler=epochs(3), **keys)
    sweep.run(status=None)
    address = page_of(sweep)
    browser.open(address)
    assert browser.text(".tiles .highlight") == best
    for place in [*(f"view={view}" for view in VIEWS), "trial=0"]:
        browser.open(f"{address}&{place}")
        assert (browser.text("#problem"), browser.errors()) == ("", [])


def test_the_page_ranks_as_the_commands_do_and_speaks_of_steps(browser, runs, page_of):
    space = {"folds": {"choice": [{"value": [0, 0.5, 0.4]}, {"value": [0.2, 0.1, 0.3]}]}}
    scheduler = {"type": "none", "report_every": 50, "max_steps": 120}
    sweep = Sweep(runs, "steps", search="grid", space=space, repeats=3, scheduler=scheduler)
    sweep.run()
    best = sweep.best()
    address = page_of(sweep)
    browser.open(address)
    mean = best["repeats"]["mean"]["val_loss"]
    assert float(browser.text(".tiles .highlight")) == pytest.approx(mean)
    assert f"Trial {best['trial']} at step 120" in browser.text()
    assert browser.chart("Learning curves")[-1]["x"] == [50, 100, 120, None]
    assert browser.chart("Best value over time")[-1]["y"][-1] == pytest.approx(mean)
    assert "epoch" not in browser.text(".tiles").lower()
    assert not browser.errors()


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
            first, share, *_ = browser.texts("#importance .bars > span")
            assert first == "x" and int(share[:-1]) > 60
            assert browser.errors() == []


def test_a_report_of_several_sweeps_in_both_themes(browser, mixed, tmp_path):
    for name in ["one", "old/two", "damaged"]:
        shutil.copytree(mixed.dir, tmp_path / "runs" / name)
    (tmp_path / "runs/damaged/catalog.db").write_text("not a database" * 100)
    rung("report", tmp_path / "runs", "--out", tmp_path / "report.html", "--logs")
    shutil.rmtree(tmp_path / "runs")

    dark = [{"name": "prefers-color-scheme", "value": "dark"}]
    browser.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": dark})
    browser.open((tmp_path / "report.html").as_uri())
    assert browser.column("sweep") == ["damaged", "old/two", "one"]
    assert "is damaged" in browser.text(".error")
    browser.click('[aria-label="Compare all"]')
    assert [trace["y"][-1] for trace in browser.chart("Lowest val_loss so far")] == [0.5, 0.5]
    background = "return getComputedStyle(document.body).backgroundColor"
    assert browser.run(background) == "rgb(15, 18, 26)"
    browser.find("#theme").click()
    assert browser.run(background) == "rgb(245, 246, 249)"

    for link in ["tbody a", "#best a"]:
        browser.find(link).click()
        browser.settle()
    assert "Trial 2" in browser.text(".heading")
    assert MARKUP in browser.texts("dd")
    assert '"trials/000002/checkpoints/000002-1/weights.pt"' in browser.text(".code")
    assert "epoch 3 on cpu" in browser.text("pre")
    assert browser.errors() == []


def test_the_page_says_how_old_it_is(browser, tmp_path):
    sweep = Sweep(tmp_path, trials=5000, space={**RANDOM_X, "sleep": 0.5}, scheduler=epochs(1))
    with sweep.running(cpus=1):
        sweep.wait_for_epochs(2)
        rung("report", sweep.dir, "--out", tmp_path / "report.html")
        browser.open((tmp_path / "report.html").as_uri())
        assert browser.text("#age").startswith("Report of ")
        assert browser.text("#title .state") == "was running"
        assert "Time left" not in browser.text()

        with dashboard_process(sweep.dir) as (server, address):
            browser.open(address)
            assert browser.text("#age").startswith("As of ")
            server.send_signal(signal.SIGSTOP)
            try:
                wait_until(lambda: "not answering" in browser.text("#problem"))
                assert browser.text("#title .state") == "was running"
                assert "Time left" not in browser.text()
                browser.run("scrollTo(0, 9999)")
                top = "return document.getElementById('problem').getBoundingClientRect().top"
                assert browser.run("return scrollY") > 100 and browser.run(top) == 0
                browser.press("4")
                assert "0" in browser.column("trial")
            finally:
                server.send_signal(signal.SIGCONT)
            wait_until(lambda: browser.text("#title .state") == "running")
            wait_until(lambda: browser.text("#problem") == "")
    assert browser.errors() == []


def test_the_list_of_sweeps_sorts_and_compares_those_that_are_ticked(browser, tmp_path):
    for folder, loss in [("a", 0.50002), ("b", 0.50001), ("c", 0.7)]:
        sweep = Sweep(tmp_path, folder, trials=1, space={"losses": [loss]}, scheduler=epochs(1))
        sweep.run("--set=name=same")
    with dashboard(tmp_path) as address:
        browser.open(address)
        assert "★" not in browser.text() and browser.texts(".chart") == []
        for name in "ac":
            browser.click(f'[aria-label="Compare {name}"]')
        assert browser.column("best") == ["★ 0.50002", "0.50001", "0.7"]
        assert [trace["y"][-1] for trace in browser.chart("Lowest val_loss so far")] == [
            0.50002,
            0.7,
        ]
        browser.click("th button", "best")
        assert browser.column("sweep") == ["b", "a", "c"]
        browser.click("a", "c")
        assert browser.driver.title == "c · same · rung"
        assert browser.download("Download weights").name == "c-trial-0-epoch-1.pt"
        browser.back()
        assert browser.column("sweep") == ["b", "a", "c"]
