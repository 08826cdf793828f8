"""Under PBT, a child that loads its parent's optimizer must not train with the parent's rate."""

import sys

import pytest

from harness import rung_json
from sweeps.toy import Sweep

TRAINING = """
import os, sys, torch
model = torch.nn.Linear(1, 1)
def train(lr, checkpoint, report):
    optimizer = torch.optim.SGD(model.parameters(), lr)
    if checkpoint:
        optimizer.load_state_dict(torch.load(checkpoint)["optimizer"])
        {then}
    while True:
        model.train()(torch.ones(1)).sum().backward()
        optimizer.step()
        with torch.no_grad():
            model.eval()(torch.ones(1))
        state = dict(model=model.state_dict(), optimizer=optimizer.state_dict())
        report(optimizer.param_groups[0]["lr"], lambda path: torch.save(state, path))
"""
AS_A_SCRIPT = """
def report(loss, save):
    save("model.pt")
    print(f"val_loss={loss}")
train(float(sys.argv[1]), sys.argv[2:] and sys.argv[2], report)
"""
IN_A_LOOP_OF_ITS_OWN = """
import rung
rung.main(lambda trial: train(
    trial.config["lr"], trial.resume_dir and trial.resume_dir / "model.pt",
    lambda loss, save: trial.report({"val_loss": loss}, save=lambda to: save(to / "model.pt"))))
"""
WORDS = [sys.executable, "train.py"]
KINDS = {
    "script": (AS_A_SCRIPT, {"script": {"run": [*WORDS, "$lr"], "resume": ["$trial.checkpoint"]}}),
    "loop": (IN_A_LOOP_OF_ITS_OWN, {"command": WORDS}),
}


@pytest.mark.parametrize("kind", KINDS)
def test_the_sweep_stops_until_the_script_sets_the_rate_again(tmp_path, kind):
    ending, program = KINDS[kind]
    sweep = Sweep(
        tmp_path,
        space={"lr": {"loguniform": [1e-3, 1]}},
        scheduler={"type": "pbt", "population": 2, "max_epochs": 2, "mutate": ["lr"]},
        **program,
    )
    (tmp_path / "train.py").write_text(TRAINING.format(then="") + ending)
    assert "was given its own lr" in sweep.run(cpus=1, status=1).stderr

    fixed = TRAINING.format(then="optimizer.param_groups[0]['lr'] = lr")
    (tmp_path / "train.py").write_text(fixed + ending)
    sweep.resume("--retry-failed", cpus=1)
    child = rung_json("best", sweep.dir, "--trial", 2)
    assert child["metrics"]["val_loss"] == pytest.approx(child["config"]["lr"])
