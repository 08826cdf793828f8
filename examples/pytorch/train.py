"""A plain PyTorch script, tuned by rung.

rung run examples/pytorch/sweep.yaml
python examples/pytorch/train.py lr=0.01     # one trial, for debugging
"""

import torch
from sklearn.datasets import load_digits
from torch import nn
from torch.nn.functional import cross_entropy
from torch.utils.data import DataLoader, TensorDataset

import rung

# Code out here runs once per process, however many trials the process goes on to train.
pixels, labels = map(torch.tensor, load_digits(return_X_y=True))
pixels = pixels.float() / 16
training = TensorDataset(pixels[:1500], labels[:1500])
val_pixels, val_labels = pixels[1500:], labels[1500:]


def train(trial: rung.Trial) -> None:
    hidden, dropout = trial.config["hidden"], trial.config["dropout"]
    model = nn.Sequential(
        nn.Linear(64, hidden), nn.ReLU(), nn.Dropout(dropout), nn.Linear(hidden, 10)
    ).to(trial.device)
    optimizer = torch.optim.AdamW(model.parameters(), trial.config["lr"])
    schedule = torch.optim.lr_scheduler.ReduceLROnPlateau(optimizer, factor=0.5, patience=1)
    loader = DataLoader(training, batch_size=64, shuffle=True)

    for _ in trial.epochs(model=model, optimizer=optimizer, schedule=schedule):
        for x, y in loader:
            optimizer.zero_grad()
            cross_entropy(model(x.to(trial.device)), y.to(trial.device)).backward()
            optimizer.step()

        with trial.validating() as module:
            logits = module(val_pixels.to(trial.device)).cpu()
        loss = cross_entropy(logits, val_labels)
        accuracy = (logits.argmax(1) == val_labels).float().mean()
        trial.report({"val_loss": loss, "val_accuracy": accuracy})
        schedule.step(loss)


if __name__ == "__main__":
    rung.main(train, defaults={"lr": 3e-3, "hidden": 64, "dropout": 0.1})
