"""Lightning Fabric on two ranks: rung run examples/fabric/sweep.yaml"""

import torch
from lightning.fabric import Fabric
from sklearn.datasets import load_digits
from torch import nn
from torch.nn.functional import cross_entropy
from torch.utils.data import DataLoader, TensorDataset

import rung

pixels, labels = map(torch.tensor, load_digits(return_X_y=True))
training, validation = (
    TensorDataset(pixels[rows].float() / 16, labels[rows])
    for rows in (slice(1500), slice(1500, None))
)


def train(trial: rung.Trial) -> None:
    # Without these two arguments, each rank would train a model of its own.
    fabric = Fabric(devices=trial.local_world_size, num_nodes=trial.num_nodes)
    fabric.launch()
    width = trial.config["width"]
    network = nn.Sequential(nn.Linear(64, width), nn.GELU(), nn.Linear(width, 10))
    model, optimizer = fabric.setup(
        network, torch.optim.Adam(network.parameters(), trial.config["lr"])
    )
    loader, val_loader = fabric.setup_dataloaders(
        DataLoader(training, batch_size=32, shuffle=True),
        DataLoader(validation, batch_size=256, sampler=rung.ValidationSampler(validation)),
    )

    # Without loaders=, a resumed trial would repeat the order of its first epoch.
    for _ in trial.epochs(model=model, optimizer=optimizer, loaders=[loader]):
        for x, y in loader:
            optimizer.zero_grad()
            fabric.backward(cross_entropy(model(x), y))
            optimizer.step()

        with trial.validating() as module:
            losses = [cross_entropy(module(x), y, reduction="none") for x, y in val_loader]
        loss = torch.cat(losses)
        trial.report({"val_loss": loss.mean()}, samples=len(loss))


if __name__ == "__main__":
    rung.main(train, defaults={"lr": 0.01, "width": 64})
