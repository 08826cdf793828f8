"""Sharing a GPU under MPS, with a stand-in for its program."""

import contextlib
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from gpu.pretended import ScriptSweep, events, pretend
from harness import wait_until
from sweeps.toy import Sweep, epochs

SMALL = {"gib": 1}
HALVES = {"gpus": 0.5}


@pytest.fixture
def temporary(tmp_path, monkeypatch):
    folder = tmp_path / "tmp"
    folder.mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    return folder


def daemons(host):
    return [words[1:] for words in events(host) if words[0] == "daemon"]


def is_running(process):
    return Path("/proc", str(process)).exists()


@contextlib.contextmanager
def sites_daemon(host):
    (host.folder / "site").mkdir()
    with subprocess.Popen(["nvidia-cuda-mps-control", "-f"]) as daemon:
        try:
            wait_until(lambda: daemons(host))
            yield daemon
        finally:
            daemon.kill()


def test_each_gpu_has_a_daemon_of_its_own_that_ends_with_the_sweep(
    tmp_path, monkeypatch, temporary
):
    host = pretend(tmp_path, monkeypatch, cards=2)
    sweep = ScriptSweep(tmp_path, [SMALL] * 6)
    assert "under MPS" in sweep.run(cpus=4).stderr
    uuids = [card["uuid"] for card in host.cards]
    assert sorted(uuid for _, uuid in daemons(host)) == uuids
    assert {(run["gpu"], run["visible"], run["mps"]) for run in sweep.runs()} == {
        (uuid, "0", True) for uuid in uuids
    }
    assert not any(is_running(process) for process, _ in daemons(host))
    assert not list(temporary.glob("rung-mps-*"))


@pytest.mark.parametrize("resources", [{"mps": False}, {"gpus": 1}, {"gpus": 0}])
def test_no_daemon_is_started_unless_it_may_help(tmp_path, monkeypatch, resources):
    host = pretend(tmp_path, monkeypatch)
    Sweep(tmp_path, trials=3, resources=resources).run()
    assert not daemons(host)


@pytest.mark.parametrize(
    ("start", "why"), [("exit 3", "exited with status 3"), ("exec sleep 600", "did not come up")]
)
def test_it_goes_without_a_daemon_that_does_not_come_up(
    tmp_path, monkeypatch, temporary, start, why
):
    host = pretend(tmp_path, monkeypatch)
    program = f'#!/bin/sh\nif [ "$1" = -f ]; then {start}; fi\nexit 1\n'
    (host.folder / "bin/nvidia-cuda-mps-control").write_text(program)
    sweep = ScriptSweep(tmp_path, [SMALL] * 2)
    with sweep.running() as scheduler:
        told = scheduler.communicate()[0]
    assert "going without MPS" in told and why in told
    assert sweep.states() == ["completed"] * 2
    assert not sweep.processes() and not list(temporary.glob("rung-mps-*"))


def test_the_sites_daemon_is_used_and_left_running(tmp_path, monkeypatch):
    host = pretend(tmp_path, monkeypatch, cards=2)
    with sites_daemon(host) as daemon:
        sweep = ScriptSweep(tmp_path, [SMALL] * 4)
        sweep.run(cpus=4)
        assert {(run["visible"], run["mps"]) for run in sweep.runs()} == {("0", True), ("1", True)}
        assert daemon.poll() is None and len(daemons(host)) == 1


def test_mps_false_goes_around_the_sites_daemon(tmp_path, monkeypatch):
    with sites_daemon(pretend(tmp_path, monkeypatch)):
        sweep = ScriptSweep(tmp_path, [SMALL] * 2, resources={"mps": False})
        sweep.run()
    assert [run["mps"] for run in sweep.runs()] == [False, False]


def test_a_script_that_is_stopped_early_leaves_mps_before_its_signal(tmp_path, monkeypatch):
    host = pretend(tmp_path, monkeypatch)
    slow = {**SMALL, "seconds": 0.8}  # So that none ends by itself as it is being stopped.
    sweep = ScriptSweep(tmp_path, [slow] * 4, scheduler={"max_epochs": 3}, resources=HALVES)
    sweep.run()
    log = events(host)
    signalled = [words[1] for words in log if words[0] == "sigterm"]
    assert len(signalled) == sweep.states().count("stopped") > 0
    for process in signalled:
        assert log.index(["terminate_client", process]) < log.index(["sigterm", process])


CLIENT = """
import rung
from rung.check_gpus._pretended import PretendedContext
rung.main(lambda trial: PretendedContext().work(600))
"""


@pytest.mark.parametrize(
    ("role", "number"),
    [("worker", signal.SIGKILL), ("scheduler", signal.SIGKILL), ("scheduler", signal.SIGINT)],
)
@pytest.mark.parametrize("kind", ["script", "command"])
def test_clients_leave_mps_first_however_the_sweep_ends(
    tmp_path, monkeypatch, temporary, kind, role, number
):
    host = pretend(tmp_path, monkeypatch)
    keys = {"resources": HALVES, "limits": {"retries": 0}}
    if kind == "script":
        sweep = ScriptSweep(tmp_path, [{**SMALL, "seconds": 600}] * 2, **keys)
    else:
        sweep = Sweep(tmp_path, command=[sys.executable, "-c", CLIENT], trials=2, **keys)
    with sweep.running() as scheduler:
        wait_until(lambda: len(host.processes()) == 2)
        clients = set(map(str, host.processes()))
        sweep.signal(role, number)
        scheduler.wait()
    wait_until(lambda: not sweep.processes())
    # The stand-in lists only living clients, so these were ended before they were killed.
    assert {words[1] for words in events(host) if words[0] == "terminate_client"} == clients
    assert ["quit"] in events(host) and not list(temporary.glob("rung-mps-*"))


def test_after_a_fatal_fault_all_that_it_reached_run_again_outside_mps(tmp_path, monkeypatch):
    pretend(tmp_path, monkeypatch)
    trials = [SMALL, {**SMALL, "fault_at": 3}, SMALL, SMALL]
    keys = {"resources": {"gpus": 0.3}, "limits": {"retries": 0}}
    sweep = ScriptSweep(tmp_path, trials, length=8, **keys)
    assert "they run again outside MPS" in sweep.run(cpus=3).stderr
    assert [sweep.causes(trial) for trial in range(4)] == [
        ["gpu_fault", "finished"],
        ["gpu_fault", "error"],
        ["gpu_fault", "finished"],
        ["finished"],
    ]
    under_mps = [[run["mps"] for run in sweep.runs() if run["number"] == i] for i in range(4)]
    assert under_mps == [[True, False]] * 3 + [[True]]


def test_the_sites_daemon_shares_an_exclusive_gpu_where_suspects_run_alone(tmp_path, monkeypatch):
    host = pretend(tmp_path, monkeypatch, cards=[{"compute_mode": "Exclusive_Process"}])
    sweep = ScriptSweep(
        tmp_path, [SMALL, {**SMALL, "fault_at": 2}], length=12, limits={"retries": 0}
    )
    with sites_daemon(host):
        sweep.run()
    assert [sweep.causes(0), sweep.causes(1)] == [["gpu_fault", "finished"], ["gpu_fault", "error"]]


def test_trials_go_on_without_a_daemon_that_has_died(tmp_path, monkeypatch):
    host = pretend(tmp_path, monkeypatch, cards=2)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "1")
    sweep = ScriptSweep(tmp_path, [SMALL] * 2, length=8, resources=HALVES, limits={"retries": 0})
    with sweep.running() as scheduler:
        wait_until(lambda: len(host.processes()) == 2)
        os.kill(int(daemons(host)[0][0]), signal.SIGKILL)
        assert "its daemon has ended" in scheduler.communicate()[0]
    assert sweep.states() == ["completed"] * 2
    assert {run["gpu"] for run in sweep.runs()} == {host.cards[1]["uuid"]}


FALLS_BACK = """
import os, sys, time
if "RUNG_MPS_PIPES" in os.environ:
    print("CUDA initialization: Error 805: MPS client failed to connect", file=sys.stderr)
    time.sleep(600)
print("val_loss: 1")
"""


def test_a_script_that_mps_turns_away_does_not_train_on_the_cpu(tmp_path, monkeypatch):
    pretend(tmp_path, monkeypatch)
    script = {"run": [sys.executable, "-c", FALLS_BACK]}
    sweep = Sweep(
        tmp_path,
        script=script,
        trials=10,
        scheduler=epochs(1),
        resources=HALVES,
        limits={"retries": 0},
    )
    sweep.run()
    assert sweep.states() == ["completed"] * 10
    assert sweep.causes(0) == ["gpu_fault", "finished"] and sweep.causes(9) == ["finished"]
