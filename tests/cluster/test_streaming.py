"""Checkpoints, logs and outputs between the sweep folder and invited workers."""

import contextlib
import sys

import pytest

from cluster.invited import InvitingSweep, Wire
from harness import rung, wait_until
from sweeps.toy import RANDOM_X, epochs, one_each

MB = 1_000_000
POPULATION = {"type": "pbt", "population": 4, "every": 2, "max_epochs": 6, "mutate": ["x"]}


def test_transfers_go_on_from_where_they_were_cut(this_host, tmp_path):
    space = {"size": 40 * MB, "fault": {"do": "kill", "epoch": 2, "attempts": 1}}
    sweep = InvitingSweep(tmp_path, space=space, scheduler=epochs(2), limits={"retries": 0})
    sweep.invite(this_host)
    # No connection lasts for a whole checkpoint, so starting afresh would never end.
    with contextlib.closing(Wire(sweep.address(), most=15 * MB)) as wire:
        rung(*sweep.worker_words("--connect", wire.address))
        sweep.finish(1)
        sweep.start(this_host, "--retry-failed", "--cpus", 0)
        rung(*sweep.worker_words("--connect", wire.address))
        sweep.finish()
    assert sweep.causes() == ["crash", "finished"]
    assert wire.cuts() >= 6 and wire.received() > 40 * MB
    assert [(path / "state.pt").stat().st_size for path in sweep.checkpoints()] == [40 * MB]


def test_a_stalled_transfer_holds_up_nothing_else_and_its_report_waits(this_host, tmp_path):
    keys = {**one_each("size", [30 * MB, 1, 1, 1]), "limits": {"heartbeat_timeout": "4s"}}
    sweep = InvitingSweep(tmp_path, **keys, scheduler=epochs(3))
    sweep.invite(this_host)
    with contextlib.closing(Wire(sweep.address())) as wire:
        wire.stall_after = 5 * MB
        sweep.join(this_host, "--connect", wire.address, cpus=2)
        wait_until(lambda: sweep.states() == ["running", "completed", "completed", "completed"])
        with pytest.raises(AssertionError):
            wait_until(
                lambda: sweep.trials()[0]["epochs"] > 0 or "no heartbeat" in sweep.output(), 5
            )
        assert [path.name for path in sweep.dir.glob("trials/000000/checkpoints/*")] == [
            "000001-1.partial"
        ]
        wire.stall_after = float("inf")
        sweep.finish()
    assert sweep.causes() == ["finished"]


def test_a_paused_trial_goes_on_from_the_worker_s_own_copy(this_host, tmp_path):
    sweep = InvitingSweep(tmp_path, space={**RANDOM_X, "size": MB}, scheduler=POPULATION)
    sweep.invite(this_host)
    with contextlib.closing(Wire(sweep.address())) as wire:
        rung(*sweep.worker_words("--connect", wire.address))
        sweep.finish()
    children = sum(trial["parent"] is not None for trial in sweep.trials())
    assert children == 2 and wire.received() < (children + 0.5) * MB
    assert sweep.results() == sweep.undisturbed()


@pytest.mark.parametrize("first", ["invited", "sharing"])
def test_a_trial_spans_workers_with_and_without_the_folder(this_host, tmp_path, first):
    program = InvitingSweep(tmp_path, "other").project / "toy_trainer.py"
    program.write_text(
        program.read_text().replace('{folder}/{name}"', "{folder}/{name}-{trial['rank']}\"")
    )
    keys = {"space": {**RANDOM_X, "files": ["part"]}, "resources": {"ranks": 3}}
    sweep = InvitingSweep(
        tmp_path, **keys, command=[sys.executable, "-S", program.name], scheduler=POPULATION
    )
    sweep.invite(this_host)
    address = "{}:{}".format(*sweep.address())
    # The larger worker leads.
    invited = sweep.worker_words(cpus=2 if first == "invited" else 1)
    sharing = ["worker", "--connect", address, "--dir", sweep.dir]
    sharing += ["--cpus", 2 if first == "sharing" else 1]
    for number, words in enumerate([invited, sharing]):
        this_host.start("rung", *words, log=tmp_path / "workers.log")
        sweep.wait_for_output(" joined, ", times=number + 1)
    sweep.finish()
    assert (sweep.trials()[0]["attempts"][0]["code"] is not None) == (first == "invited")
    for checkpoint in sweep.checkpoints():
        weights = (checkpoint / "weights.pt").read_text()
        assert [path.read_text() for path in checkpoint.glob("part-[012]")] == [weights] * 3
    assert sweep.logs().count("epoch 2 on cpu") == 3
    assert sweep.results() == sweep.undisturbed()


def test_a_damaged_checkpoint_is_not_loaded(this_host, tmp_path):
    sweep = InvitingSweep(tmp_path, space={"losses": [1, 2, 3]}, scheduler=epochs(2))
    sweep.run()
    (sweep.checkpoints()[-1] / "weights.pt").write_text("rot")
    sweep.invite(this_host, "--trial", 0, "--epochs", 3)
    rung(*sweep.worker_words())
    sweep.finish()
    assert sweep.causes() == ["finished", "damaged_checkpoint", "finished"]
    assert "000002-1/weights.pt fails its checksum" in sweep.output()


def test_a_worker_s_own_full_disk_does_not_stop_the_sweep(this_host, tmp_path):
    sweep = InvitingSweep(
        tmp_path, **one_each("size", [2 * MB, 1]), scheduler=epochs(1), limits={"retries": 0}
    )
    sweep.run()
    sweep.invite(this_host, "--trial", 0, "--epochs", 2)
    worker = this_host.start(
        "prlimit", f"--fsize={MB}", "rung", *sweep.worker_words(), log=tmp_path / "workers.log"
    )
    sweep.finish(1)
    assert sweep.causes() == ["finished", "crash"]
    assert "File too large" in sweep.trials()[0]["error"] and worker.wait() == 0
