"""Values, folders, stopping, pausing, ranks and errors of scripts that know nothing of rung."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from harness import ROOT, rung, rung_json, wait_until
from installing import from_environment_script
from script.plain import PYTHON, assert_checkpoints_match_their_metrics, script_sweep
from sweeps.toy import Sweep, epochs, one_each

THREE = one_each("x", [0.1, 0.5, 0.9])


def inline(home, source, *words, script=None, python=PYTHON, **keys):
    (home / "train.py").write_text(source)
    return Sweep(home, script={"run": [*python, "train.py", *words], **(script or {})}, **keys)


def test_tune_needs_no_file_and_no_edit(tmp_path):
    script_sweep(tmp_path)
    command = [*PYTHON, "train.py", "--x", "uniform(0,1)", "--saves=choice(before,after)"]
    for folder in ("train", "train-2"):
        rung("tune", "--trials", 3, "--", *command, cwd=tmp_path)
        best = rung_json("best", tmp_path / "runs" / folder)
        assert best["metrics"]["val_loss"] == pytest.approx(best["config"]["x"] + 0.2, abs=1e-6)
        assert json.loads(Path(best["weights"]).read_text())["loss"] == best["metrics"]["val_loss"]
    rung("resume", tmp_path / "runs/train", "--trials", 4)
    assert len(rung_json("trials", tmp_path / "runs/train")) == 4
    assert not (tmp_path / "model.pt").exists()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["python", "train.py"], "after --"),
        (["--", "python", "train.py", "--x", "1"], "nothing in the command varies"),
        (["--", "python", "train.py", "--x", "logunifrom(1,2)"], "did you mean 'loguniform'"),
        (["--", "python", "train.py", "--x", "uniform(2,1)"], "x: the range [2, 1] is reversed"),
        (["--", "python", "absent.py", "--x", "int(1,2)"], "absent.py does not exist"),
        (["--metric", "score", "--", "python", "train.py", "--x", "int(1,2)"], "--mode"),
    ],
)
def test_tune_refuses_with_the_fix(tmp_path, arguments, words):
    script_sweep(tmp_path)
    assert words in rung("tune", *arguments, cwd=tmp_path, status=2).stderr
    assert not (tmp_path / "runs").exists()


@pytest.mark.parametrize(
    ("script", "keys", "words"),
    [
        ({"run": "python train.py"}, {}, "as a list"),
        ({"run": ["python", "train.py", "$xx"]}, {}, "did you mean 'x'"),
        ({"run": ["python", "train.py", "$trial.checkpoint"]}, {}, "there is no $trial.checkpoint"),
        ({"metrics": {"val_loss": "loss ("}}, {}, "not valid"),
        ({"metrics": {"val_loss": "loss"}}, {}, "one pair of parentheses"),
        ({"weights": "../../model.pt"}, {}, "below the script's working folder"),
        ({"metrics": "log.csv", "resume": ["--go"]}, {}, "cannot go with metrics from a file"),
        ({}, {"scheduler": {"pause": True}}, "no `resume` words"),
        ({}, {"command": ["true"]}, "both `script` and `command`"),
    ],
)
def test_a_section_that_could_not_work_is_refused_with_its_line(tmp_path, script, keys, words):
    told = script_sweep(tmp_path, script=script, **THREE, **keys).run(status=2).stderr
    assert words in told and "sweep.yaml:" in told


def test_a_parameter_that_never_reaches_the_script_gets_a_warning(tmp_path):
    assert "x varies, but" in rung("check", script_sweep(tmp_path, **THREE).file).stderr


def test_values_arrive_as_words_and_as_a_file_but_never_through_a_shell(tmp_path):
    text = "$(touch made); 'a b' \"c\" *"
    source = "import json, os, sys\nassert 'RANK' not in os.environ\n"
    source += "assert sys.argv[1] == json.load(open(sys.argv[2]))['text']\n"
    source += "print('val_loss:', len(sys.argv[1]))"
    sweep = inline(tmp_path, source, "$text", "$trial.config", space={"text": text})
    sweep.run()
    assert sweep.best()["metrics"]["val_loss"] == len(text)
    assert not list(tmp_path.rglob("made"))


def test_trials_read_the_users_inputs_and_clobber_nothing(tmp_path):
    home = tmp_path / "project"
    mine = {
        "model.pt": "mine",
        "log.txt": "mine",
        "outputs/old.txt": "mine",
        "results/a.txt": "mine",
    }
    for name, text in {
        **mine,
        "data/a.txt": "1",
        "../data/b.txt": "2",
        "helper.py": "C = 3",
    }.items():
        (home / name).parent.mkdir(exist_ok=True, parents=True)
        (home / name).write_text(text)
    source = """
import sys, time, helper
from pathlib import Path
assert not list(Path("outputs").iterdir())
names = ["model.pt", "log.txt", "outputs/new.txt", "results/a.txt"]
names.append(Path(__file__).resolve().parent / "beside.txt")
for name in names:
    Path(name).write_text(sys.argv[1])
time.sleep(0.2)
assert {Path(name).read_text() for name in names} == {sys.argv[1]}
inputs = int(Path("data/a.txt").read_text()) + int(Path("../data/b.txt").read_text())
print("val_loss =", inputs + helper.C + float(sys.argv[1]))
"""
    sweep = inline(home, source, "$x", scheduler={"type": "none"}, **THREE)
    sweep.run()
    assert [trial["metrics"]["val_loss"] for trial in sweep.trials()] == [6.1, 6.5, 6.9]
    assert {name: (home / name).read_text() for name in mine} == mine
    assert not (home / "beside.txt").exists() and not (sweep.dir / ".scratch").exists()
    assert Path(sweep.best()["weights"]).read_text() == "0.1"
    output = sweep.dir / "trials/000001/output"
    kept = {str(path.relative_to(output)) for path in output.rglob("*.txt")}
    assert kept == {"log.txt", "outputs/new.txt", "results/a.txt", "beside.txt"}


def test_stopping_is_polite_and_then_firm(tmp_path):
    words = ["--x", "$x", "--sleep", 0.05, "--stubborn", "--epochs", 1000]
    space = {"search": "grid", "space": {"x": {"choice": [0.1, 0.9]}}}
    sweep = script_sweep(tmp_path, *words, scheduler={"max_epochs": 2}, **space)
    with sweep.running(cpus=2) as scheduler:
        assert scheduler.wait(timeout=60) == 0
    wait_until(lambda: not sweep.processes())
    assert sweep.trials()[0]["epochs"] == 2
    assert all("asked to leave" in rung("logs", sweep.dir, trial).stdout for trial in (0, 1))


def test_without_resume_words_poor_trials_stop_for_good(tmp_path):
    sweep = script_sweep(tmp_path, "--x", "$x", "--sleep", 0.02, **THREE)
    sweep.run(cpus=1)
    assert [(trial["state"], trial["epochs"]) for trial in sweep.trials()] == [
        ("completed", 5),
        ("stopped", 1),
        ("stopped", 1),
    ]
    assert assert_checkpoints_match_their_metrics(sweep) == 3


@pytest.mark.parametrize("saves", ["before", "after"])
def test_with_resume_words_a_trial_pauses_and_is_promoted(tmp_path, saves):
    words = ["--x", "$x", "--saves", saves, "--epochs", "$trial.max_epochs"]
    script = {"resume": ["--resume", "$trial.checkpoint"]}
    sweep = script_sweep(tmp_path, *words, script=script, scheduler={"max_epochs": 4}, **THREE)
    sweep.run(cpus=1)
    assert [attempt["from_epoch"] for attempt in sweep.trials()[0]["attempts"]] == [0, 1]
    assert sweep.best()["metrics"] == {"val_loss": 0.3, "sum": 10}
    assert assert_checkpoints_match_their_metrics(sweep) == 3
    assert "resumes exactly" in rung("check", sweep.file, "--pause").stdout


def test_an_exception_is_the_trials_error_and_is_not_retried(tmp_path):
    sweep = script_sweep(tmp_path, "--fail-at", 3)
    sweep.run(status=1)
    (trial,) = sweep.trials()
    assert trial["error"] == "the script exited with status 1: ValueError: no good at epoch 3"
    assert (sweep.causes(), trial["epochs"]) == (["error"], 2)


def test_the_pattern_offered_for_a_script_without_a_metric_works(tmp_path):
    sweep = inline(tmp_path, "print('| end of epoch 1 | valid loss (mean)  5.25 | ppl 190 |')")
    told = sweep.run(status=1).stderr
    assert "| end of epoch 1 |" in told
    option = next(line for line in told.splitlines() if line.startswith("  --set "))
    subprocess.run(f"rung resume {sweep.dir} --retry-failed {option}", shell=True, check=True)
    assert sweep.best()["metrics"] == {"val_loss": 5.25}


def test_a_program_in_c(tmp_path):
    (tmp_path / "train.c").write_text(r"""
#include <stdio.h>
#include <stdlib.h>
int main(int argc, char** argv) {
  for (int epoch = 1; epoch <= 5; ++epoch) {
    double loss = atof(argv[argc - 1]) + abs(epoch - 3);
    printf("val_loss: %g\n", loss);
    FILE* file = fopen("model.dat", "w");
    fprintf(file, "%g", loss);
    fclose(file);
  }
}""")
    subprocess.run([os.environ.get("CC", "cc"), "train.c", "-o", "train"], cwd=tmp_path, check=True)
    sweep = Sweep(tmp_path, script={"run": ["./train", "$x"], "weights": "model.dat"}, **THREE)
    sweep.run()
    best = sweep.best()
    assert (best["trial"], best["epoch"]) == (0, 3)
    assert Path(best["checkpoint"], "model.dat").read_text() == "0.1"
    assert "model.dat" in rung("best", sweep.dir).stdout


@pytest.mark.parametrize(
    ("path", "header", "row"),
    [
        ("logs/*/metrics.csv", "epoch,train,val_loss\n", "{0},9,\n{0},,{1}\n"),
        ("logs/0/metrics.jsonl", "", '{{"train": 9}}\n{{"epoch": {0}, "val_loss": {1}}}\n'),
    ],
)
def test_metrics_from_a_file_as_it_grows(tmp_path, path, header, row):
    source = f"""
import os, sys, time
os.makedirs("logs/0", exist_ok=True)
with open({path.replace("*", "0")!r}, "w") as log:
    log.write({header!r})
    for epoch in (1, 2, 3):
        log.write({row!r}.format(epoch, float(sys.argv[1]) + 1 / epoch))
        log.flush()
        open("model.pt", "w").write(str(epoch))
        time.sleep(600 if sys.argv[1] == "0.9" else 0.1)
"""
    script = {"metrics": path, "holds": "last"}  # On a busy host, the times may not tell.
    sweep = inline(tmp_path, source, "$x", script=script, **one_each("x", [0, 0.9]))
    sweep.run(cpus=1, timeout=60)
    assert sweep.states() == ["completed", "stopped"]
    assert sweep.best()["metrics"] == {"epoch": 3, "val_loss": 1 / 3}
    assert Path(sweep.best()["weights"]).read_text() == "3"


def test_two_ranks_start_as_under_torchrun(tmp_path):
    source = """
import sys, torch, torch.distributed as dist
dist.init_process_group("gloo")
for epoch in (1, 2, 3):
    total = torch.tensor(float(sys.argv[1]) + dist.get_rank() / epoch)
    dist.all_reduce(total)
    print(f"val_loss={total.item() + dist.get_rank():.4f}")
    if dist.get_rank() == 0:
        torch.save({"total": total}, "model.pt")
dist.destroy_process_group()
"""
    import torch

    keys = one_each("x", [0, 1])
    sweep = inline(tmp_path, source, "$x", python=[sys.executable], resources={"ranks": 2}, **keys)
    sweep.run()
    assert [(trial["state"], trial["epochs"]) for trial in sweep.trials()] == [
        ("completed", 3),
        ("stopped", 1),
    ]
    rung("best", sweep.dir, "--out", tmp_path / "best.pt")
    total = torch.load(tmp_path / "best.pt", weights_only=True)["total"].item()
    assert total == pytest.approx(1 / 3) and sweep.best()["metrics"]["val_loss"] == 0.3333


def test_an_error_on_another_rank_fails_the_trial(tmp_path):
    source = (
        "import os, time\nassert os.environ['RANK'] == '0', 'not on this rank'\ntime.sleep(600)"
    )
    sweep = inline(tmp_path, source, resources={"ranks": 2}, scheduler=epochs(1))
    sweep.run(status=1, timeout=60)
    assert "AssertionError: not on this rank" in sweep.trials()[0]["error"]


@pytest.mark.system
def test_metrics_from_tensorboards_own_writers(tmp_path):
    source = """
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.summary import Writer
from tensorboard.summary.writer.event_file_writer import EventFileWriter

as_tensors, as_pytorch_does = Writer("runs/a"), EventFileWriter("runs/b")
for step, loss in ((10, 0.5), (300, 0.25)):
    as_tensors.add_scalar("Loss/val", loss, step)
    summary = {"value": [{"tag": "acc", "simple_value": step}]}
    as_pytorch_does.add_event(Event(step=step, summary=summary))
as_pytorch_does.close()
as_tensors.close()
"""
    prefix = from_environment_script("environment_for", ROOT / "tests/cli/tensorboard.yml")
    python = [f"{prefix.strip()}/bin/python", "-E"]
    keys = {"metric": "Loss/val", "mode": "min", "script": {"metrics": "runs"}}
    sweep = inline(tmp_path, source, python=python, **keys)
    sweep.run()
    assert [row["metrics"]["Loss/val"] for row in sweep.metrics()] == [0.5, 0.25]
    assert sweep.best()["metrics"] == {"Loss/val": 0.25, "acc": 300}


@pytest.mark.parametrize(("setting", "preloaded"), [("", 1), ("os.environ['TORCH_LOGS'] = ''", 0)])
def test_a_forked_trial_finds_what_an_optimizer_needs_imported(tmp_path, setting, preloaded):
    source = f"import os, sys, torch.optim\n{setting}\n"
    source += "print('val_loss:', +('torch._dynamo' in sys.modules))"
    sweep = inline(tmp_path, source, python=[sys.executable])
    sweep.run()
    assert sweep.best()["metrics"]["val_loss"] == preloaded


def test_files_beside_the_project_are_protected_and_tracked_too(tmp_path):
    home = tmp_path / "project/src"
    mine = {"../checkpoints/m.pt": "mine", "old.pt": "mine", "runs/base/best.pt": "0.25"}
    mine["paths.py"] = "import pathlib\nROOT = pathlib.Path(__file__).resolve().parent"
    mine["log_old.csv"] = "val_loss\n0.01\n"
    for name, text in mine.items():
        (home / name).parent.mkdir(exist_ok=True, parents=True)
        (home / name).write_text(text)
    source = """
import sys, paths
start = open(sys.argv[1].removeprefix("--init=")).read()
(paths.ROOT / "../checkpoints/m.pt").write_text("trained")
open("../notes.txt", "w").write("a")
open("../../far.txt", "w").write("b")
open("log_new.csv", "w").write(f"val_loss\\n{start}\\n")
"""
    sweep = inline(home, source, "--init=runs/base/best.pt", script={"metrics": "log_*.csv"})
    assert "lost+found" in sweep.run().stderr
    assert {name: (home / name).read_text() for name in mine} == mine
    best = sweep.best()
    assert best["metrics"] == {"val_loss": 0.25}
    assert Path(best["checkpoint"], "parent_folder/checkpoints/m.pt").read_text() == "trained"
    kept = [path.name for path in sweep.dir.glob("trials/*/output/**/*") if path.is_file()]
    assert sorted(kept) == ["log_new.csv", "notes.txt"]
    assert [path.read_text() for path in sweep.dir.glob("lost+found/**/far.txt")] == ["b"]
