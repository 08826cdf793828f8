"""Trials of two ranks."""

import pytest
import torch

TWO_RANKS = {"resources": {"ranks": 2}, "cpus": 2}


def test_metrics_are_weighted_by_each_ranks_samples(run_script):
    sweep = run_script(
        """
        import random
        def train(trial):
            initial = random.random()
            for epoch in trial.epochs():
                rank = trial.rank
                means = trial.report(
                    {"val_loss": [1, 5][rank], "rare": [float("nan"), 7][rank],
                     "absent": None, "some": {"ranks": [None, 4][rank]},
                     "initial": initial, "dropout": (dropout := random.random())},
                    samples={"val_loss": [3, 1][rank], "rare": rank},
                )
                assert (means["val_loss"], means["rare"]) == (2, 7)
                assert means["initial"] == initial and means["dropout"] != dropout
        """,
        **TWO_RANKS,
    )
    reports = [report["metrics"] for report in sweep.metrics()]
    assert [(each["val_loss"], each["some.ranks"], "absent" in each) for each in reports] == [
        (2, 4, False)
    ] * 3


def test_ddp_stays_on_loopback_validates_rank_0s_buffers_and_outlives_a_killed_rank(run_script):
    sweep = run_script(
        """
        import os, psutil, torch

        def train(trial):
            torch.distributed.init_process_group("gloo")
            model = torch.nn.parallel.DistributedDataParallel(torch.nn.BatchNorm1d(1))
            grid = torch.arange(8.0).view(4, 2) + 100 * trial.rank
            listening = [c for c in psutil.Process().net_connections() if c.status == "LISTEN"]
            assert {connection.laddr.ip for connection in listening} == {"127.0.0.1"}, listening
            for epoch in trial.epochs(model=model):
                if (trial.id, trial.attempt, epoch, trial.rank) == (1, 1, 3, 1):
                    os.kill(os.getpid(), 9)
                model(torch.full((2, 1), 10.0 * (1 + trial.rank))).sum().backward()
                model.module.register_buffer("column", grid[:, 0], persistent=False)
                model.module.register_buffer("graph", torch.eye(2).to_sparse(), persistent=False)
                with trial.validating() as module:
                    assert module.column.tolist() == [0, 2, 4, 6]
                    trial.report({"val_loss": module.running_mean})
                del module.column, module.graph  # DDP itself takes neither.
        """,
        space={"x": {"uniform": [0, 1]}},
        trials=2,
        **TWO_RANKS,
    )
    assert [trial["state"] for trial in sweep.trials()] == ["completed"] * 2
    means = [report["metrics"]["val_loss"] for report in sweep.metrics(trial=1)]
    assert means == pytest.approx([1, 1.9, 2.71])


def test_a_bare_fabric_fails_with_the_hint(run_script):
    sweep = run_script(
        """
        import torch
        from lightning.fabric import Fabric

        def train(trial):
            model = Fabric(accelerator="cpu").setup(torch.nn.Linear(1, 1))
            optimizer = torch.optim.SGD(model.parameters(), 0.1)
            for epoch in trial.epochs(model=model):
                model(torch.randn(4, 1)).sum().backward()
                optimizer.step()
                trial.report({"val_loss": 0})
        """,
        status=1,
        **TWO_RANKS,
    )
    (trial,) = sweep.trials()
    assert trial["state"] == "failed" and "num_nodes" in trial["error"]


def test_a_sharded_optimizer_resumes_and_follows_a_plain_one(run_script):
    sweep = run_script(
        """
        import torch
        from lightning.fabric import Fabric
        from lightning.pytorch import LightningModule, Trainer
        from rung.lightning import TrialCallback
        from torch.distributed.optim import ZeroRedundancyOptimizer

        class Net(LightningModule):
            def __init__(self):
                super().__init__()
                self.a, self.b = (torch.nn.Parameter(torch.zeros(1)) for _ in "ab")
            def forward(self, x):
                return (self.a * x + self.b - 3).square().mean()
            def training_step(self, x):
                return self(x)
            def validation_step(self, x):
                self.log_dict({"val_loss": 0.0, "a": self.a.item(), "b": self.b.item()})
            def configure_optimizers(self):
                return ZeroRedundancyOptimizer(self.parameters(), torch.optim.Adam, lr=0.5)

        def train(trial):
            net, x, loop = Net(), torch.tensor([1.0 + trial.rank]), trial.config["loop"]
            place = {"accelerator": "cpu", "devices": 2}
            if loop == "trainer":
                place.update(logger=False, enable_checkpointing=False, max_epochs=2)
                data = torch.utils.data.DataLoader([x], None)
                place.update(callbacks=[TrialCallback(trial)], use_distributed_sampler=False)
                return Trainer(**place).fit(net, data, data)
            if loop == "fabric":
                fabric = Fabric(**place)
                fabric.launch()
                model, optimizer = fabric.setup(net, net.configure_optimizers())
            elif loop == "plain":
                torch.distributed.init_process_group("gloo")
                model = torch.nn.parallel.DistributedDataParallel(net)
                optimizer = net.configure_optimizers()
            else:  # Loses to the others, which are therefore promoted.
                return trial.report({"val_loss": 1})
            for epoch in trial.epochs(model=model, optimizer=optimizer):
                optimizer.zero_grad()
                model(x).backward()
                optimizer.step()
                trial.report({"val_loss": trial.id / 10, "a": net.a, "b": net.b})
        """,
        space={"loop": {"choice": ["trainer", "fabric", "plain", 1, 2, 3]}},
        search="grid",
        scheduler={"type": "asha", "min_epochs": 1, "max_epochs": 2, "reduction_factor": 2},
        **TWO_RANKS,
    )
    a, b = (torch.zeros(1, requires_grad=True) for _ in "ab")
    optimizer = torch.optim.Adam([a, b], lr=0.5)
    for _ in range(2):
        optimizer.zero_grad()
        (a * torch.tensor([1.0, 2.0]) + b - 3).square().mean().backward()
        optimizer.step()
    for trial in sweep.trials()[:3]:
        assert (trial["error"], trial["epochs"], len(trial["attempts"])) == (None, 2, 2)
        last = sweep.metrics(trial["trial"])[-1]["metrics"]
        assert [last["a"], last["b"]] == pytest.approx([a.item(), b.item()], rel=1e-6)


def test_state_that_differs_by_rank_outlives_a_pause(run_script):
    sweep = run_script(
        """
        import torch

        class Tally:
            def __init__(self): self.seen = torch.zeros(10_000)
            def state_dict(self): return {"seen": self.seen}
            def load_state_dict(self, state): self.seen = state["seen"]

        def train(trial):
            model, own, shared = torch.nn.Linear(1, 1), Tally(), Tally()
            model.register_buffer("queue", torch.zeros(1))
            for epoch in trial.epochs(model=model, own=own, shared=shared):
                own.seen[1] += 1 + trial.rank
                model.queue += 1 + trial.rank
                shared.seen += 1
                assert own.seen[1] == model.queue == epoch * (1 + trial.rank)
                assert shared.seen[0] == epoch
                trial.report({"val_loss": -epoch})
        """,
        limits={"total_epochs": 1},
        **TWO_RANKS,
    )
    sweep.resume(set={"limits.total_epochs": 9}, cpus=2)
    best = sweep.best()
    assert (best.epoch, best.state_dict()["queue"]) == (3, 3)
    assert "shared" not in torch.load(best.checkpoint / "state.rank1.pt")
