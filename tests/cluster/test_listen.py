"""`--listen` and `rung worker` over loopback."""

import contextlib
import os
import shutil
import signal
import socket
import subprocess
import sys

from harness import rung
from sweeps.toy import TRAINER, Sweep, epochs


@contextlib.contextmanager
def in_background(*words):
    command = ["rung", *map(str, words)]
    with subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    ) as process:
        try:
            yield process
        finally:
            process.kill()


@contextlib.contextmanager
def listening(sweep):
    """Yields the address, and at the end waits for the sweep to succeed."""
    words = ["run", sweep.file, "--dir", sweep.dir, "--listen", "127.0.0.1:0", "--cpus", 0]
    with in_background(*words) as scheduler:
        yield next(line for line in scheduler.stderr if "--connect" in line).split()[3]
        output = scheduler.communicate(timeout=120)[1]
        assert scheduler.returncode == 0, output


def test_a_worker_finds_the_folder_by_the_scheduler_s_note(tmp_path):
    sweep = Sweep(tmp_path)
    with listening(sweep) as address:
        assert not (sweep.dir / ".rung/certificate.pem").exists()
        assert str(sweep.dir) in rung("worker", "--connect", address, cwd="/").stderr
    assert sweep.states() == ["completed"]
    assert "does not see the folder" in rung("worker", "--connect", address, status=2).stderr
    told = rung("worker", "--connect", address, "--dir", sweep.dir, status=2).stderr
    assert "is not running" in told


def test_a_worker_finds_the_folder_under_runs(tmp_path, monkeypatch):
    sweep = Sweep(tmp_path)
    sweep.dir = tmp_path / "runs/sweep"
    with listening(sweep) as address:
        monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "another home"))
        rung("worker", "--connect", address, cwd=tmp_path)


def test_two_workers_share_a_trial_and_one_leaves_for_free(tmp_path):
    sweep = Sweep(
        tmp_path,
        space={"fault": {"do": "hang", "epoch": 2, "attempts": 1}, "losses": [[1, 2], [3, 6]]},
        scheduler=epochs(2),
        resources={"ranks": 2},
        limits={"retries": 0},
    )
    with listening(sweep) as address:
        join = ["worker", "--connect", address, "--cpus", 1]
        with in_background(*join) as staying, in_background(*join) as leaving:
            sweep.wait_for_epochs(1)
            leaving.send_signal(signal.SIGTERM)
            assert leaving.wait() == 130
            rung(*join)
            assert staying.wait() == 0
    assert sweep.causes() == ["preempted", "finished"]
    assert [row["metrics"]["val_loss"] for row in sweep.metrics()] == [2, 4]


def test_an_unfit_worker_is_turned_away_before_it_can_fail_a_trial(tmp_path):
    command = ["env", sys.executable, "-S", str(TRAINER)]
    sweep = Sweep(tmp_path, command=command, resources={"cpus": 2})
    with listening(sweep) as address:
        join = ["worker", "--connect", address, "--cpus"]
        assert "each rank needs cpus: 2" in rung(*join, 1, status=1).stderr
        only_rung = {**os.environ, "PATH": os.path.dirname(shutil.which("rung"))}
        assert "cannot find the program 'env'" in rung(*join, 2, status=1, env=only_rung).stderr
        rung(*join, 2)
    assert sweep.causes() == ["finished"]


def test_an_address_that_cannot_be_had_leaves_no_sweep_behind(tmp_path):
    sweep = Sweep(tmp_path)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        assert "choose another port" in sweep.run("--listen", address, status=2).stderr
    assert "write HOST:PORT" in sweep.run("--listen", "127.0.0.1:70000", status=2).stderr
    assert not sweep.dir.exists()
