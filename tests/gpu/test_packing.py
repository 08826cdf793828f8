"""`gpus: auto`, on pretended GPUs."""

import contextlib
import json
import re
import shutil
import subprocess
import sys

import pytest

from gpu.pretended import ScriptSweep, pretend
from harness import ROOT, rung, rung_json, wait_until
from sweeps.toy import TRAINER, Sweep, epochs

HOG = """
import sys
from rung.check_gpus._pretended import PretendedContext
PretendedContext().hold(int(sys.argv[1]) << 30)
print(flush=True)
sys.stdin.read()
"""


@contextlib.contextmanager
def other_process(gib, gpu=0):
    command = ["env", f"CUDA_VISIBLE_DEVICES={gpu}", sys.executable, "-c", HOG, str(gib)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as hog:
        hog.stdout.readline()
        yield hog


def test_trials_share_every_gpu_by_default(tmp_path, monkeypatch):
    host = pretend(tmp_path, monkeypatch, cards=2, mps=False)
    # Long enough that even a busy host samples each trial's memory.
    sweep = ScriptSweep(tmp_path, [{"gib": 2, "seconds": 1}] * 12, length=4)
    told = sweep.run(cpus=8).stderr
    assert re.search(r"GPUs on \S+: 0, 1 \(NVIDIA H100 80GB HBM3, 79.2 GiB each\)", told)
    runs = sweep.runs()
    assert {(run["visible"], run["order"]) for run in runs} == {
        ("0", "PCI_BUS_ID"),
        ("1", "PCI_BUS_ID"),
    }
    assert {run["gpu"] for run in runs} == {card["uuid"] for card in host.cards}
    assert max(sweep.company()) > 4
    attempts = [trial["attempts"][0] for trial in sweep.trials()]
    assert {attempt["peak_gpu_memory"] for attempt in attempts} == {(2048 + 600) << 20}
    assert {attempt["gpus"] for attempt in attempts} == {"0", "1"}


@pytest.mark.parametrize("hides_processes", [False, True])
def test_no_more_run_than_fit(tmp_path, monkeypatch, hides_processes):
    pretend(tmp_path, monkeypatch, hides_processes=hides_processes)
    sweep = ScriptSweep(tmp_path, [{"gib": 22}] * 7, length=4)
    sweep.run(cpus=6)
    assert sweep.all_causes() == ["finished"] * 7
    assert 2 <= max(sweep.company()) <= 3


def test_a_program_that_uses_no_gpu_runs_as_wide_as_the_cpus_allow(tmp_path, monkeypatch):
    pretend(tmp_path, monkeypatch, cards=[{"compute_mode": "Exclusive_Process"}])
    sweep = ScriptSweep(tmp_path, [{}] * 6, length=16)
    assert "trials have not used their GPUs" in sweep.run(cpus=6).stderr
    assert max(sweep.company()) == 6


def test_an_exclusive_gpu_takes_one_trial_at_a_time(tmp_path, monkeypatch):
    pretend(tmp_path, monkeypatch, cards=[{"compute_mode": "Exclusive_Process"}])
    sweep = ScriptSweep(tmp_path, [{"gib": 1}] * 3)
    sweep.run(cpus=4)
    assert sweep.company() == [1, 1, 1]
    assert not any(run["mps"] for run in sweep.runs())


def test_an_exclusive_gpu_that_is_taken_holds_up_only_a_program_that_uses_it(tmp_path, monkeypatch):
    pretend(tmp_path, monkeypatch, cards=[{"compute_mode": "Exclusive_Process"}])
    sweep = ScriptSweep(tmp_path, [{"gib": 1}])
    with other_process(1) as hog:
        Sweep(tmp_path, "on-cpu", trials=3).run()
        with sweep.running() as scheduler:
            assert any("other processes hold GPU memory" in line for line in scheduler.stdout)
            hog.kill()
            assert scheduler.wait() == 0
    assert sweep.states() == ["completed"]


RESUMABLE = """
import sys
def main():
    import torch
    torch.backends.cudnn.benchmark = True
    assert torch.are_deterministic_algorithms_enabled() and not torch.backends.cudnn.benchmark
    assert sys.site_was_customized
    print("val_loss: 1")
main()
"""


def test_a_script_is_checked_for_pauses_with_deterministic_algorithms(tmp_path, monkeypatch):
    pretend(tmp_path, monkeypatch)
    (tmp_path / "train.py").write_text(RESUMABLE)
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.site_was_customized = True")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    script = {"run": [sys.executable, "train.py"], "resume": ["--resume"]}
    sweep = Sweep(tmp_path, script=script, scheduler=epochs(1))
    assert "is repeatable" in rung("check", sweep.file, "--pause").stdout


def test_limits_concurrent_holds_with_and_without_gpus(tmp_path, monkeypatch):
    pretend(tmp_path, monkeypatch)
    sweep = ScriptSweep(tmp_path, [{"gib": 1}] * 3 + [{}] * 3, limits={"concurrent": 2})
    sweep.run(cpus=6)
    assert max(sweep.company()) == 2


def test_a_gpu_that_another_process_has_filled_is_left_to_it(tmp_path, monkeypatch):
    host = pretend(tmp_path, monkeypatch, cards=2)
    sweep = ScriptSweep(tmp_path, [{"gib": 20}] * 4)
    with other_process(70, gpu=0):
        sweep.run(cpus=4)
    assert sweep.all_causes() == ["finished"] * 4
    assert {run["gpu"] for run in sweep.runs()} == {host.cards[1]["uuid"]}


def test_trials_wait_for_another_process_to_leave(tmp_path, monkeypatch):
    pretend(tmp_path, monkeypatch)
    sweep = ScriptSweep(tmp_path, [{"gib": 20}] * 2, limits={"retries": 0})
    with other_process(70) as hog, sweep.running() as scheduler:
        assert any("other processes hold GPU memory" in line for line in scheduler.stdout)
        assert "0 trials; other processes hold its memory" in rung("status", sweep.dir).stdout
        hog.kill()
        assert scheduler.wait() == 0
    assert sweep.states() == ["completed"] * 2


@pytest.mark.parametrize("resources", [{"gpus": 0.25}, {}])
def test_only_a_trial_that_runs_out_of_memory_alone_has_failed(tmp_path, monkeypatch, resources):
    pretend(tmp_path, monkeypatch)
    sizes = [1, 45, 45, 90, 45, 1]
    trials = [{"gib": gib, "grows_at": 2} for gib in sizes]
    sweep = ScriptSweep(tmp_path, trials, resources=resources, limits={"retries": 0})
    told = sweep.run(cpus=4).stderr
    assert sweep.states() == ["failed" if gib == 90 else "completed" for gib in sizes]
    assert "CUDA out of memory" in sweep.trials()[3]["error"]
    assert set(sweep.causes(3)) == {"out_of_memory"} and len(sweep.causes(3)) <= 3
    assert set(sweep.all_causes()) == {"finished", "out_of_memory"}
    assert "ran out of memory beside others" in told and "set aside" not in told
    assert sweep.sql("SELECT max(retries) FROM trials") == [(0,)]


def test_status_and_progress_say_what_holds_the_number_of_trials(tmp_path, monkeypatch):
    pretend(tmp_path, monkeypatch)
    sweep = ScriptSweep(tmp_path, [{"gib": 30}] * 3, length=120)
    words = "2 trials under MPS; no more fit in the GPU's memory"
    with sweep.running(cpus=4) as scheduler:
        assert any(words in line for line in scheduler.stdout)
        assert re.search(f"GPU 0 on .*H100.*: {words}", rung("status", sweep.dir).stdout)
        (device,) = rung_json("status", sweep.dir)["devices"]
        assert (device["gpu"], device["trials"], device["bottleneck"]) == ("0", 2, "gpu_memory")
    wait_until(lambda: not sweep.processes())
    assert rung_json("status", sweep.dir)["devices"] == []


def test_a_stored_sweep_stays_on_the_cpu(tmp_path, monkeypatch):
    pretend(tmp_path, monkeypatch)
    project = shutil.copytree(ROOT / "tests/fixtures/format-2", tmp_path / "project")
    shutil.copy(TRAINER, project / "train.py")
    told = rung("resume", project / "stored", "--trials", 7).stderr
    assert "edited" not in told
    told += rung("resume", project / "stored", "--set", "limits.total_epochs=99").stderr
    logs = "".join(path.read_text() for path in project.glob("stored/trials/*/logs/*"))
    assert "on cpu" in logs and "cuda" not in logs and "GPU" not in told


FUNCTIONS = """
import json, os, sys, rung
from rung import tune

def objective(trial):
    trial.note(visible=os.environ["CUDA_VISIBLE_DEVICES"], device=trial.device)
    return 1.0

def trainable(config):
    tune.report({"visible": len(os.environ["CUDA_VISIBLE_DEVICES"])})

ours = rung.run(objective, "ours").trials()[0]["notes"]
run_config = tune.RunConfig(storage_path=os.path.abspath("rays"))
rays = tune.Tuner(trainable, run_config=run_config).fit()[0].metrics["visible"]
print(json.dumps([ours, rays]))
"""


def test_a_function_gets_a_gpu_and_one_of_ray_tune_does_not(tmp_path, monkeypatch):
    pretend(tmp_path, monkeypatch)
    done = subprocess.run(
        [sys.executable, "-c", FUNCTIONS], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout.splitlines()[-1]) == [{"visible": "0", "device": "cuda:0"}, 0]


def test_trainers_that_cannot_use_a_gpu_do_without_unless_one_was_asked_for(tmp_path, monkeypatch):
    pretend(tmp_path, monkeypatch)
    small = ["--set=trials=1", "--set=scheduler.max_epochs=1", "--set=resources.ranks=1"]
    for name in ("digits", "pytorch"):
        file = ROOT / "examples" / name / "sweep.yaml"
        told = rung("run", file, "--dir", tmp_path / name, *small).stderr
        assert rung_json("trials", tmp_path / name)[0]["state"] == "completed"
    assert "cannot use this host's GPUs, so trial.device is the CPU" in told
    rung("run", file, "--dir", tmp_path / "asked", *small, "--set=resources.gpus=1", status=1)
