"""What the commands say of a sweep that is counted in steps."""

import pytest

from harness import ROOT, rung, rung_json
from sweeps.toy import RANDOM_X, Sweep

STEPS = {"report_every": 50, "min_steps": 100, "max_steps": 420}


def test_every_command_speaks_of_steps(tmp_path):
    sweep = Sweep(tmp_path, trials=6, space=RANDOM_X, scheduler=STEPS, limits={"total_steps": 500})
    texts = [rung("check", sweep.file).stdout, (first := sweep.run(cpus=1)).stdout, first.stderr]
    assert "Rungs at steps 100, 300, 420" in texts[0]
    assert "500 steps trained" in texts[1] and "--set limits.total_steps=1000" in texts[1]
    texts.append(sweep.resume("--set", "limits.total_steps=9000").stdout)
    best = sweep.best()
    assert (best["step"], best["epoch"]) == (350, 7) and "step 350" in texts[-1]
    steps = [row["step"] for row in sweep.metrics() if row["trial"] == best["trial"]]
    assert steps == [*range(50, 401, 50), 420]
    status = rung_json("status", sweep.dir)
    assert status["steps"] == sum(trial["steps"] for trial in sweep.trials())
    assert [each["step"] for each in status["rungs"]] == [100, 300, 420]
    assert sweep.sql("SELECT max(step) FROM epoch_steps") == [(420,)]
    assert len(rung_json("trials", sweep.dir, "--where", "steps>400")) == 1
    assert rung("metrics", sweep.dir, "--csv").stdout.startswith("trial,epoch,step,")
    assert ",steps,best_step," in rung("trials", sweep.dir, "--csv").stdout

    assert "such as 470" in sweep.resume("--trial", 0, "--steps", 450, status=2).stderr
    texts.append(sweep.resume("--trial", best["trial"], "--steps", 520).stdout)
    assert "at step 520" in texts[-1]
    for command in (["status"], ["trials"], ["metrics"], ["best", "--top", 2], ["simulate"]):
        texts.append(rung(command[0], sweep.dir, *command[1:]).stdout)
    texts.append(rung("rerun", sweep.dir, "--seeds", 1).stdout)
    assert [text for text in texts if "epoch" in text.lower() or "step" not in text.lower()] == []


def test_patience_is_in_steps(tmp_path):
    scheduler = {"type": "none", "report_every": 10, "max_steps": 200, "patience": 30}
    sweep = Sweep(tmp_path, scheduler=scheduler)
    sweep.run()
    assert [(t["stop_reason"], t["best_step"], t["steps"]) for t in sweep.trials()] == [
        ("patience", 70, 100)
    ]


def test_the_built_in_trainer_trains_the_same_however_often_it_reports(tmp_path):
    trainer = {
        "data": {
            "train": {"csv": str(ROOT / "examples/digits/digits.csv"), "target": "label"},
            "validation": 0.2,
        },
        "model": [{"linear": 10}],
        "loss": "cross_entropy",
        "optimizer": {"type": "adamw", "lr": 0.01},
        "schedule": "cosine",
        "batch_size": 100,
    }
    weights = []
    for every in (40, 15):
        scheduler = {"type": "none", "report_every": every, "max_steps": 40}
        sweep = Sweep(tmp_path, f"every{every}", trainer=trainer, scheduler=scheduler)
        sweep.run("--set", f"checkpoints.every={2 * every}")
        weights.append((sweep.dir / "trials/000000/best.pt").read_bytes())
    assert weights[0] == weights[1] and [row["step"] for row in sweep.metrics()] == [15, 30, 40]


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"scheduler": {**STEPS, "max_epochs": 3}}, "write max_steps"),
        ({"scheduler": {"report_every": 10}}, "needs max_steps"),
        ({"scheduler": {"max_steps": 10}}, "add report_every"),
        ({"scheduler": {**STEPS, "min_steps": 75}}, "a multiple of report_every, which is 50"),
        ({"scheduler": {**STEPS, "min_steps": 500}}, "at most max_steps"),
        ({"scheduler": {**STEPS, "patience": 2}}, "in steps"),
        ({"scheduler": STEPS, "limits": {"total_epochs": 5}}, "write total_steps"),
        ({"limits": {"total_steps": 5}}, "write total_epochs"),
        ({"checkpoints": {"max_size": "lots"}}, "a size such as"),
    ],
)
def test_what_does_not_fit_is_refused_with_its_line(tmp_path, keys, words):
    error = Sweep(tmp_path, **keys).run(status=2).stderr
    assert words in error and "sweep.yaml:" in error
