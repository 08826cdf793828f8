"""`python -m rung.check_gpus`, as far as it can be tried without a GPU."""

import os
import subprocess
import sys

# Loaded by every Python of the run. It undoes what restores an optimizer, and what frees a finished
# trial's memory.
SABOTAGE = """
import gc, os
if "RUNG_TRIAL_FD" in os.environ:
    import torch
    torch.optim.Optimizer.load_state_dict = lambda self, state: None
    gc.disable()
    gc.collect = lambda *_: 0
"""

NOT_IN_PLACE = """
import contextlib, rung._checkpoints.checkpointed
rung._checkpoints.checkpointed.keeping_tensors = contextlib.nullcontext
"""


def python(*arguments, **variables):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, env={**os.environ, **variables})


def test_every_check_passes_on_pretended_gpus():
    done = python("-m", "rung.check_gpus", "--cpu")
    *checks, summary = done.stdout.splitlines()
    assert [line.split()[0] for line in checks] == ["ok"] * 16, done.stdout + done.stderr
    assert done.returncode == 0 and "says nothing of any GPU" in summary


def test_lost_state_and_kept_memory_are_noticed(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(SABOTAGE)
    checks = ["pause_and_resume", "memory_released"]
    paths = f"{tmp_path}:{os.environ['PYTHONPATH']}"
    done = python("-m", "rung.check_gpus", "--cpu", *checks, PYTHONPATH=paths)
    assert "val_loss was" in done.stdout, done.stdout + done.stderr
    assert "MiB were left for the next trial" in done.stdout


def test_an_optimizer_that_is_not_restored_in_place_is_noticed(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(NOT_IN_PLACE)
    paths = f"{tmp_path}:{os.environ['PYTHONPATH']}"
    done = python("-m", "rung.check_gpus", "--cpu", "captured_step", PYTHONPATH=paths)
    assert "FAILED captured step: val_loss was" in done.stdout, done.stdout + done.stderr


def test_it_never_passes_for_want_of_a_gpu():
    done = python("-m", "rung.check_gpus", CUDA_VISIBLE_DEVICES="")
    assert done.returncode == 1 and "finds no GPU" in done.stderr
