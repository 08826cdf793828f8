"""Checkpoints that are written while the next epoch trains."""

import json

import pytest
import torch

from harness import rung, rung_json

# 36 MB of weights, which is enough to be written in the background, and as much for the optimizer.
LARGE = """
    import json, os, threading, time, torch
    from rung._checkpoints import checkpointed

    def written():
        return int(dict(line.split() for line in open("/proc/self/io"))["wchar:"])

    write_state, go_on = checkpointed.write_state, threading.Event()

    def held_back(*arguments):
        go_on.wait(60)
        if fault == "disk" and epoch >= 2:
            raise OSError(5, "the cable is out")
        write_state(*arguments)

    checkpointed.write_state = held_back

    def train(trial):
        global fault, epoch
        fault, frozen = trial.config.get("fault"), trial.config.get("frozen", False)
        model = torch.nn.ModuleList([torch.nn.Linear(3000, 3000), torch.nn.Linear(1, 1)])
        for parameter in model.parameters():
            parameter.data.zero_()
        model[0].requires_grad_(not frozen)
        trained = [each for each in model.parameters() if each.requires_grad]
        optimizer = torch.optim.SGD(trained, lr=1, momentum=1e-9)
        held = None
        for epoch in trial.epochs(model=model, optimizer=optimizer):
            for parameter in trained:  # While the previous epoch's write has yet to begin.
                parameter.grad = torch.full_like(parameter, -epoch)
            optimizer.step()
            if epoch == 3 and fault == "kill" and trial.attempt == 1:
                os.kill(os.getpid(), 9)
            go_on.set()
            if epoch == 3 and fault == "raise":
                raise ValueError("no good")
            trial._attempt.writer.wait()
            if frozen:
                while epoch > 2 and len(os.listdir(os.path.dirname(trial._attempt._folder))) > 2:
                    time.sleep(0.01)  # Until the sweep has let the one before last go.
                if epoch == 3:
                    best = os.path.join(trial._attempt._folder, "../../best.pt")
                    held = open(best, "rb")
                print(json.dumps([written(), held and torch.load(held)["1.bias"].item()]))
                held and held.seek(0)
            if epoch < trial.max_epochs:
                go_on.clear()
            trial.report({"val_loss": 1 / epoch, "sum": model[1].bias.item()})
            if frozen:
                go_on.set()
"""


def test_training_goes_on_and_the_files_are_as_reported(run_script):
    sweep = run_script(
        LARGE,
        search="grid",
        space={"fault": {"choice": ["none", "kill", "raise", "disk"]}},
        scheduler={"type": "none", "max_epochs": 4},
    )
    calm, killed, raised, broken = sweep.trials()
    assert [each["epochs"] for each in (calm, killed, raised, broken)] == [4, 4, 2, 0]
    assert [attempt["from_epoch"] for attempt in killed["attempts"]] == [0, 1]
    assert "no good" in raised["error"] and "the cable is out" in broken["error"]
    for trial, epoch, total in [(0, 4, 10), (1, 4, 10), (2, 2, 3)]:
        best = rung_json("best", sweep.folder, "--trial", trial)
        assert (best["epoch"], best["metrics"]["sum"]) == (epoch, total)
        assert all((each == total).all() for each in torch.load(best["weights"]).values())
        state = torch.load(f"{best['checkpoint']}/state.pt")["optimizer"]["state"]
        assert (state[0]["momentum_buffer"] == -epoch).all()
    rung("verify", sweep.folder)


def test_frozen_weights_are_not_written_again_nor_changed_under_a_reader(run_script):
    sweep = run_script(LARGE, space={"frozen": True}, scheduler={"type": "none", "max_epochs": 9})
    (attempt,) = rung_json("logs", sweep.folder, 0)
    lines = [json.loads(line) for line in attempt["output"][0].splitlines()]
    assert (lines[-1][0] - lines[4][0]) / 36e6 == pytest.approx(0, abs=0.1)
    assert len({held for _, held in lines[2:]}) == 1
    weights = sweep.best().state_dict()
    assert weights["1.bias"].item() == 45 and not weights["0.weight"].any()
    assert not (sweep.folder / ".scratch").exists()
    rung("verify", sweep.folder)
