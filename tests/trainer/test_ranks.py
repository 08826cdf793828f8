"""What the trainer's processes do when ranks die, stall or lack what they need."""

import json
import os
import signal
import subprocess
import time
from pathlib import Path

import pytest
import torch

from harness import rung, rung_json, wait_until
from trainer.problems import assert_close, make_problem
from trainer.stand_in import Ranks, TrialFailed

LOOPBACK = "0100007F"  # As /proc writes it.


def start_endless_epoch(ranks, **settings):
    trainer = make_problem(ranks.folder).trainer(**settings)
    ranks.train(trainer, 1)
    ranks.start(trainer | {"data": trainer["data"] | {"samples_per_epoch": 10**12}}, 1)
    time.sleep(0.1)


def cpu_seconds(process):
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def listening_addresses(process):
    own = {os.readlink(link) for link in Path(f"/proc/{process.pid}/fd").iterdir()}
    tables = Path(f"/proc/{process.pid}/net").glob("tcp*")
    rows = [line.split() for table in tables for line in table.read_text().splitlines()[1:]]
    return {row[1].split(":")[0] for row in rows if row[3] == "0A" and f"socket:[{row[9]}]" in own}


@pytest.mark.parametrize(("transport", "victim"), [("auto", 0), ("auto", 2), ("gloo", 1)])
def test_ranks_exit_after_a_death_without_blaming_the_trial(tmp_path, transport, victim):
    with Ranks(tmp_path, 3) as ranks:
        start_endless_epoch(ranks, transport=transport)
        ranks.processes[victim].kill()
        for rank in {0, 1, 2} - {victim}:
            assert ranks.processes[rank].wait(60) == 1
            assert ranks.streams[rank].readline() == ""


def trainers_below(pid):
    for listing in Path(f"/proc/{pid}/task").glob("*/children"):
        for child in map(int, listing.read_text().split()):
            if Path(f"/proc/{child}/comm").read_text() == "rung-trainer\n":
                yield child
            yield from trainers_below(child)


def test_a_sweep_retries_a_trial_whose_rank_was_killed_and_ends_with_the_same_weights(tmp_path):
    trainer = make_problem(tmp_path).trainer([{"linear": 8}, "dropout", {"linear": 3}])
    trainer["data"]["samples_per_epoch"] = 20_000
    scheduler = {"type": "none", "max_epochs": 8}
    file = tmp_path / "sweep.yaml"
    file.write_text(
        json.dumps({"resources": {"ranks": 2}, "scheduler": scheduler, "trainer": trainer})
    )
    start = ["run", file, "--cpus", "2", "--dir"]
    straight, killed = tmp_path / "straight", tmp_path / "killed"
    rung(*start, straight)
    with subprocess.Popen(["rung", *start, killed]) as sweep:
        wait_until(lambda: any(killed.glob("trials/*/best.pt")))
        os.kill(max(trainers_below(sweep.pid)), signal.SIGKILL)
    assert sweep.returncode == 0

    assert (
        rung_json("metrics", killed)[-1]["metrics"] == rung_json("metrics", straight)[-1]["metrics"]
    )
    (last,) = killed.glob("trials/*/checkpoints/000008-2/weights.pt")
    (expected,) = straight.glob("trials/*/checkpoints/000008-1/weights.pt")
    assert_close(torch.load(last), torch.load(expected), tolerance=0)


def test_a_waiting_rank_sleeps_and_shared_memory_has_no_name_to_outlive_it(tmp_path):
    with Ranks(tmp_path, 2) as ranks:
        start_endless_epoch(ranks)
        waiting, stalled = ranks.processes
        stalled.send_signal(signal.SIGSTOP)
        time.sleep(2)  # It may still be setting up.
        before = cpu_seconds(waiting)
        time.sleep(1)
        assert cpu_seconds(waiting) - before < 0.1
        assert waiting.poll() is None

        maps = Path(f"/proc/{waiting.pid}/maps").read_text().splitlines()
        written = [line for line in maps if line.split()[1] == "rw-s"]
        assert any("memfd:rung" in line for line in written)
        assert [line for line in written if not line.endswith("(deleted)")] == []
        assert listening_addresses(waiting) == set()


def test_trials_leave_no_shared_memory_behind_in_a_warm_process(tmp_path):
    trainer = make_problem(tmp_path).trainer()
    with Ranks(tmp_path, 2) as ranks:
        segments = []
        for _ in range(3):
            ranks.train(trainer, 1)
            segments.append(Path(f"/proc/{ranks.processes[1].pid}/maps").read_text().count("memfd"))
        assert segments == [2, 2, 2]  # The barrier's and the group's.


def test_a_single_rank_listens_nowhere(tmp_path):
    with Ranks(tmp_path) as ranks:
        ranks.train(make_problem(tmp_path).trainer(transport="gloo"), 1)
        assert listening_addresses(ranks.processes[0]) == set()


def test_gloo_on_one_host_listens_only_on_loopback(tmp_path):
    with Ranks(tmp_path, 2) as ranks:
        ranks.train(make_problem(tmp_path).trainer(transport="gloo"), 1)
        assert [listening_addresses(process) for process in ranks.processes] == [{LOOPBACK}] * 2


@pytest.mark.system
def test_ranks_on_two_hosts_meet_at_the_master_address_and_match_one_rank(tmp_path):
    trainer = make_problem(tmp_path).trainer()
    hold = ["unshare", "--net", "sh", "-c", "ip link set lo up && echo && read line"]
    with subprocess.Popen(hold, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as network:
        assert network.stdout.readline()
        command = ["nsenter", f"--net=/proc/{network.pid}/ns/net", "rung-trainer"]
        with Ranks(tmp_path, 2, command, spread=True) as ranks, Ranks(tmp_path) as alone:
            assert_close(ranks.train(trainer, 2)[-1].weights, alone.train(trainer, 2)[-1].weights)
            assert listening_addresses(ranks.processes[0]) == {LOOPBACK}


def test_failures_are_reported_and_only_a_full_disk_blames_storage(tmp_path):
    trainer = make_problem(tmp_path).trainer()
    full = tmp_path / "full"
    full.mkdir()
    (full / "weights.pt").symlink_to("/dev/full")
    with Ranks(tmp_path) as ranks:
        with pytest.raises(TrialFailed, match="No space left") as failure:
            ranks.train(trainer, 1, checkpoint_dir=str(full))
        assert failure.value.args[0]["storage"] is True

        with pytest.raises(TrialFailed, match=r"given cuda:99, but LibTorch finds") as failure:
            ranks.train(trainer, 1, device="cuda:99")
        assert "storage" not in failure.value.args[0]


def test_the_trainer_exits_when_its_socket_closes(tmp_path):
    with Ranks(tmp_path) as ranks:
        ranks.streams[0].close()
        assert ranks.processes[0].wait(60) == 0
