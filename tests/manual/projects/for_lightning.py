"""The `my_project` that the guide to Lightning imports."""

import torch
from lightning import LightningModule
from torch.utils.data import DataLoader, TensorDataset

rows = torch.linspace(-1, 1, 32).reshape(16, 2)
train_loader = val_loader = DataLoader(TensorDataset(rows, rows.sum(1, keepdim=True)), 8)


class Classifier(LightningModule):
    def __init__(self, lr, hidden):
        super().__init__()
        self.lr = lr
        self.layers = torch.nn.Sequential(torch.nn.Linear(2, hidden), torch.nn.Linear(hidden, 1))

    def training_step(self, batch):
        return torch.nn.functional.binary_cross_entropy_with_logits(
            self.layers(batch[0]), (batch[1] > 0).float()
        )

    def validation_step(self, batch):
        self.log("val_loss", self.training_step(batch))

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), self.lr)
