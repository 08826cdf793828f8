"""Checks that the built-in trainer's CUDA graph changes nothing but its speed."""

from __future__ import annotations

import json
import math
import random
import subprocess
from pathlib import Path
from typing import Any

from .._client.program import command_line
from .._client.sweep import Sweep
from ._rig import Check, Rig, expect

_COLUMNS = 64
_MODELS: list[list[Any]] = [
    [{"linear": 64}, "gelu", {"dropout": 0.2}, "layer_norm", {"linear": 3}],
    [
        {"reshape": [1, 8, 8]},
        {"conv2d": {"out_channels": 8, "kernel_size": 3}},
        "batch_norm",
        "relu",
        {"max_pool": 2},
        "flatten",
        {"linear": 3},
    ],
]
_EMBEDDING = {"embedding": {"num_embeddings": 8, "embedding_dim": 4}}


class BuiltInChecks:
    def __init__(self, rig: Rig) -> None:
        self._rig = rig

    def all(self) -> list[Check]:
        return [self.built_in_graph]

    def built_in_graph(self) -> str:
        self._rung("build-trainer")
        table = self._write_table()
        adam = {"optimizer": {"type": "adamw", "lr": 0.003}, "clip_grad_norm": 1}
        sgd = {"optimizer": {"type": "sgd", "lr": 0.03, "momentum": 0.9}, "precision": "bfloat16"}
        difference = max(
            self._compare(table, _MODELS, adam),
            self._compare(table, [[_EMBEDDING, "flatten", "dropout", {"linear": 3}]], sgd),
        )
        self._rung("check", self._sweep_file(table, _MODELS[:1], adam), "--pause", "--epochs=2")
        return f"replayed and eager steps gave losses {difference:.1e} apart; a pause changed none"

    def _compare(self, table: Path, models: list[list[Any]], settings: dict[str, Any]) -> float:
        curves = []
        for fast_step in (True, False):
            file = self._sweep_file(table, models, {**settings, "fast_step": fast_step})
            told = self._rung("run", file, "--dir", file.with_suffix(""), "--cpus=1")
            eager = next((line for line in told.splitlines() if "run eagerly" in line), "")
            expect(not eager, eager)
            curves.append(
                [row["metrics"]["val_loss"] for row in Sweep(file.with_suffix("")).metrics()]
            )
        replayed, eagerly = curves
        close = [math.isclose(a, b, rel_tol=1e-3) for a, b in zip(replayed, eagerly)]
        expect(close == [True] * 2 * len(models), f"the losses were {replayed}, not {eagerly}")
        return float(max(abs(a - b) for a, b in zip(replayed, eagerly)))

    def _write_table(self) -> Path:
        draws = random.Random(0)
        rows = [[draws.randrange(8) for _ in range(_COLUMNS)] for _ in range(1000)]
        header = [*(f"x{i}" for i in range(_COLUMNS)), "y"]
        lines = [header, *([str(cell) for cell in (*row, row[0] // 3)] for row in rows)]
        table = self._rig.new_folder() / "table.csv"
        table.write_text("".join(",".join(line) + "\n" for line in lines))
        return table

    def _sweep_file(self, table: Path, models: list[list[Any]], settings: dict[str, Any]) -> Path:
        trainer = {
            "data": {"train": {"csv": str(table), "target": "y"}, "validation": 0.2},
            "model": "$model",
            "loss": "cross_entropy",
            "schedule": {"type": "cosine", "warmup_epochs": 0.5},
            "batch_size": 96,  # With the embedding, over the 3,072 indices of PyTorch's simple way.
            **settings,
        }
        sweep = {
            "search": "grid",
            "space": {"model": {"choice": [{"value": model} for model in models]}},
            "scheduler": {"type": "none", "max_epochs": 2},
            "resources": {"gpus": 0 if self._rig.on_cpu else 1},
            "limits": self._rig.limits(),
            "trainer": trainer,
        }
        file = self._rig.new_folder() / "sweep.yaml"
        file.write_text(json.dumps(sweep))
        return file

    def _rung(self, *words: object) -> str:
        """Returns what it told the user."""
        with self._rig.with_gpus():
            done = subprocess.run(command_line(*words), capture_output=True, text=True)
        expect(done.returncode == 0, done.stdout.strip() or done.stderr.strip())
        return done.stderr
