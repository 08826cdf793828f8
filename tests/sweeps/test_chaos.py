"""SIGKILL for the scheduler, the worker or a rank, at random moments of real sweeps.

RUNG_CHAOS_KILLS sets how many kills each kind of sweep gets, and RUNG_CHAOS_SEED where they fall.
"""

import contextlib
import json
import os
import random
import signal
import subprocess
import time

import pytest

from harness import ROOT, rung_json, wait_until
from sweeps.toy import RANDOM_X, Sweep

KILLS = int(os.environ.get("RUNG_CHAOS_KILLS", "10"))
SEED = int(os.environ.get("RUNG_CHAOS_SEED", "0"))

# The toy spends its time in checkpoints and commits; the built-in trainer in real two-rank DDP.
TOY = {"trials": 40, "space": {"sleep": 0.005, **RANDOM_X}}
RACE = {
    "trials": 12,
    "search": "auto",
    "scheduler": {"type": "auto"},
    "repeats": 3,
    "rank_by": "last",
    "space": {"sleep": 0.005, "folds": [0.2, 0, 0.1], **RANDOM_X},
    "derived": {"extra": {"size": "round(10 * x)"}},
    "require": ["x < 0.9"],
    "objectives": {"val_loss": "min", "size": "min"},
    "constraints": ["size > 0"],
}
POPULATION = {
    "space": TOY["space"],
    "scheduler": {"type": "pbt", "population": 6, "every": 2, "max_epochs": 12, "mutate": ["x"]},
}
BUILT_IN = {
    "trials": 27,
    "space": {"lr": {"loguniform": [1e-3, 1e-1]}},
    "trainer": {
        "data": {
            "train": {"csv": str(ROOT / "examples/digits/digits.csv"), "target": "label"},
            "validation": 0.1,
        },
        "model": [{"linear": 32}, "batch_norm", "relu", {"dropout": 0.2}, {"linear": 10}],
        "loss": "cross_entropy",
        "optimizer": {"type": "adamw", "lr": "$lr"},
        "batch_size": 64,
    },
}


def strike(sweep, scheduler, chance, after_progress=True):
    """Kills one process, mostly soon after some progress. Returns False if the sweep has ended."""
    if after_progress and chance.random() < 0.8:
        seen = len(sweep.metrics())
        wait_until(lambda: scheduler.poll() is not None or len(sweep.metrics()) > seen)
    time.sleep(chance.uniform(0, 0.1))
    victims = sweep.processes()
    roles = [role for role in ("scheduler", "worker", "rank") if role in victims]
    with contextlib.suppress(ProcessLookupError, IndexError):
        os.kill(chance.choice(victims[chance.choice(roles)]), signal.SIGKILL)
        return True
    return False


def assert_nothing_lost(sweep, acknowledged):
    """Returns the reports as they are now."""
    reports = sweep.metrics()
    assert reports[: len(acknowledged)] == acknowledged
    assert len({(row["trial"], row["epoch"]) for row in reports}) == len(reports)
    return reports


@pytest.mark.parametrize(
    "keys", [TOY, RACE, POPULATION, BUILT_IN], ids=["toy", "race", "population", "built-in"]
)
def test_killed_sweeps_end_as_an_undisturbed_one(tmp_path, keys):
    keys = {**keys, "resources": {"ranks": 2}, "limits": {"retries": 1000}}
    calm = Sweep(tmp_path, "calm", **keys)
    calm.run()
    chance, kills = random.Random(SEED), 0
    while kills < KILLS:
        sweep, acknowledged, status = Sweep(tmp_path, f"storm{kills}", **keys), [], None
        while status != 0:
            with sweep.running() as scheduler:
                wait_until(sweep.dir.exists)
                while kills < KILLS and scheduler.poll() is None:
                    kills += strike(sweep, scheduler, chance)
                    acknowledged = assert_nothing_lost(sweep, acknowledged)
                output = scheduler.communicate(timeout=240)[0]
                status = scheduler.returncode
            assert status in (0, -signal.SIGKILL), output
            wait_until(lambda sweep=sweep: not sweep.processes())
            problems = rung_json("verify", sweep.dir, status=None)["problems"]
            assert not [p for p in problems if p["kind"] != "stray" and "checkpoints/" in p["path"]]
        assert_nothing_lost(sweep, acknowledged)
        assert rung_json("status", sweep.dir)["epochs"] == len(sweep.metrics())
        assert sweep.outcome() == calm.outcome()


def steer(sweep, chance, step):
    """Starts a command, which may find the scheduler alive, dying or dead."""
    trial = str(chance.randrange(len(sweep.trials())))
    words = chance.choice(
        [
            ["stop", trial],
            ["exclude", trial],
            ["exclude", trial, "--undo"],
            ["add", f"x=0.{step}1", "--from", trial],
            ["set", f"space.x=uniform(0.{step},1)"],
        ]
    )
    command = ["rung", words[0], sweep.dir, *words[1:], "--json"]
    return subprocess.Popen(command, stdout=subprocess.PIPE)


@pytest.mark.parametrize("keys", [TOY, RACE, POPULATION], ids=["toy", "race", "population"])
def test_commands_that_were_answered_outlast_kills(tmp_path, keys):
    sweep = Sweep(tmp_path, **keys, baseline={"x": 0.5}, limits={"retries": 1000})
    chance, answers, acknowledged, status = random.Random(SEED), [], [], None
    attempts_when_stopped = {}
    while status != 0 or len(answers) < KILLS:
        with sweep.running() as scheduler:
            wait_until(lambda: sweep.dir.exists() and sweep.trials())
            while len(answers) < KILLS and scheduler.poll() is None:
                with steer(sweep, chance, len(answers) % 5) as command:
                    strike(sweep, scheduler, chance, after_progress=False)
                    answers.append(json.loads(command.communicate(timeout=120)[0]))
                if answers[-1]["text"].startswith(("stopped", "excluded")):
                    for trial in answers[-1]["trials"]:
                        attempts_when_stopped[trial] = len(sweep.trials()[trial]["attempts"])
                acknowledged = assert_nothing_lost(sweep, acknowledged)
            output = scheduler.communicate(timeout=240)[0]
            status = scheduler.returncode
        assert status in (0, -signal.SIGKILL), output
        wait_until(lambda: not sweep.processes())
    sweep.resume()  # The last command may have come after the end.
    assert_nothing_lost(sweep, acknowledged)
    assert rung_json("status", sweep.dir)["changes"] == [each for each in answers if each["text"]]
    trials = sweep.trials()
    assert {t: len(trials[t]["attempts"]) for t in attempts_when_stopped} == attempts_when_stopped
    assert {trial["state"] for trial in trials} <= {"completed", "stopped"}
    assert not trials[sweep.best()["trial"]].get("excluded")
    assert rung_json("verify", sweep.dir)["problems"] == []
