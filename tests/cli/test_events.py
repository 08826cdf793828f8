"""What a program that drives rung gives it, and hears from it."""

import json
import os

from harness import rung, rung_json, wait_until
from sweeps.toy import RANDOM_X, Sweep, one_each

AS_JSON = os.environ | {"RUNG_EVENTS": "json"}


def events_of(done):
    return [json.loads(line) for line in done.stderr.splitlines()]


def test_events_name_the_folder_and_the_trials_that_fail(tmp_path):
    sweep = Sweep(tmp_path, **one_each("fault", [None, {"do": "raise", "epoch": 1}]))
    sweep.dir.mkdir()
    done = rung(
        "run", "-", "--dir", sweep.dir, "--numbered", input=sweep.file.read_text(), env=AS_JSON
    )
    events = {event["type"]: event for event in events_of(done)}
    assert events["created"]["folder"] == f"{sweep.dir}-2" and "started" in events
    failed = rung_json("trials", f"{sweep.dir}-2", "--where", "state=failed")[0]
    assert (events["trial_failed"]["trial"], events["trial_failed"]["error"]) == (
        1,
        failed["error"],
    )


def test_a_mistake_in_settings_from_standard_input_is_named_by_its_key(tmp_path):
    settings = json.dumps({"command": ["true"], "space": {"a": {"lr": {"uniform": [2, 1]}}}})
    (event,) = events_of(rung("run", "-", input=settings, env=AS_JSON, cwd=tmp_path, status=2))
    assert event["type"] == "error" and event["text"].startswith("rung: space.a.lr")


def test_stop_returns_once_the_sweep_can_be_resumed(tmp_path):
    sweep = Sweep(tmp_path, space=RANDOM_X, trials=1_000_000)
    with sweep.running() as scheduler:
        wait_until(lambda: list(sweep.dir.glob("trials/*/best.pt")))
        assert "has stopped" in rung("stop", sweep.dir).stdout
        assert rung_json("status", sweep.dir)["state"] == "interrupted"
        assert scheduler.wait() == 130
    assert "not running" in rung("stop", sweep.dir).stdout
