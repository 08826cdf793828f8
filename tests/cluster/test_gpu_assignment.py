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
