"""Epochs that do nothing but save 1 KiB, so that all the time is the tuner's."""

from __future__ import annotations

from pathlib import Path
from typing import Any


def prepare() -> None:
    pass


class Learner:
    def __init__(self, config: dict[str, Any], seed: int) -> None:
        self._loss = float(config["x"])

    def train_epoch(self) -> float:
        return self._loss

    def save(self, folder: Path) -> None:
        (folder / "checkpoint").write_bytes(bytes(1024))
