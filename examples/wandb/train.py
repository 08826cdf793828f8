"""A script written for Weights & Biases, which knows nothing of rung.

rung run examples/wandb/sweep.yaml     # wandb need not be installed
"""

import torch
import wandb
from sklearn.datasets import load_digits
from torch import nn
from torch.nn.functional import cross_entropy

DEFAULTS = {"lr": 3e-3, "epochs": 12, "model": {"hidden": 64, "dropout": 0.1}}


def main() -> None:
    torch.manual_seed(0)
    pixels, labels = map(torch.tensor, load_digits(return_X_y=True))
    pixels = pixels.float() / 16

    with wandb.init(project="digits", config=DEFAULTS) as run:
        hidden, dropout = run.config.model["hidden"], run.config.model["dropout"]
        model = nn.Sequential(
            nn.Linear(64, hidden), nn.ReLU(), nn.Dropout(dropout), nn.Linear(hidden, 10)
        )
        optimizer = torch.optim.AdamW(model.parameters(), run.config.lr)
        run.watch(model)

        for _ in range(run.config.epochs):
            model.train()
            for batch in torch.randperm(1500).split(64):
                optimizer.zero_grad()
                cross_entropy(model(pixels[batch]), labels[batch]).backward()
                optimizer.step()

            model.eval()
            with torch.no_grad():
                logits = model(pixels[1500:])
            torch.save(model.state_dict(), "model.pt")
            loss = cross_entropy(logits, labels[1500:])
            accuracy = (logits.argmax(1) == labels[1500:]).float().mean()
            run.log({"val/loss": loss, "val/accuracy": accuracy})


if __name__ == "__main__":
    main()
