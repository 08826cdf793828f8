"""Sweeps on a real two-node Slurm."""

import shutil
import signal
import sys
from unittest import mock

import pytest

from cluster.hosted import GLOO_COMMAND, HostedSweep
from harness import rung, rung_json, wait_until
from sweeps.toy import TRAINER, epochs, one_each

pytestmark = pytest.mark.system

HANG_ONCE = {"fault": {"do": "hang", "epoch": 3, "attempts": 1}}


def launcher(**keys):
    return {"type": "slurm", **keys}


def jobs_of(sweep):
    return rung_json("status", sweep.dir)["jobs"] if sweep.dir.exists() else []


def test_a_trial_spans_both_nodes_and_loses_nothing_to_a_cancelled_job(slurm, tmp_path):
    sweep = HostedSweep(
        tmp_path,
        command=GLOO_COMMAND,
        space={"stall_at": 3},
        scheduler=epochs(4),
        resources={"ranks": 2},
        limits={"retries": 0},
        launcher=launcher(workers=2, cpus=1, partition="main", time="10m"),
    )
    sweep.start(slurm.head)
    sweep.wait_for_output("joined, with room", times=2)
    sweep.wait_for_epochs(2)
    slurm.head.run("scancel", max(slurm.queue()))
    sweep.finish()

    assert slurm.queue() == {}
    assert jobs_of(sweep) == []
    first, second = sweep.trials()[0]["attempts"]
    assert (first["cause"], second["cause"], second["from_epoch"]) == ("preempted", "finished", 2)
    assert [row["metrics"]["val_loss"] for row in sweep.metrics()] == [-3, -6, -9, -12]
    assert "on node1 through wire0" in sweep.logs()
    assert "on node2 through wire0" in sweep.logs()


def test_a_preempted_job_is_replaced_for_free_whatever_the_folder_is_called(slurm, tmp_path):
    home = tmp_path / 'it\'s 100%j $(touch made) `touch made`; "x"'
    home.mkdir()
    sweep = HostedSweep(
        home, space=HANG_ONCE, scheduler=epochs(4), limits={"retries": 0}, launcher=launcher()
    )
    sweep.start(slurm.head)
    sweep.wait_for_epochs(2)
    urgent = ["--partition=urgent", "--nodes=2", "--output=/dev/null", "--wrap=true"]
    slurm.head.run("sbatch", *urgent)
    sweep.finish()
    assert sweep.causes() == ["preempted", "finished"]
    assert "Joined the sweep" in (sweep.dir / "slurm/1.out").read_text()
    assert not list(tmp_path.rglob("made"))


def test_an_idle_worker_is_let_go_and_an_interrupt_cancels_the_rest(slurm, tmp_path):
    sweep = HostedSweep(
        tmp_path,
        **one_each("sleep", [600, 0]),
        scheduler=epochs(1),
        launcher=launcher(workers=5, idle_timeout="1s"),
    )
    sweep.start(slurm.head)
    sweep.wait_for_output("it was not needed")
    wait_until(lambda: list(slurm.queue().values()) == ["RUNNING"])
    assert sweep.states() == ["running", "completed"]
    assert len(list(sweep.dir.glob("slurm/*.out"))) == 2
    sweep.scheduler.send_signal(signal.SIGINT)
    sweep.finish(status=130)
    assert slurm.queue() == {}


def test_slurm_s_reasons_reach_the_user(slurm, tmp_path):
    rejected = HostedSweep(tmp_path, "rejected", launcher=launcher(partition="none; true"))
    rejected.start(slurm.head)
    rejected.finish(status=1)
    assert "invalid partition specified: none; true" in rejected.output()

    dying = HostedSweep(tmp_path, "dying", command=["no-such-trainer"], launcher=launcher())
    dying.start(slurm.head)
    dying.finish(status=1)
    ending = dying.output().split("the sweep stopped:")[1]
    assert "before its worker joined" in ending
    assert "cannot find the program 'no-such-trainer'" in ending
    assert (dying.trials(), slurm.queue()) == ([], {})

    held = HostedSweep(tmp_path, "held", launcher=launcher(sbatch_args=["--begin=now+1hour"]))
    slurm.head.environment["SQUEUE_PARTITION"] = "urgent"  # A user's own, which would hide it.
    held.start(slurm.head)
    wait_until(lambda: [job["reason"] for job in jobs_of(held)] == ["BeginTime"])
    assert "PENDING (BeginTime)" in rung("status", held.dir).stdout


@pytest.mark.parametrize("kind", ["slurm", "local"])
def test_a_resume_cancels_a_job_whose_id_was_never_heard_but_a_copy_does_not(slurm, tmp_path, kind):
    fatal = tmp_path / "bin/sbatch"
    fatal.parent.mkdir()
    fatal.write_text(f'#!/bin/sh\n{shutil.which("sbatch")} "$@" >/dev/null\nkill -KILL $PPID\n')
    fatal.chmod(0o755)
    sweep = HostedSweep(tmp_path, launcher=launcher(sbatch_args=["--hold"]))
    path = f"PATH={fatal.parent}:{slurm.head.environment['PATH']}"
    slurm.head.run("env", path, "rung", "run", sweep.file, "--dir", sweep.dir, status=-9)
    assert slurm.queue() == {"1": "PENDING"}

    changes = ["--set", f"launcher.type={kind}", "--set", "launcher.sbatch_args=[]"]
    slurm.head.run("rung", "resume", shutil.copytree(sweep.dir, tmp_path / "copy"), *changes)
    assert slurm.queue() == {"1": "PENDING"}
    slurm.head.run("rung", "resume", sweep.dir.rename(tmp_path / "moved"), *changes)
    assert slurm.queue() == {}


def test_trials_go_on_while_a_slurm_command_hangs(slurm, tmp_path):
    gate = tmp_path / "gate"
    slow = tmp_path / "bin/squeue"
    slow.parent.mkdir()
    wait = f"until [ -e {gate} ]; do sleep 0.1; done"
    slow.write_text(f'#!/bin/sh\ntouch {gate}.asked\n{wait}\nexec {shutil.which("squeue")} "$@"\n')
    slow.chmod(0o755)
    slurm.head.environment["PATH"] = f"{slow.parent}:{slurm.head.environment['PATH']}"
    sweep = HostedSweep(tmp_path, space={"sleep": 0.3}, scheduler=epochs(4), launcher=launcher())
    sweep.start(slurm.head)
    sweep.wait_for_epochs(4)
    assert gate.with_suffix(".asked").exists()
    gate.touch()
    sweep.finish()


def test_jobs_get_the_environment_and_the_cluster_whatever_sbatch_is_told(slurm, tmp_path):
    needs_variable = [
        "sh",
        "-c",
        'test "$FROM_THE_USER" && exec "$@"',
        "sh",
        sys.executable,
        str(TRAINER),
    ]
    sweep = HostedSweep(tmp_path, command=needs_variable, scheduler=epochs(1), launcher=launcher())
    with mock.patch.dict(slurm.head.environment, SBATCH_EXPORT="NONE", FROM_THE_USER="yes"):
        sweep.start(slurm.head)
        sweep.finish()
    assert sweep.states() == ["completed"]
