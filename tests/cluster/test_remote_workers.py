"""Workers on other hosts, and a network that fails."""

import shlex
import shutil
import sys
import time
from pathlib import Path

import pytest

from cluster.hosted import GLOO_COMMAND, HostedSweep
from cluster.network import HEAD_IP
from harness import wait_until
from sweeps.toy import RANDOM_X, epochs

pytestmark = pytest.mark.system

ADDRESS = f"{HEAD_IP}:7700"


def listen(sweep, network, cpus=0):
    sweep.start(network.head, "--listen", "0.0.0.0:7700", "--cpus", cpus)
    sweep.wait_for_output("rung worker --connect head:7700")


def join(sweep, host):
    words = ["rung", "worker", "--connect", ADDRESS, "--dir", sweep.dir, "--cpus", 1]
    return host.start(*words, log=sweep.dir.with_name(f"{host.name}.log"))


def undisturbed(home, **keys):
    reference = HostedSweep(home, "reference", **keys)
    reference.run()
    return reference.results()


def test_a_short_break_costs_nothing(network, tmp_path):
    keys = {"space": {"sleep": 0.05}, "scheduler": epochs(40)}
    sweep = HostedSweep(tmp_path, **keys, limits={"heartbeat_timeout": "12s"})
    listen(sweep, network)
    worker = join(sweep, network.node1)
    sweep.wait_for_epochs(1)
    network.cut_off(network.node1)
    started = time.monotonic()
    expected = undisturbed(tmp_path, **keys)
    time.sleep(max(0, started + 4.5 - time.monotonic()))  # Long enough for a new stream.
    assert len(sweep.metrics()) < 40
    network.reconnect(network.node1)
    sweep.finish()
    assert (worker.wait(), sweep.causes()) == (0, ["finished"])
    assert sweep.results() == expected


def test_a_partition_and_a_lost_host_lose_and_double_no_report(network, tmp_path):
    keys = {"trials": 3, "space": {**RANDOM_X, "sleep": 0.05}, "scheduler": epochs(30)}
    sweep = HostedSweep(tmp_path, **keys, limits={"heartbeat_timeout": "3s"})
    listen(sweep, network)
    returning = join(sweep, network.node1)
    sweep.wait_for_epochs(2)
    network.cut_off(network.node1)  # It still sees the folder, and goes on writing to it.
    sweep.wait_for_output("worker node1 left")

    join(sweep, network.node2)
    sweep.wait_for_epochs(len(sweep.metrics()) + 2)
    network.cut_off(network.node2)
    network.node2.kill_everything()
    network.reconnect(network.node1)
    expected = undisturbed(tmp_path, **keys)
    sweep.finish()

    assert returning.wait() == 0
    assert sweep.output().count("worker node1 joined") == 2
    assert sum(sweep.causes(trial).count("worker_lost") for trial in range(3)) == 2
    assert "90 epochs trained" in sweep.output()
    assert sweep.results() == expected


def test_a_trial_spans_the_scheduler_s_host_and_another(network, tmp_path):
    sweep = HostedSweep(tmp_path, command=GLOO_COMMAND, scheduler=epochs(2), resources={"ranks": 2})
    listen(sweep, network, cpus=1)
    sweep.wait_for_output("a trial needs 2 ranks, and those that have joined can hold 1")
    printed = next(line for line in sweep.output().splitlines() if "rung worker" in line)
    network.node1.run(*shlex.split(printed), "--cpus", 1)
    sweep.finish()
    assert [row["metrics"]["val_loss"] for row in sweep.metrics()] == [-3, -6]
    assert "on head through wire0" in sweep.logs()
    assert "on node1 through wire0" in sweep.logs()


def test_only_the_sweep_s_own_credentials_get_in(network, tmp_path):
    sweep, other = HostedSweep(tmp_path, "private"), HostedSweep(tmp_path, "other")
    listen(sweep, network)
    listen_elsewhere = ["--listen", "0.0.0.0:7701", "--cpus", 0]
    other.start(network.head, *listen_elsewhere)
    other.wait_for_output("rung worker")
    secrets = [sweep.dir / ".rung" / name for name in ("token", "certificate.pem")]
    assert [path.stat().st_mode & 0o777 for path in secrets] == [0o600] * 2
    token = secrets[0].read_text()

    def refusal(folder):
        words = ["rung", "worker", "--connect", ADDRESS, "--dir", folder]
        return network.node1.run(*words, status=1).stderr

    copy = shutil.copytree(sweep.dir, tmp_path / "copy")
    (copy / ".rung/token").write_text("0" * len(token))
    answer = refusal(copy)
    assert "the token is not this sweep's" in answer
    assert "private" not in answer
    (line,) = refusal(other.dir).splitlines()
    assert "its certificate is not this sweep's" in line
    (copy / ".rung/certificate.pem").unlink()
    words = ["rung", "worker", "--connect", ADDRESS, "--dir", copy]
    assert "only over loopback" in network.node1.run(*words, status=2).stderr
    assert "joined" not in sweep.output()
    assert sweep.trials() == []

    handshake = (
        "import socket, ssl, sys; context = ssl.create_default_context(cafile=sys.argv[1]);"
        "context.set_alpn_protocols(['h2']); link = socket.create_connection(('head', 7700));"
        "print(context.wrap_socket(link, server_hostname='scheduler.rung.invalid').version())"
    )
    assert network.node1.run(sys.executable, "-c", handshake, secrets[1]).stdout == "TLSv1.3\n"

    command_lines = [Path(f"/proc/{pid}/cmdline").read_text() for pid in network.head.processes()]
    assert join(sweep, network.node1).wait() == 0
    sweep.finish()
    logs = [path.read_text() for path in tmp_path.rglob("*.log")]
    assert any("--listen" in line for line in command_lines)
    assert any("epoch 1" in log for log in logs)
    assert not any(token in text for text in [*command_lines, *logs, sweep.output()])
    assert not any(path.exists() for path in secrets)


def test_a_host_that_does_not_see_the_folder_is_told_so(network, tmp_path):
    sweep = HostedSweep(tmp_path)
    listen(sweep, network)
    network.node1.run("mount", "-t", "tmpfs", "none", sweep.dir)
    words = ["rung", "worker", "--connect", ADDRESS]
    assert "name the folder with --dir" in network.node1.run(*words, status=2).stderr
    told = network.node1.run(*words, "--dir", sweep.dir, status=2).stderr
    assert "this host (node1) does not see the sweep folder" in told
    network.node2.run(*words, cwd=sweep.dir)
    sweep.finish()
    wait_until(lambda: not network.node2.processes())
