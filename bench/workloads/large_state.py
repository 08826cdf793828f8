"""805 MB of weights and AdamW state, and epochs that leave the CPU idle, as a GPU's would."""

from __future__ import annotations

import json
import os
import time
from pathlib import Path

import torch

SECONDS_PER_EPOCH = 5


class Pace:
    """Makes epochs last, and notes how long training was kept waiting between them."""

    def __init__(self, share: float) -> None:
        self._seconds = SECONDS_PER_EPOCH * share
        self._epoch_ended: float | None = None
        self._stalls: list[float] = []

    def begin(self) -> None:
        if self._epoch_ended is not None:
            self._stalls.append(time.perf_counter() - self._epoch_ended)
            Path(os.environ["STALLS"]).write_text(json.dumps(self._stalls))

    def end(self) -> None:
        time.sleep(self._seconds)
        self._epoch_ended = time.perf_counter()


class Learner:
    def __init__(self, width: int) -> None:
        layers = (torch.nn.Linear(width, width, bias=False) for _ in range(16))
        self.model = torch.nn.Sequential(*layers)
        self.optimizer = torch.optim.AdamW(self.model.parameters(), fused=True)
        for parameter in self.model.parameters():
            parameter.grad = torch.ones_like(parameter)
        self._pace = Pace(share=width / 2048)

    def train_epoch(self) -> None:
        self._pace.begin()
        self.optimizer.step()
        self._pace.end()

    def save(self, path: Path) -> None:
        state = {"model": self.model.state_dict(), "optimizer": self.optimizer.state_dict()}
        torch.save(state, path)
