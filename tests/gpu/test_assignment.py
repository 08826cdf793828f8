"""Which GPUs each rank is given, on pretended GPUs."""

import os
import re
import sys

import pytest

from gpu.pretended import pretend
from harness import rung
from sweeps.toy import RANDOM_X, TRAINER, Sweep, epochs

TELL_GPUS = ["sh", "-c", 'echo "sees [$CUDA_VISIBLE_DEVICES]"; exec "$@"', "sh"]


SLICED = {"mig.mode.current": "Enabled", "slices": [["3g.40gb", "MIG-a"], ["3g.40gb", "MIG-b"]]}
SLICED |= {"memory.used": "[Insufficient Permissions]", "memory.free": "[Insufficient Permissions]"}


def sights(sweep):
    """Each process's CUDA_VISIBLE_DEVICES and device."""
    logs = [path.read_text() for path in sweep.dir.glob("trials/*/logs/*")]
    found = [re.search(r"sees \[(.*?)\].*?epoch 1 on (\S+)", log, re.DOTALL) for log in logs]
    return sorted(match.groups() for match in found if match)


def telling_sweep(tmp_path, **keys):
    command = [*TELL_GPUS, sys.executable, "-S", str(TRAINER)]
    space = {**RANDOM_X, "sleep": 0.3}
    return Sweep(tmp_path, command=command, trials=6, space=space, scheduler=epochs(1), **keys)


@pytest.fixture
def four_gpus(tmp_path, monkeypatch):
    return pretend(tmp_path, monkeypatch, cards=4, mps=False)


@pytest.mark.parametrize(
    ("visible", "resources", "expected"),
    [
        (None, {"gpus": 2}, [("0,1", "cuda:0"), ("2,3", "cuda:0")]),
        ("3,1", {"gpus": 1, "ranks": 2}, [("3,1", "cuda:0"), ("3,1", "cuda:1")]),
        ("2,0", {"gpus": 0.5}, [("0", "cuda:0")] * 2 + [("2", "cuda:0")] * 2),
        ("1,7,2", {"gpus": 1}, [("1", "cuda:0")]),
        ("GPU-00000002", {"gpus": 1}, [("2", "cuda:0")]),
        ("0,1", {"cpus": 8, "gpus": 0}, [("", "cpu")]),
        ("0,1", {"cpus": 8}, [("0", "cuda:0")]),
        (
            None,
            {"cpus": 2, "ranks": 2},
            [(pair, f"cuda:{i}") for pair in ("0,1", "2,3") for i in (0, 1)],
        ),
    ],
)
def test_each_rank_gets_its_share(tmp_path, monkeypatch, four_gpus, visible, resources, expected):
    if visible:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    sweep = telling_sweep(tmp_path, resources=resources)
    sweep.run(cpus=8)
    assert sights(sweep) == expected


def test_ranks_stay_on_the_cpu_if_there_are_too_few_gpus(tmp_path, monkeypatch):
    pretend(tmp_path, monkeypatch)
    sweep = telling_sweep(tmp_path, resources={"ranks": 2})
    assert "stay on the CPU, since a trial's 2 ranks need a whole GPU each" in sweep.run().stderr
    assert sights(sweep) == [("", "cpu")] * 2


def test_slices_are_found_and_gpus_that_take_no_work_are_not(tmp_path, monkeypatch):
    host = pretend(
        tmp_path, monkeypatch, cards=[SLICED, {"compute_mode": "Prohibited"}, {}], mps=False
    )
    sweep = telling_sweep(tmp_path, resources={"gpus": 1})
    assert "MIG-a, MIG-b (MIG 3g.40gb, 37.3 GiB each)" in sweep.run(cpus=8).stderr
    assert [name for name, _ in sights(sweep)] == [host.cards[2]["uuid"], "MIG-a", "MIG-b"]


def test_numbers_that_may_mean_other_gpus_to_cuda_are_passed_on_as_they_are(tmp_path, monkeypatch):
    pretend(tmp_path, monkeypatch, cards=[{"name": "NVIDIA T4"}, {}])
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "1")
    command = ["sh", "-c", 'echo "order [$CUDA_DEVICE_ORDER]"; exec "$@"', "sh"]
    sweep = Sweep(tmp_path, command=[*command, sys.executable, "-S", str(TRAINER)])
    assert "1 (memory unknown)" in sweep.run().stderr
    assert "order []" in rung("logs", sweep.dir, 0).stdout


@pytest.mark.parametrize(
    "variables",
    [
        {"CUDA_VISIBLE_DEVICES": ""},
        {"CUDA_VISIBLE_DEVICES": "-1"},
        {"CUDA_VISIBLE_DEVICES": "4"},
        {"CUDA_VISIBLE_DEVICES": "GPU-z"},
        {"SLURM_JOB_ID": "1"},
    ],
)
def test_a_gpu_that_is_not_there_is_an_error(tmp_path, four_gpus, variables):
    sweep = Sweep(tmp_path, resources={"gpus": 1})
    told = rung("check", sweep.file, status=2, env={**os.environ, **variables}).stderr
    assert "this machine shows 0 GPUs" in told


def test_what_nvidia_smi_says_of_a_broken_driver_is_shown(tmp_path, four_gpus):
    program = four_gpus.folder / "bin/nvidia-smi"
    program.write_text("#!/bin/sh\necho 'Driver/library mismatch'; exit 18\n")
    sweep = Sweep(tmp_path, resources={"gpus": 1})
    assert "status 18: Driver/library mismatch" in rung("check", sweep.file, status=2).stderr
    told = sweep.run("--set", "resources.gpus=auto").stderr
    assert "stay on the CPU, since nvidia-smi exited with status 18" in told


@pytest.mark.parametrize("gpus", [1, "auto"])
def test_a_rank_with_a_gpu_is_not_pinned(tmp_path, four_gpus, gpus):
    tell_cpus = ["sh", "-c", 'echo "may use $(env -u OMP_NUM_THREADS nproc)"; exec "$@"', "sh"]
    command = [*tell_cpus, sys.executable, "-S", str(TRAINER)]
    sweep = Sweep(
        tmp_path, command=command, trials=4, scheduler=epochs(1), resources={"gpus": gpus}
    )
    cpus = len(os.sched_getaffinity(0))
    sweep.run(cpus=cpus)
    assert f"may use {cpus}\n" in rung("logs", sweep.dir, 0).stdout


@pytest.mark.parametrize(("gpus", "name"), [(1, "1"), ("auto", "gpu1")])
def test_a_bad_gpu_is_set_aside_and_its_trials_run_on_the_others(tmp_path, four_gpus, gpus, name):
    space = {**RANDOM_X, "bad_gpu": "1", "sleep": 0.1}
    sweep = Sweep(tmp_path, trials=16, space=space, scheduler=epochs(3), resources={"gpus": gpus})
    told = sweep.run(cpus=3).stderr
    assert sweep.states() == ["completed"] * 16
    assert re.search(rf"slot \S+/{name} is set aside", told)
