"""DistributedDataParallel on two ranks, with batch norm: rung run examples/ddp/sweep.yaml"""

import torch
from sklearn.datasets import load_digits
from torch import nn
from torch.nn.functional import cross_entropy
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DataLoader, DistributedSampler, Subset, TensorDataset

import rung

pixels, labels = map(torch.tensor, load_digits(return_X_y=True))
digits = TensorDataset(pixels.float().view(-1, 1, 8, 8) / 16, labels)
training, validation = Subset(digits, range(1500)), Subset(digits, range(1500, len(digits)))


def make_model(channels: int) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(1, channels, 3),
        nn.BatchNorm2d(channels),
        nn.ReLU(),
        nn.Flatten(),
        nn.Linear(channels * 6 * 6, 10),
    )


def train(trial: rung.Trial) -> None:
    device = torch.device(trial.device)
    if device.type == "cuda":
        torch.cuda.set_device(device)
    # As under torchrun. rung destroys the group when this function returns.
    torch.distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    model = DistributedDataParallel(make_model(trial.config["channels"]).to(device))
    optimizer = torch.optim.SGD(model.parameters(), trial.config["lr"], momentum=0.9)
    loader = DataLoader(training, 32, sampler=DistributedSampler(training, seed=trial.seed))
    val_loader = DataLoader(validation, 256, sampler=rung.ValidationSampler(validation))

    for _ in trial.epochs(model=model, optimizer=optimizer, loaders=[loader]):
        for x, y in loader:
            optimizer.zero_grad()
            cross_entropy(model(x.to(device)), y.to(device)).backward()
            optimizer.step()

        total, samples = 0.0, 0
        with trial.validating() as module:
            for x, y in val_loader:
                total += cross_entropy(module(x.to(device)), y.to(device), reduction="sum").item()
                samples += len(y)
        # Each rank gives its own mean, and rung weighs the means by their samples.
        trial.report({"val_loss": total / samples}, samples=samples)


if __name__ == "__main__":
    rung.main(train, defaults={"lr": 0.05, "channels": 8})
