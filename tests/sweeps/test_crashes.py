"""Ranks and workers that die or hang, and disks that fill."""

import resource
import signal

import pytest

from harness import rung, tmpfs, wait_until
from sweeps.toy import Sweep, epochs


@pytest.mark.parametrize(
    ("fault", "cause"), [("kill", "crash"), ("exit", "crash"), ("hang", "timeout")]
)
def test_a_group_is_replaced_and_the_trial_goes_on_from_its_checkpoint(tmp_path, fault, cause):
    sweep = Sweep(
        tmp_path,
        scheduler=epochs(4),
        resources={"ranks": 2},
        limits={"epoch_timeout": "3s"},
        space={"fault": {"do": fault, "epoch": 3, "rank": 1, "attempts": 1}},
    )
    sweep.run()
    first, second = sweep.trials()[0]["attempts"]
    assert (first["cause"], second["cause"], second["from_epoch"]) == (cause, "finished", 2)
    assert "epoch 3 on cpu" in first["log_tail"]
    assert [row["epoch"] for row in sweep.metrics()] == [1, 2, 3, 4]
    rung("verify", sweep.dir)


def test_retries_run_out(tmp_path):
    sweep = Sweep(tmp_path, space={"fault": {"do": "kill"}}, limits={"retries": 1})
    assert "SIGKILL" in sweep.run(status=1).stderr
    assert (sweep.states(), sweep.causes()) == (["failed"], ["crash", "crash"])


@pytest.mark.parametrize(
    ("number", "cause"),
    [
        (signal.SIGKILL, "worker_lost"),
        (signal.SIGSTOP, "worker_lost"),
        (signal.SIGTERM, "preempted"),
    ],
)
def test_a_worker_that_dies_or_freezes_is_replaced(tmp_path, number, cause):
    space = {"fault": {"do": "hang", "epoch": 3, "attempts": 1}}
    sweep = Sweep(tmp_path, scheduler=epochs(4), space=space, limits={"heartbeat_timeout": "3s"})
    with sweep.running() as scheduler:
        sweep.wait_for_epochs(2)
        sweep.signal("worker", number)
        assert scheduler.wait(timeout=60) == 0
    assert sweep.causes() == [cause, "finished"]
    wait_until(lambda: not sweep.processes())


@pytest.mark.parametrize("victim", ["scheduler", "worker"])
def test_no_rank_nor_a_child_of_one_outlives_a_kill(tmp_path, victim):
    space = {"child": True, "fault": {"do": "hang", "epoch": 2}}
    sweep = Sweep(tmp_path, space=space, resources={"ranks": 2}, limits={"retries": 0})
    with sweep.running():
        sweep.wait_for_epochs(1)
        wait_until(lambda: len(sweep.processes()["rank"]) == 4)
        sweep.signal(victim)
        wait_until(lambda: not sweep.processes())


def test_a_catalog_that_cannot_grow_stops_the_sweep_and_fails_no_trial(tmp_path):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, 300_000))

    sweep = Sweep(tmp_path, trials=40, scheduler=epochs(9))
    message = sweep.run(status=1, preexec_fn=limit_file_size).stderr
    assert "catalog.db" in message and "rung resume" in message
    sweep.resume()
    assert set(sweep.states()) == {"completed"}
    rung("verify", sweep.dir)


@pytest.mark.system
def test_a_full_or_read_only_disk_stops_the_sweep_and_loses_nothing(tmp_path):
    disk = tmp_path / "disk"
    sweep = Sweep(tmp_path, trials=16, scheduler=epochs(3), space={"size": 1_000_000})
    sweep.dir = disk / "sweep"

    # Before the first commit, two slots may write 3 MB each, and the scheduler holds 1 MB back.
    with tmpfs(disk, "size=9m") as remount:
        stopped = sweep.run(status=1)
        assert "rung resume" in stopped.stdout + stopped.stderr
        assert "No space left" in stopped.stderr or "full" in stopped.stderr
        assert "failed" not in sweep.states()
        rung("prune", sweep.dir, "--keep", 1)
        best = sweep.best()
        remount("ro")
        assert sweep.best() == best
        assert "Read-only" in sweep.resume(status=1).stderr
        remount("rw,size=80m")
        sweep.resume()
        assert set(sweep.states()) == {"completed"}
        rung("verify", sweep.dir)
