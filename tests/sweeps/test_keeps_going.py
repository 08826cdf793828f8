"""What must not halt a healthy sweep, and what must at least be said."""

import os
import resource
import signal
import subprocess
import time

import pytest

from harness import rung, rung_json, tmpfs, wait_until
from sweeps.toy import Sweep, epochs, one_each


def in_shell(sweep, ending):
    script = f'set -o pipefail; rung run "$0" --dir "$1" --cpus 2 {ending}'
    return subprocess.run(
        ["bash", "-c", script, sweep.file, sweep.dir], capture_output=True, timeout=60
    )


def test_another_disk_that_is_full_costs_only_the_trial(tmp_path):
    sweep = Sweep(tmp_path, scheduler=epochs(2), **one_each("fault", [{"do": "blame_disk"}, {}]))
    sweep.run(cpus=1)
    assert sweep.states() == ["failed", "completed"]
    assert "No space left" in sweep.trials()[0]["error"]


def test_a_flood_of_metrics_is_refused_and_spares_the_trial_beside_it(tmp_path):
    keys = one_each("fault", [{"do": "flood"}, {}])
    keys["space"]["sleep"] = 0.2
    limits = {"heartbeat_timeout": "3s", "retries": 0}
    sweep = Sweep(tmp_path, scheduler=epochs(3), limits=limits, **keys)
    sweep.run(timeout=30)
    assert (sweep.causes(0), sweep.causes(1)) == (["error"], ["finished"])
    assert "at most 1000 metrics" in sweep.trials()[0]["error"]


def test_a_worker_held_up_by_its_disk_is_not_taken_for_dead(tmp_path):
    limits = {"heartbeat_timeout": "2s", "retries": 0}
    sweep = Sweep(tmp_path, trials=2, space={"sleep": 0.5}, scheduler=epochs(2), limits=limits)
    with sweep.running(cpus=1) as scheduler:
        wait_until((sweep.dir / "trials/000000").exists)
        log = sweep.dir / "trials/000001/logs/attempt-1-rank-0.log"
        log.parent.mkdir(parents=True)
        os.mkfifo(log)  # Opening it blocks the worker until there is a reader.
        wait_until((sweep.dir / "trials/000001/config.json").exists)
        time.sleep(3)
        assert "epoch 2" in "".join(line for line, _ in zip(log.open(), range(3)))
        assert scheduler.wait(timeout=60) == 0
    assert sweep.causes(1) == ["finished"]


@pytest.mark.parametrize("roles", [["scheduler"], ["scheduler", "worker", "rank"]])
def test_a_suspended_sweep_goes_on_as_if_nothing_had_happened(tmp_path, roles):
    limits = {"heartbeat_timeout": "2s", "epoch_timeout": "2s", "retries": 0}
    sweep = Sweep(tmp_path, space={"sleep": 0.2}, scheduler=epochs(6), limits=limits)
    with sweep.running(cpus=1) as scheduler:
        sweep.wait_for_epochs(1)
        pids = [sweep.processes()[role][0] for role in roles]
        for number, seconds in ((signal.SIGSTOP, 3), (signal.SIGCONT, 0)):
            for pid in pids:
                os.kill(pid, number)
            time.sleep(seconds)
        assert scheduler.wait(timeout=60) == 0
    assert sweep.causes() == ["finished"]


@pytest.mark.parametrize("ending", ["2>&-", "2>/dev/full", "2>&1 | head -1", "<&- >&- 2>&-"])
def test_a_closed_or_full_stream_does_not_end_the_sweep(tmp_path, ending):
    sweep = Sweep(tmp_path, scheduler=epochs(2), **one_each("fault", [{"do": "raise"}, {}]))
    can_print_result = ending.startswith("2>") and "head" not in ending
    assert in_shell(sweep, ending).returncode == (0 if can_print_result else 1)
    assert sweep.states() == ["failed", "completed"]
    rung("verify", sweep.dir)


@pytest.mark.parametrize(
    ("limit", "value", "words"),
    [(resource.RLIMIT_NOFILE, 16, "ulimit -n"), (resource.RLIMIT_FSIZE, 8192, "File too large")],
)
def test_a_limit_that_is_too_low_is_named(tmp_path, limit, value, words):
    sweep = Sweep(tmp_path)
    done = sweep.run(status=1, preexec_fn=lambda: resource.setrlimit(limit, (value, value)))
    assert words in done.stderr
    assert not sweep.dir.exists()


def test_a_soft_limit_on_open_files_is_raised(tmp_path):
    sweep = Sweep(tmp_path, trials=8, scheduler=epochs(1))
    sweep.run(cpus=8, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (16, 1024)))
    assert sweep.states() == ["completed"] * 8


def test_slow_and_stuck_trials_show_in_the_progress_and_the_status(tmp_path):
    keys = one_each("fault", [{"do": "hang", "epoch": 3}, {}])
    keys["space"]["linger"] = 600
    sweep = Sweep(tmp_path, scheduler=epochs(3), **keys)
    with sweep.running() as scheduler:
        sweep.wait_for_epochs(5)
        wait_until(lambda: len(rung_json("status", sweep.dir)["slow"]) == 2)
        slow = rung_json("status", sweep.dir)["slow"]
        assert [(trial["trial"], trial["epoch"]) for trial in slow] == [(0, 3), (1, None)]
        status = rung("status", sweep.dir).stdout
        assert "trial 0 is slow: epoch 3" in status and "trial 1 may be stuck" in status
        assert any("trial 0 is slow" in line for line in scheduler.stdout)


@pytest.mark.system
def test_a_checkpoint_that_cannot_be_deleted_is_left_for_later(tmp_path):
    sweep = Sweep(tmp_path, scheduler=epochs(2))
    sweep.run()
    with tmpfs(sweep.checkpoints()[0] / "busy"):
        assert "try again later" in sweep.resume("--trial", 0, "--epochs", 4).stderr
        assert "try again later" in rung("verify", sweep.dir, "--repair").stderr
    sweep.resume()
    assert [path.name for path in sweep.checkpoints()] == ["000004-2"]
