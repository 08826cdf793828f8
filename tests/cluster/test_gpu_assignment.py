"""Which GPUs each rank is given, with a stand-in for nvidia-smi."""

import os
import re
import sys

import pytest

from harness import rung
from sweeps.toy import RANDOM_X, TRAINER, Sweep, epochs

TELL_GPUS = ["sh", "-c", 'echo "sees [$CUDA_VISIBLE_DEVICES]"; exec "$@"', "sh"]


@pytest.fixture(autouse=True)
def four_gpus(tmp_path, monkeypatch):
    program = tmp_path / "bin/nvidia-smi"
    program.parent.mkdir()
    program.write_text("#!/bin/sh\nprintf 'GPU-%s\\n' a b c d\n")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{program.parent}:{os.environ['PATH']}")
    for name in ("CUDA_VISIBLE_DEVICES", "SLURM_JOB_ID"):
        monkeypatch.delenv(name, raising=False)


@pytest.mark.parametrize(
    ("visible", "resources", "expected"),
    [
        (None, {"gpus": 2}, [("GPU-a,GPU-b", "cuda:0"), ("GPU-c,GPU-d", "cuda:0")]),
        ("3,1", {"gpus": 1, "ranks": 2}, [("3,1", "cuda:0"), ("3,1", "cuda:1")]),
        ("2,0", {"gpus": 0.5}, [("0", "cuda:0")] * 2 + [("2", "cuda:0")] * 2),
        ("1,7,2", {"gpus": 1}, [("1", "cuda:0")]),
        ("0,1", {"cpus": 8}, [("", "cpu")]),
    ],
)
def test_each_rank_gets_its_share(tmp_path, monkeypatch, visible, resources, expected):
    if visible:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    command = [*TELL_GPUS, sys.executable, "-S", str(TRAINER)]
    keys = {"trials": 6, "space": RANDOM_X, "scheduler": epochs(1), "resources": resources}
    sweep = Sweep(tmp_path, command=command, **keys)
    sweep.run(cpus=8)
    logs = [path.read_text() for path in sweep.dir.glob("trials/*/logs/*")]
    found = [re.search(r"sees \[(.*?)\].*?epoch 1 on (\S+)", log, re.DOTALL) for log in logs]
    assert sorted(match.groups() for match in found if match) == expected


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
def test_a_gpu_that_is_not_there_is_an_error(tmp_path, variables):
    sweep = Sweep(tmp_path, resources={"gpus": 1})
    told = rung("check", sweep.file, status=2, env={**os.environ, **variables}).stderr
    assert "this machine shows 0 GPUs" in told


def test_what_nvidia_smi_says_of_a_broken_driver_is_shown(tmp_path):
    (tmp_path / "bin/nvidia-smi").write_text("#!/bin/sh\necho 'Driver/library mismatch'; exit 18\n")
    sweep = Sweep(tmp_path, resources={"gpus": 1})
    assert "status 18: Driver/library mismatch" in rung("check", sweep.file, status=2).stderr


def test_a_rank_is_not_pinned_when_gpus_leave_cpus_over(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    tell_cpus = ["sh", "-c", 'echo "may use $(env -u OMP_NUM_THREADS nproc)"; exec "$@"', "sh"]
    command = [*tell_cpus, sys.executable, "-S", str(TRAINER)]
    sweep = Sweep(tmp_path, command=command, trials=4, scheduler=epochs(1), resources={"gpus": 1})
    cpus = len(os.sched_getaffinity(0))
    sweep.run(cpus=cpus)
    assert f"may use {cpus}\n" in rung("logs", sweep.dir, 0).stdout


def test_a_bad_gpu_is_set_aside_and_its_trials_run_on_the_others(tmp_path):
    space = {**RANDOM_X, "bad_gpu": "GPU-b", "sleep": 0.1}
    sweep = Sweep(tmp_path, trials=16, space=space, scheduler=epochs(3), resources={"gpus": 1})
    told = sweep.run(cpus=3).stderr
    assert sweep.states() == ["completed"] * 16
    assert re.search(r"slot \S+/1 is set aside", told)
