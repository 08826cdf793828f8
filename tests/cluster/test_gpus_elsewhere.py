"""`gpus: auto` on workers that are not the scheduler's own, with pretended GPUs."""

import contextlib
import shutil
import sys

import pytest

from cluster.hosted import HostedSweep
from cluster.invited import InvitingSweep, ThisHost
from cluster.network import Network
from cluster.slurm import Slurm
from gpu.pretended import SCRIPT, events, pretend
from sweeps.toy import epochs


def script_keys(tmp_path, script, trials):
    (tmp_path / "notes").mkdir()
    options = [{"value": {"gib": gib, "number": i}} for i, gib in enumerate(trials)]
    return {
        "script": {"run": [sys.executable, str(script), "$trial.json"]},
        "search": "grid",
        "space": {"trial": {"choice": options}, "epochs": 4, "notes": str(tmp_path / "notes")},
        "scheduler": epochs(4),
        "limits": {"retries": 0},
    }


def gpus_of(sweep):
    return {attempt["gpus"] for trial in sweep.trials() for attempt in trial["attempts"]}


def test_an_invited_worker_shares_its_gpu_and_a_crowded_trial_runs_again(tmp_path, monkeypatch):
    gpus = pretend(tmp_path, monkeypatch)
    sweep = InvitingSweep(tmp_path, **script_keys(tmp_path, SCRIPT.name, [1, 45, 45, 1]))
    shutil.copy(SCRIPT, sweep.project)
    with contextlib.closing(ThisHost(tmp_path)) as host:
        sweep.invite(host)
        assert sweep.join(host, cpus=4).wait(timeout=120) == 0, sweep.workers_output()
        sweep.finish()
    assert "under MPS" in sweep.output() and ["quit"] in events(gpus)
    assert sweep.states() == ["completed"] * 4 and gpus_of(sweep) == {"0"}
    assert "out_of_memory" in sweep.causes(1) + sweep.causes(2)


@pytest.mark.system
def test_slurm_jobs_have_gpus_only_if_the_launcher_asks_for_them(tmp_path, monkeypatch):
    pretend(tmp_path, monkeypatch)
    for name in ("network", "slurm"):
        (tmp_path / name).mkdir()
    with contextlib.closing(Network(tmp_path / "network")) as network:
        slurm = Slurm(network, tmp_path / "slurm", with_gpus=True)
        without = HostedSweep(tmp_path, "without", scheduler=epochs(1), launcher={"type": "slurm"})
        without.start(slurm.head)
        without.finish()
        keys = script_keys(tmp_path, SCRIPT, [1] * 6)
        packed = HostedSweep(tmp_path, "packed", **keys, launcher={"type": "slurm", "gpus": 1})
        packed.start(slurm.head)
        packed.finish()
    assert gpus_of(without) == {None}
    assert packed.states() == ["completed"] * 6 and gpus_of(packed) == {"0"}
    assert len({trial["attempts"][0]["slot"] for trial in packed.trials()}) == 4
