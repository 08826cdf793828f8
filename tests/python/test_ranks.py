"""Trials of two ranks."""

import pytest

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
                     "initial": initial, "dropout": (dropout := random.random())},
                    samples={"val_loss": [3, 1][rank], "rare": rank},
                )
                assert (means["val_loss"], means["rare"]) == (2, 7)
                assert means["initial"] == initial and means["dropout"] != dropout
        """,
        **TWO_RANKS,
    )
    assert [report["metrics"]["val_loss"] for report in sweep.metrics()] == [2, 2, 2]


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
