"""Sharded training: a sweep's script, or with `FOLDER RANK`, one that runs without rung."""

import os
import sys
from pathlib import Path

import torch
from torch import distributed, nn
from torch.distributed import checkpoint as dcp
from torch.distributed.checkpoint.filesystem import SerializationFormat
from torch.distributed.fsdp import fully_shard
from torch.distributed.optim import ZeroRedundancyOptimizer
from torch.distributed.tensor import DTensor, Shard, init_device_mesh

import rung

EPOCHS = 4
STEADY = ["rows", "columns", "replicas", "averaged", "large", "zero"]
GROWING = ["growing", "growing zero"]  # These go on with three ranks.


class Net(nn.Module):
    """Has tied weights, rows that do not divide among the ranks, and a rank with no rows."""

    def __init__(self, case):
        super().__init__()
        torch.manual_seed(0)
        self.embedding = nn.Embedding(7, 4)
        self.block = nn.Sequential(nn.Linear(4, 4), nn.Tanh())
        self.norm = nn.Identity() if case in GROWING else nn.BatchNorm1d(4, affine=False)
        self.head = nn.Linear(4, 7, bias=False)
        self.head.weight = self.embedding.weight
        self.scale = nn.Parameter(torch.ones(1))
        self.late = nn.Parameter(torch.ones(7), requires_grad=False)
        if case == "large":  # Enough to be written in the background.
            self.ballast = nn.Parameter(torch.rand(17, 1 << 20), requires_grad=False)

    def forward(self, x):
        return self.head(self.norm(self.block(self.embedding(x)))) * self.scale * self.late


class Held:
    """An object of the script's own."""

    def __init__(self, value):
        self.value = value

    def state_dict(self):
        return {"value": self.value}

    def load_state_dict(self, state):
        self.value = state["value"]


def shard(model, case, ranks):
    mesh = init_device_mesh("cpu", (ranks,))
    if case == "replicas":
        mesh = init_device_mesh("cpu", (ranks, 1), mesh_dim_names=("replica", "shard"))
    placement = (lambda each: Shard(each.ndim - 1)) if case == "columns" else None
    if case == "columns":
        model.block = torch.compile(model.block, backend="eager")
    fully_shard(model.block, mesh=mesh, shard_placement_fn=placement)
    return fully_shard(model, mesh=mesh)


class Training:
    def __init__(self, case, lr=0.05):
        self.case, self.rank, self.ranks = case, 0, 1
        if distributed.is_initialized():
            self.rank, self.ranks = distributed.get_rank(), distributed.get_world_size()
        self.model = self.bare = Net(case)
        make_optimizer = torch.optim.Adam
        if distributed.is_initialized() and "zero" in case:
            self.model = nn.parallel.DistributedDataParallel(self.bare)
            make_optimizer = lambda each, lr: ZeroRedundancyOptimizer(each, torch.optim.Adam, lr=lr)  # noqa: E731
        elif distributed.is_initialized():
            shard(self.model, case, self.ranks)
        trained = [each for each in self.model.parameters() if each.requires_grad]
        self.optimizer = make_optimizer(trained, lr)
        self.scheduler = torch.optim.lr_scheduler.StepLR(self.optimizer, 1, 0.8)
        self.seen = Held(torch.tensor(0))  # Differs by rank.
        self.average = Held([each.detach().clone() for each in trained if case == "averaged"])
        self.trained = trained

    def objects(self):
        names = "model", "optimizer", "scheduler", "seen", "average"
        return {name: getattr(self, name) for name in names}

    def train(self, epoch):
        if (self.case, epoch) == ("rows", 2):
            self.bare.late.requires_grad = True
            self.optimizer.add_param_group({"params": [self.bare.late], "initial_lr": 0.05})
        x = torch.randint(7, (12,), generator=torch.Generator().manual_seed(epoch))
        x = x.chunk(self.ranks)[self.rank]
        self.seen.value = self.seen.value + x.sum()
        self.optimizer.zero_grad()
        nn.functional.cross_entropy(self.model(x), (x + 1) % 7).backward()
        self.optimizer.step()
        self.scheduler.step()
        for average, parameter in zip(self.average.value, self.trained):
            average.lerp_(parameter.detach(), 0.5)

    @torch.no_grad()
    def swap_average(self):
        for average, parameter in zip(self.average.value, self.trained):
            live = parameter.clone()
            parameter.copy_(average)
            average.copy_(live)

    def own_numbers(self):
        """Those that differ by rank."""
        mean = getattr(self.bare.norm, "running_mean", torch.zeros(1)).sum()
        return {f"seen{self.rank}": self.seen.value.item(), f"mean{self.rank}": mean.item()}


def validation_losses(module, rank=0, ranks=1):
    """Of seven batches, so that the ranks have different numbers of them."""
    batches = torch.arange(7).view(7, 1)[rank::ranks]
    return [nn.functional.cross_entropy(module(x), (x + 1) % 7).item() for x in batches]


def with_rung(trial):
    case = trial.config["case"]
    if not isinstance(case, str):  # Loses to the others, which are therefore promoted.
        for _ in trial.epochs():
            trial.report({"val_loss": 1})
        return
    distributed.init_process_group("gloo")
    training = Training(case)
    for epoch in trial.epochs(**training.objects()):
        if epoch == EPOCHS and case in GROWING and trial.world_size == 2:
            raise ValueError("waits for a third rank")
        training.train(epoch)
        if (case, epoch, trial.rank) == ("rows", EPOCHS, 1) and not os.path.exists("killed"):
            Path("killed").touch()
            os.kill(os.getpid(), 9)
        # A trial that tied with an earlier one would go on without a pause.
        own = {"val_loss": trial.id / 100 - epoch, **training.own_numbers()}
        training.swap_average()
        with trial.validating() as module:
            losses = validation_losses(module, trial.rank, trial.world_size)
            metrics = {**own, "loss": sum(losses) / len(losses)}
            if case == "columns":
                trial.report(metrics, {"loss": len(losses)})
        if case != "columns":
            trial.report(metrics, {"loss": len(losses)})
        training.swap_average()


def in_steps(trial):
    distributed.init_process_group("gloo")
    training = Training("growing", trial.config["lr"])
    for step in trial.steps(**training.objects()):
        with trial.validating() as module:
            before = sum(validation_losses(module)) / 7
        lr = training.optimizer.param_groups[0]["lr"]
        training.train(step)
        with trial.validating() as module:
            after = sum(validation_losses(module)) / 7
        trial.report({"val_loss": after, "before": before, "lr": lr})


def whole(state):
    return {
        key.replace("_orig_mod.", ""): each.full_tensor() if isinstance(each, DTensor) else each
        for key, each in state.items()
    }


def without_rung(folder, rank):
    distributed.init_process_group("gloo", f"file://{folder}/store", rank=rank, world_size=2)
    for case in STEADY:
        training = Training(case)
        for epoch in range(1, EPOCHS + 1):
            training.train(epoch)
        training.swap_average()
        result = whole(training.bare.state_dict()), training.own_numbers()
        torch.save(result, folder / f"{case}-{rank}.pt")
        if case == "columns":
            save_in_every_form(training.model.state_dict(), folder)
    distributed.destroy_process_group()


def save_in_every_form(state, folder):
    state = {key: each.clone() for key, each in state.items()}  # safetensors refuses ties.
    nested = {"model": state, "epoch": 3}
    dcp.save(nested, checkpoint_id=folder / "by rank", use_collectives=False)
    for name, together in {"safetensors": True, "safetensors by rank": False}.items():
        form = SerializationFormat.SAFETENSORS
        writer = dcp.FileSystemWriter(folder / name, serialization_format=form)
        dcp.save(nested, storage_writer=writer, use_collectives=together)
    writer = dcp.HuggingFaceStorageWriter(str(folder / "hugging face"), save_distributed=True)
    dcp.save(state, storage_writer=writer)


if __name__ == "__main__":
    if len(sys.argv) == 3:
        without_rung(Path(sys.argv[1]), int(sys.argv[2]))
    else:
        rung.main(lambda trial: (with_rung if "case" in trial.config else in_steps)(trial))
