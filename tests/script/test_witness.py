"""What rung knows of a PyTorch script from inside, judged by evaluating its weights."""

import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
import torch

from harness import rung, rung_json
from rung import Sweep as Results
from sweeps.toy import Sweep, one_each

# The loss of a weight w is (w - 1)², and each step multiplies it by (1 - 2 rate)².
PRELUDE = """
import copy, os, sys, torch
model = torch.nn.Linear(1, 1, bias=False)
torch.nn.init.zeros_(model.weight)
optimizer = torch.optim.SGD(model.parameters(), 0.1)
def loss_of(m): return (m(torch.ones(1)) - 1).square().sum()
def train(rate=0.1, m=model):
    optimizer.param_groups[0]["lr"] = rate
    optimizer.zero_grad(); loss_of(m.train()).backward(); optimizer.step()
def validate(m=model):
    with torch.no_grad(): return loss_of(m.eval()).item()
RATES = [0.1, 0.25, 2, 0.1]
"""
LOSSES = [0.64, 0.16, 1.44, 0.9216]
LOOP = "for rate in RATES: train(rate); print(f'val_loss={validate():.6f}')\n"


def sweep_of(home, body, *words, prelude=PRELUDE, run=None, script=None, **keys):
    (home / "train.py").write_text(prelude + textwrap.dedent(body))
    run = run or [sys.executable, "train.py", *words]
    return Sweep(
        home, script={"run": run, **(script or {})}, **{"scheduler": {"type": "none"}, **keys}
    )


def losses_of(sweep):
    return pytest.approx([row["metrics"]["val_loss"] for row in sweep.metrics()], abs=1e-5)


def loss_of_export(sweep, *options):
    out = sweep.dir.parent / "out.pt"
    rung("best", sweep.dir, "--out", out, "--force", *options)
    (weight,) = torch.load(out).values()
    return pytest.approx((weight.item() - 1) ** 2, abs=1e-5)


@pytest.mark.parametrize("fork", [True, False])
def test_a_script_that_saves_nothing_has_its_best_weights_saved(tmp_path, fork):
    sweep = sweep_of(tmp_path, "print('val_loss:', validate())\n" + LOOP, script={"fork": fork})
    sweep.run()
    assert losses_of(sweep) == LOSSES and loss_of_export(sweep) == 0.16
    assert "fresh Python" not in rung("logs", sweep.dir, 0).stdout


@pytest.mark.parametrize("max_epochs", [2, 4])
def test_a_kill_while_the_best_epoch_is_saved_costs_none_of_its_weights(tmp_path, max_epochs):
    body = """
        for rate in RATES:
            train(rate); print(f'val_loss={validate():.6f}')
            if rate == 0.25 and os.path.abspath("..").endswith("-1"):
                open("model.pt", "w").close(); os.kill(os.getpid(), 9)
            torch.save(model.state_dict(), "model.pt")
    """
    sweep = sweep_of(tmp_path, body, scheduler={"type": "none", "max_epochs": max_epochs})
    assert "found no weights" not in sweep.run().stderr
    assert losses_of(sweep) == LOSSES[:max_epochs] and loss_of_export(sweep) == 0.16


def test_a_trial_is_stopped_on_a_trained_value_and_keeps_its_weights(tmp_path):
    body = """
    for epoch in range(9):
        print(f"val loss {validate():.6f}")
        train(float(sys.argv[1]))
    torch.save(model.state_dict(), "model.pt")
    """
    sweep = sweep_of(tmp_path, body, "$x", scheduler={}, **one_each("x", [0.2, 0.1]))
    sweep.run(cpus=1)
    assert [(t["state"], t["epochs"]) for t in sweep.trials()] == [("completed", 8), ("stopped", 1)]
    assert loss_of_export(sweep, "--trial", 1) == 0.64


def test_watching_changes_no_result(tmp_path):
    body = """
    torch.manual_seed(0)
    net = torch.nn.Sequential(torch.nn.Linear(4, 8), torch.nn.BatchNorm1d(8), torch.nn.Dropout())
    adam = torch.optim.Adam(net.parameters())
    rows = torch.utils.data.DataLoader(torch.randn(32, 4), 8, shuffle=True, num_workers=1)
    for epoch in range(3):
        for batch in rows:
            adam.zero_grad(); net.train()(batch).square().mean().backward(); adam.step()
        with torch.no_grad(): print("val_loss:", net.eval()(torch.randn(8, 4)).std().item())
    """
    sweep = sweep_of(tmp_path, body)
    sweep.run()
    plain = subprocess.check_output(
        ["env", "OMP_NUM_THREADS=1", sys.executable, "train.py"], cwd=tmp_path, text=True
    )
    values = [row["metrics"]["val_loss"] for row in sweep.metrics()]
    assert values == [float(line.split()[1]) for line in plain.splitlines()]


OTHER_WAYS = {
    "only a sorted summary": """
        seen = []
        for rate in RATES:
            train(rate); seen.append(validate()); torch.save(model, f"{len(seen)}.pt")
        for loss in sorted(seen): print({"val_loss": loss})
    """,
    "a table": """
        log = open("log.csv", "w"); print("epoch,eval_loss", file=log)
        for rate in RATES:
            train(rate); loss = validate(); print(0, loss, sep=",", file=log, flush=True)
    """,
    "compiled": """
        compiled = torch.compile(model, backend="eager", fullgraph=True)
        for rate in RATES: train(rate, compiled); print("val_loss:", validate(compiled))
    """,
    "a compiled step": """
        step = torch.compile(lambda: loss_of(model), backend="eager", fullgraph=True)
        for rate in RATES:
            optimizer.param_groups[0]["lr"] = rate
            optimizer.zero_grad(); step().backward()
            torch.compile(optimizer.step, backend="eager")()
            print("val_loss:", validate())
    """,
    "a placeholder on every line": """
        shown = 0.0
        for rate in RATES:
            train(0); print("val_loss:", shown); train(rate); shown = validate()
        train(0); print("val_loss:", shown)
    """,
    "from another process": """
        if sys.argv[1:]:
            model.load_state_dict(torch.load("m.pt")); print("val_loss:", validate()); sys.exit()
        for rate in RATES:
            train(rate); torch.save(model.state_dict(), "m.pt")
            os.system(f"{sys.executable} train.py evaluate")
    """,
    "with its own locals()": """
        def main(rates):
            config = locals()
            for rate in rates: train(rate); print("val_loss:", validate())
            assert config == {"rates": RATES}
        main(RATES)
    """,
    "no eval()": """
        for rate in RATES: train(rate); print("val_loss:", loss_of(model).item())
    """,
    "a running mean": """
        for rate in RATES:
            train(rate); model.eval()
            for i in (3, 2, 1): print("val_loss:", i * loss_of(model).item())
    """,
}


@pytest.mark.parametrize("body", OTHER_WAYS.values(), ids=OTHER_WAYS)
def test_other_ways_to_show_the_same_epochs(tmp_path, body):
    sweep = sweep_of(tmp_path, body)
    sweep.run()
    assert losses_of(sweep) == LOSSES and loss_of_export(sweep) == 0.16


FILTERS = {
    "tee": "tee log.txt",
    "late": '(read -r line; until [ -e trained ]; do sleep 0.01; done; echo "$$line"; cat)',
    "buffered": "grep loss",
}


@pytest.mark.parametrize("pipe", FILTERS.values(), ids=FILTERS)
def test_through_a_shell_and_a_pipe(tmp_path, pipe):
    body = """
    from time import sleep
    print("val_loss:", validate())
    for rate in RATES:
        train(rate); open("trained", "w").close(); sleep(0.2)
        loss = validate(); print("val_loss:", loss); sleep(0.2)
    """
    sweep = sweep_of(tmp_path, body, run=["sh", "-c", f"{sys.executable} train.py | {pipe}"])
    sweep.run()
    assert losses_of(sweep) == LOSSES and loss_of_export(sweep) == 0.16


UNSEEN_VALIDATION = """
for rate in RATES:
    train(rate); loss = (model.weight.item() - 1) ** 2; print("val_loss:", loss)
    __import__("time").sleep(0.2)
"""


@pytest.mark.parametrize(
    ("loop", "pipe"), [(LOOP, "grep loss"), (UNSEEN_VALIDATION, "cat")], ids=["buffered", "unseen"]
)
def test_a_dry_run_of_the_model_takes_no_value_that_came_through_a_pipe(tmp_path, loop, pipe):
    run = ["sh", "-c", f"{sys.executable} train.py | {pipe}"]
    sweep = sweep_of(tmp_path, "validate()\n" + loop, run=run)
    sweep.run()
    assert losses_of(sweep) == LOSSES


def test_the_only_value_is_the_best_of_epochs_that_were_not_shown(tmp_path):
    body = """
    def main():
        best = 9
        for rate in RATES:
            train(rate); loss = validate()
            if loss < best: best = loss; torch.save(model.state_dict(), "best.pt")
        torch.save(model.state_dict(), "last.pt")
        print(f"val_loss={best:.4f}")
        validate()
    main()
    """
    sweep = sweep_of(tmp_path, body)
    sweep.run()
    assert losses_of(sweep) == [0.16] and loss_of_export(sweep) == 0.16


@pytest.mark.parametrize(("summary", "has_weights"), [("sum(seen) / 4", False), ("loss", True)])
def test_a_closing_mean_is_of_no_weights(tmp_path, summary, has_weights):
    body = f"""
    seen = []
    for rate in RATES: train(rate); loss = validate(); seen.append(loss)
    score = {summary}
    print("val_loss:", score)
    """
    sweep = sweep_of(tmp_path, body)
    sweep.run()
    assert (sweep.best()["weights"] is not None) == has_weights
    assert not has_weights or loss_of_export(sweep) == 0.9216


@pytest.mark.parametrize("start", ["main()", "get_context('fork').Process(target=main).start()"])
def test_the_last_epoch_of_a_model_that_trains_in_eval_mode_has_its_weights(tmp_path, start):
    body = f"""
    from multiprocessing import get_context
    def main():
        sgd = torch.optim.SGD(model.eval().parameters(), 0.001)
        for epoch in range(2):
            for _ in range(50): sgd.zero_grad(); loss_of(model).backward(); sgd.step()
            print("val_loss:", validate())
            open("model.onnx", "w").write(str(epoch))
    {start}
    """
    prelude = PRELUDE.replace("optimizer = ", "# ")
    sweep = sweep_of(tmp_path, body, prelude=prelude)
    sweep.run()
    assert loss_of_export(sweep) == 0.998**200
    assert Path(sweep.best()["checkpoint"], "model.onnx").read_text() == "1"


def test_where_rung_cannot_know_which_model_was_meant_the_user_chooses(tmp_path):
    body = """
    other = copy.deepcopy(model)
    train()
    first, second = validate(model), validate(other)
    print("val_loss:", first)
    torch.save({"model": model.state_dict(), "ema": other.state_dict()}, "last.pth.tar")
    """
    sweep = sweep_of(tmp_path, body)
    sweep.run()
    assert sweep.best()["weights_key"] is None
    told = rung("best", sweep.dir, "--out", tmp_path / "a.pt", status=2).stderr
    assert "--key model or --key ema" in told
    assert loss_of_export(sweep, "--key", "model") == 0.64
    assert loss_of_export(sweep, "--file", "last.pth.tar", "--key", "ema") == 1
    assert (
        "has only last.pth.tar"
        in rung("best", sweep.dir, "--out", "a.pt", "--file", "b", status=2).stderr
    )
    assert torch.load(Results(sweep.dir).save(tmp_path / "b.pt", key="ema"))["weight"] == 0


def test_a_model_in_pieces_is_saved_whole(tmp_path):
    body = """
    class Net(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.a, self.b = torch.nn.Linear(1, 1), torch.nn.Linear(1, 1)
        def loss(self): return self.b(self.a(torch.ones(1))).square().sum()
    net = Net()
    sgd = torch.optim.SGD(net.parameters(), 0.1)
    net.loss().backward(); sgd.step()
    with torch.no_grad(): print("val_loss:", net.loss().item())
    """
    sweep = sweep_of(tmp_path, body)
    sweep.run()
    best = Results(sweep.dir).best()
    w = best.state_dict()
    own = (w["b.weight"] * (w["a.weight"] + w["a.bias"]) + w["b.bias"]).square().item()
    assert own == pytest.approx(best.metrics["val_loss"], abs=1e-6)


@pytest.mark.parametrize(("keys", "options", "loss"), [
    ({"checkpoints": {"track": {"size": "max"}}}, ["--metric", "size"], 1.44),
    ({"rank_by": "last"}, [], 0.9216),
    ({"constraints": ["size >= 0.5"]}, [], 0.64),
])  # fmt: skip
def test_weights_are_kept_for_all_that_the_sweep_ranks_by(tmp_path, keys, options, loss):
    body = "for rate in RATES: train(rate); v = validate(); print(f'val_loss={v} size={v}')"
    sweep = sweep_of(tmp_path, body, **keys)
    sweep.run()
    assert loss_of_export(sweep, *options) == loss


def test_a_resumed_script_validates_again_and_that_is_no_epoch(tmp_path):
    body = """
    done = 0
    if sys.argv[1:]:
        saved = torch.load(sys.argv[1]); model.load_state_dict(saved["model"]); done = saved["done"]
        print("val_loss:", validate())
    for done, rate in enumerate(RATES[done:], done + 1):
        train(rate); print("val_loss:", validate())
        torch.save({"model": model.state_dict(), "done": done}, "last.pt")
    """
    keys = {"scheduler": {"type": "none", "max_epochs": 4}, "limits": {"total_epochs": 2}}
    sweep = sweep_of(tmp_path, body, script={"resume": ["$trial.checkpoint"]}, **keys)
    sweep.run()
    rung("resume", sweep.dir, "--set", "limits.total_epochs=9")
    assert [attempt["from_epoch"] for attempt in sweep.trials()[0]["attempts"]] == [0, 2]
    assert losses_of(sweep) == LOSSES and loss_of_export(sweep) == 0.16
    assert "resumes exactly" in rung("check", sweep.file, "--pause").stdout


def test_two_ranks(tmp_path):
    body = """
    torch.distributed.init_process_group("gloo")
    both = torch.nn.parallel.DistributedDataParallel(model)
    for rate in RATES: train(rate, both); print("val_loss:", validate(both))
    torch.distributed.destroy_process_group()
    """
    sweep = sweep_of(tmp_path, body, resources={"ranks": 2})
    sweep.run()
    assert losses_of(sweep) == LOSSES and loss_of_export(sweep) == 0.16


@pytest.mark.parametrize("saves", [True, False])
def test_lightning_gives_its_metrics_without_any_bar(tmp_path, saves):
    body = f"""
    import lightning
    class Module(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.weight = torch.nn.Parameter(torch.zeros(1))
        def training_step(self, *_):
            self.optimizers().param_groups[0]["lr"] = RATES[self.current_epoch]
            self.log("epochs", self.current_epoch + 1.0, on_step=False, on_epoch=True)
            return (self.weight - 1).square().sum()
        def validation_step(self, *_): self.log("val/loss", (self.weight - 1).square().sum())
        def on_validation_end(self): print("val_loss:", ((self.weight - 1) ** 2).item(), "size: 7")
        def configure_optimizers(self): return torch.optim.SGD(self.parameters())
    rows, module = torch.utils.data.DataLoader(torch.ones(1)), Module()
    options = dict(max_epochs=4, enable_progress_bar=False, enable_checkpointing={saves})
    trainer = lightning.Trainer(**options)
    trainer.fit(module, rows, rows)
    trainer.validate(module, rows)
    """
    sweep = sweep_of(tmp_path, body)
    sweep.run()
    assert losses_of(sweep) == LOSSES and loss_of_export(sweep) == 0.16
    assert sweep.best()["metrics"]["epochs"] == 2 and sweep.best()["metrics"]["size"] == 7
    assert sweep.best()["weights"].endswith(".ckpt" if saves else "weights.pt")


def test_a_check_shows_what_counts_and_leaves_nothing(tmp_path):
    body = "print('val_loss:', validate())\n" + LOOP.rstrip() + "; torch.save(model, 'm.pt')"
    sweep = sweep_of(tmp_path, body)
    command = ["--", sys.executable, "train.py", "uniform(0,1)"]
    told = rung("tune", "--check", *command, cwd=tmp_path).stdout
    assert told == rung("check", sweep.file, "--run").stdout
    assert [" ".join(line.split()) for line in told.splitlines()][:4] == [
        "No epoch val_loss: 1.0",
        "since nothing had been trained",
        "Epoch 1 val_loss=0.640000",
        "with m.pt",
    ]
    assert not (tmp_path / "runs").exists() and "Epoch 4" not in told


def test_a_script_with_a_model_that_it_never_trains_is_like_any_other(tmp_path):
    sweep = sweep_of(tmp_path, "for shift in (2, 0, 1): print('val_loss:', validate() + shift)")
    sweep.run()
    assert losses_of(sweep) == [3, 1, 2]
    assert rung_json("best", sweep.dir)["weights"] is None


def test_a_loss_that_is_shown_at_every_step_is_saved_for_only_at_the_last(tmp_path):
    body = """
    save = torch.save
    torch.save = lambda *given: (print("saving"), save(*given))
    for _ in range(20):
        optimizer.zero_grad(); loss = loss_of(model); loss.backward(); optimizer.step()
        print(f"train_loss={loss.item():.6f}")
    """
    sweep = sweep_of(tmp_path, body, metric="train_loss", mode="min", rank_by="last")
    sweep.run()
    best = Results(sweep.dir).best()
    assert (best.epoch, best.state_dict()["weight"].item()) == (20, pytest.approx(1 - 0.8**20))
    assert rung("logs", sweep.dir, 0).stdout.count("saving") <= 2  # The first, and the last.
