"""A model that is sharded over two ranks with fully_shard: rung run examples/fsdp/sweep.yaml"""

import torch
from sklearn.datasets import load_digits
from torch import nn
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch.nn.functional import cross_entropy
from torch.utils.data import DataLoader, DistributedSampler, Subset, TensorDataset

import rung

pixels, labels = map(torch.tensor, load_digits(return_X_y=True))
digits = TensorDataset(pixels.float() / 16, labels)
training, validation = Subset(digits, range(1500)), Subset(digits, range(1500, len(digits)))


def make_model(width: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Sequential(nn.Linear(64, width), nn.GELU()),
        nn.Sequential(nn.Linear(width, width), nn.GELU()),
        nn.Linear(width, 10),
    )


def train(trial: rung.Trial) -> None:
    device = torch.device(trial.device)
    if device.type == "cuda":
        torch.cuda.set_device(device)
    # As under torchrun. rung destroys the group when this function returns.
    torch.distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    mesh = init_device_mesh(device.type, (trial.world_size,))
    model = make_model(trial.config["width"])
    for block in (model[0], model[1], model):  # A rank gathers one block at a time.
        fully_shard(block, mesh=mesh)
    optimizer = torch.optim.AdamW(model.parameters(), trial.config["lr"])
    loader = DataLoader(training, 64, sampler=DistributedSampler(training, seed=trial.seed))
    val_loader = DataLoader(validation, 148, sampler=rung.ValidationSampler(validation))

    for _ in trial.epochs(model=model, optimizer=optimizer, loaders=[loader]):
        for x, y in loader:
            optimizer.zero_grad()
            cross_entropy(model(x.to(device)), y.to(device)).backward()
            optimizer.step()

        total, samples = 0.0, 0
        with trial.validating() as module:  # The ranks may have different numbers of batches.
            for x, y in val_loader:
                total += cross_entropy(module(x.to(device)), y.to(device), reduction="sum").item()
                samples += len(y)
        trial.report({"val_loss": total / samples}, samples=samples)


if __name__ == "__main__":
    rung.main(train, defaults={"lr": 3e-3, "width": 64})
