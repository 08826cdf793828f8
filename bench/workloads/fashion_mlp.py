"""The Fashion-MNIST loop that every tuner runs, as fast as plain PyTorch allows."""

from __future__ import annotations

import functools
import os
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy


@functools.cache
def load(part: str) -> tuple[Tensor, Tensor]:
    def values(name: str, header_size: int) -> Tensor:
        data = Path(os.environ["FASHION_SPLIT"], f"{part}-{name}.idx").read_bytes()
        return torch.frombuffer(bytearray(data), dtype=torch.uint8, offset=header_size)

    return values("images", 16).view(-1, 784).float().div_(255), values("labels", 8).long()


def prepare() -> None:
    """Does, once per process, all that a trial need not repeat."""
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    torch.optim.AdamW([torch.zeros(1)])  # The first optimizer imports much of PyTorch.
    load("train")
    load("validation")


class Learner:
    def __init__(self, config: dict[str, Any], seed: int) -> None:
        torch.manual_seed(seed)
        hidden = config["hidden"]
        self.model = nn.Sequential(nn.Linear(784, hidden), nn.ReLU(), nn.Linear(hidden, 10))
        self.optimizer = torch.optim.AdamW(
            self.model.parameters(), config["lr"], weight_decay=config["weight_decay"], fused=True
        )
        self._batch_size = config["batch_size"]

    def train_epoch(self) -> float:
        images, labels = load("train")
        for rows in torch.randperm(len(labels)).split(self._batch_size):
            self.optimizer.zero_grad()
            logits = self.model(images.index_select(0, rows))
            cross_entropy(logits, labels.index_select(0, rows)).backward()
            self.optimizer.step()
        images, labels = load("validation")
        with torch.no_grad():
            return float(cross_entropy(self.model(images), labels))

    def save(self, folder: Path) -> None:
        state = {"model": self.model.state_dict(), "optimizer": self.optimizer.state_dict()}
        torch.save(state, folder / "checkpoint.pt")
