"""Lightning's Trainer, tuned through a callback: rung run examples/lightning/sweep.yaml"""

import torch
from lightning.pytorch import LightningModule, Trainer
from sklearn.datasets import load_digits
from torch import Tensor, nn
from torch.nn.functional import cross_entropy
from torch.utils.data import DataLoader, TensorDataset

import rung
from rung.lightning import TrialCallback

images, targets = map(torch.tensor, load_digits(return_X_y=True))
images = images.float() / 16


class Classifier(LightningModule):
    def __init__(self, hidden: int, lr: float) -> None:
        super().__init__()
        self.model = nn.Sequential(nn.Linear(64, hidden), nn.ReLU(), nn.Linear(hidden, 10))
        self.lr = lr

    def training_step(self, batch: list[Tensor]) -> Tensor:
        return cross_entropy(self.model(batch[0]), batch[1])

    def validation_step(self, batch: list[Tensor]) -> None:
        self.log("val_loss", self.training_step(batch), sync_dist=True)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.AdamW(self.parameters(), self.lr)


def train(trial: rung.Trial) -> None:
    trainer = Trainer(
        callbacks=[TrialCallback(trial)],
        max_epochs=trial.max_epochs,
        devices=trial.local_world_size,
        num_nodes=trial.num_nodes,
        # rung keeps the checkpoints and the metrics.
        enable_checkpointing=False,
        enable_progress_bar=False,
        logger=False,
    )
    trainer.fit(
        Classifier(trial.config["hidden"], trial.config["lr"]),
        DataLoader(TensorDataset(images[:1500], targets[:1500]), batch_size=64, shuffle=True),
        DataLoader(TensorDataset(images[1500:], targets[1500:]), batch_size=256),
    )


if __name__ == "__main__":
    rung.main(train, defaults={"hidden": 64, "lr": 0.01})
