"""What the page says when something is wrong: with a trial, with a file or with the server."""

import shutil
import sys

import pytest

from harness import wait_until
from sweeps.samples import dashboard
from sweeps.toy import Sweep, epochs, one_each

pytestmark = pytest.mark.system

PLACES = [
    "view=overview",
    "view=parameters",
    "view=timeline",
    "view=compare",
    "trial=0",
    "view=trials",
]

FAILING_SCRIPT = """
import os, sys, traceback
print("val_loss=1")
try:
    {}["handled"]
except KeyError:
    traceback.print_exc()
print("going on", flush=True)
if sys.argv[1] == "killed":
    os.kill(os.getpid(), 9)
for depth in range(200):
    exec(f"def layer{depth}(): layer{depth + 1}()")
def layer200(): 1 / 0
try:
    layer0()  # the user's own line
except ZeroDivisionError as error:
    raise ValueError("no good") from error
"""


def test_the_error_card_has_the_whole_traceback_of_the_failure(browser, runs, page_of, tmp_path):
    (tmp_path / "train.py").write_text(FAILING_SCRIPT)
    script = {"run": [sys.executable, str(tmp_path / "train.py"), "$end"]}
    keys = {"script": script, "scheduler": epochs(2), "limits": {"retries": 0}}
    sweep = Sweep(runs, "tracebacks", **one_each("end", ["raised", "killed"]), **keys)
    sweep.run(status=None)
    browser.open(page_of(sweep) + "&trial=0")
    traceback = browser.texts("#failure pre")[1]
    assert browser.text("#failure h3") == "Traceback" and traceback.startswith("Traceback")
    assert "the user's own line" in traceback and traceback.endswith("ValueError: no good")
    assert "handled" not in traceback
    browser.open(page_of(sweep) + "&trial=1")
    assert browser.text("#failure h3") == "The last that it printed"
    assert browser.texts("#failure pre")[1] == "going on"


def test_a_hung_trial_is_flagged_in_every_view(browser, runs, page_of):
    space = {"fault": {"do": "hang", "epoch": 2}}
    sweep = Sweep(runs, "hung", trials=1, space=space, scheduler=epochs(2))
    with sweep.running(cpus=1):
        sweep.wait_for_epochs(1)
        browser.open(page_of(sweep))
        wait_until(lambda: browser.text("#notices"))
        for place in PLACES:
            browser.open(f"{page_of(sweep)}&{place}")
            assert "Trial 0 is slow: epoch 2 has taken" in browser.text("#notices")
        assert browser.column("state") == ["running slow"]
        browser.click("#home")
        assert "slow trial" in browser.text()


def test_damage_is_flagged_in_every_view_and_errors_stop_the_clock(browser, mixed, tmp_path):
    copy = shutil.copytree(mixed.dir, tmp_path / "runs/copy")
    damaged = "trials/000002/checkpoints/000002-1/weights.pt"
    (copy / damaged).write_text("0" * 64)
    with dashboard(tmp_path / "runs") as address:
        browser.open(address)
        assert "damaged checkpoint" in browser.column("state")[0]
        for place in PLACES:
            browser.open(f"{address}#sweep=copy&{place}")
            assert browser.text("#notices").startswith(damaged)
        assert "damaged checkpoint" in browser.column("state")[0]

        catalog = (copy / "catalog.db").read_bytes()
        (copy / "catalog.db").write_text("not a database" * 100)
        wait_until(lambda: "is damaged" in browser.text("#problem"))
        age, banner = browser.text("#age"), browser.text("#problem")
        wait_until(lambda: browser.text("#problem") != banner)
        assert browser.text("#age") == age and "how things stood" in banner
        (copy / "catalog.db").write_bytes(catalog)
        wait_until(lambda: browser.text("#problem") == "" and browser.text("#age") != age)
    assert browser.errors() == []
