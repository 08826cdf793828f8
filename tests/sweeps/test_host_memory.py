"""The host's memory: what is recorded, and sweeps under a real limit."""

import os
import subprocess
import sys

import pytest

from gpu.pretended import ScriptSweep
from harness import memory_limit
from sweeps.toy import Sweep, one_each

SPIKE = """
import rung
rung.main(lambda trial: len(b"x" * (trial.config["mib"] << 20)))
"""


def peaks_in_mib(sweep):
    return [trial["attempts"][-1]["peak_memory"] / 2**20 for trial in sweep.trials()]


def test_each_attempt_in_a_process_has_its_own_peak_however_brief(tmp_path):
    sweep = Sweep(tmp_path, command=[sys.executable, "-c", SPIKE], **one_each("mib", [200, 1, 100]))
    sweep.run(cpus=1)
    assert peaks_in_mib(sweep) == pytest.approx([215, 15, 115], abs=15)
    assert sweep.trials()[0]["attempts"][0]["peak_gpu_memory"] is None


def test_memory_that_a_script_shares_with_its_forks_counts_once(tmp_path):
    sweep = ScriptSweep(tmp_path, [{"host_mib": 200, "forks": 3}], length=6)
    sweep.run()
    assert peaks_in_mib(sweep) == pytest.approx([230], abs=30)


MAPS_A_FILE = """
import mmap, time, rung

def train(trial):
    with open("data", "rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as data:
        data.find(b"x")
        time.sleep(1)
    return 1

rung.main(train)
"""


def test_a_mapped_file_does_not_count(tmp_path):
    (tmp_path / "data").write_bytes(bytes(200 << 20))
    sweep = Sweep(tmp_path, command=[sys.executable, "-c", MAPS_A_FILE])
    sweep.run()
    (tmp_path / "data").unlink()
    assert peaks_in_mib(sweep)[0] < 50


@pytest.mark.system
def test_no_more_run_than_fit_under_the_limit_and_they_are_not_pinned(tmp_path):
    sweep = ScriptSweep(tmp_path, [{"host_mib": 250}] * 7, length=4)
    with memory_limit(700) as enter:
        sweep.run(cpus=7, preexec_fn=enter)
    assert sweep.all_causes() == ["finished"] * 7
    assert max(sweep.company()) == 2

    cpus = len(os.sched_getaffinity(0))
    (tmp_path / "alone").mkdir()
    sweep = ScriptSweep(tmp_path / "alone", [{"host_mib": 450}] * cpus, length=4)
    with memory_limit(800) as enter:
        sweep.run(cpus=cpus, preexec_fn=enter)
    assert [run["cpus"] for run in sweep.runs()] == [cpus] * cpus


@pytest.mark.system
def test_the_kernels_kill_fails_only_a_trial_that_was_alone(tmp_path):
    sizes = [1, 400, 400, 400, 900]
    trials = [{"host_mib": mib, "grows_at": 3} for mib in sizes]
    sweep = ScriptSweep(tmp_path, trials, length=4, limits={"retries": 0})
    with memory_limit(700) as enter:
        told = sweep.run(cpus=5, preexec_fn=enter).stderr
    assert sweep.states() == ["completed"] * 4 + ["failed"], told
    assert set(sweep.all_causes()) == {"finished", "out_of_memory"}
    assert any("out_of_memory" in sweep.causes(trial) for trial in (1, 2, 3))


LARGE_MODEL = """
import torch, rung

def train(trial):
    model = torch.nn.Sequential(*(torch.nn.Linear(2048, 2048, bias=False) for _ in range(30)))
    model.requires_grad_(False)
    for epoch in trial.epochs(model=model):
        for layer in model:
            layer.weight.fill_(epoch)
        trial.report({"val_loss": abs(epoch - 2)})

rung.main(train)
"""


@pytest.mark.system
def test_a_checkpoint_takes_no_memory_that_is_not_there(tmp_path):
    scheduler = {"type": "none", "max_epochs": 3}
    sweep = Sweep(tmp_path, command=[sys.executable, "-c", LARGE_MODEL], scheduler=scheduler)
    with memory_limit(1000) as enter:  # The model takes 480 MiB, and PyTorch about 200.
        sweep.run(preexec_fn=enter)
    assert sweep.causes() == ["finished"]
    judge = "import sys, torch; print({float(t.mean()) for t in torch.load(sys.argv[1]).values()})"
    means = subprocess.check_output(
        [sys.executable, "-c", judge, sweep.best()["weights"]], text=True
    )
    assert means == "{2.0}\n"
