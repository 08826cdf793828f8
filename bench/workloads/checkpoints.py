"""PyTorch's side of bench/reshard.py: makes the files, reshards them, and judges the results."""

from __future__ import annotations

import math
import sys
from pathlib import Path

import numpy as np
import torch

HIDDEN, INNER = 2048, 5504
# By name, a layer's whole shape and split axis: 101 MB of bfloat16 in all.
LAYER: dict[str, tuple[list[int], int | None]] = {
    "input_layernorm.weight": ([HIDDEN], None),
    "mixer.dense_projection.weight": ([3 * HIDDEN, HIDDEN], 0),
    "mixer.dense.weight": ([HIDDEN, HIDDEN], 1),
    "mlp.w1.weight": ([INNER, HIDDEN], 0),
    "mlp.w2.weight": ([INNER, HIDDEN], 0),
    "mlp.w3.weight": ([HIDDEN, INNER], 1),
}
OLD_RANKS, NEW_RANKS = 4, 2


def shard_path(folder: str, rank: int) -> Path:
    return Path(folder) / f"mp_rank_{rank:02}_model_states.pt"


def make_shards(folder: str, layers: str) -> None:
    # Each tensor is another window on one pool, so that making 19 GB takes little memory.
    pool = np.random.default_rng(0).integers(0, 0x4000, 2 * INNER * HIDDEN, dtype=np.int16)
    Path(folder).mkdir()
    for rank in range(OLD_RANKS):
        module: dict[str, torch.Tensor] = {}
        for layer in range(int(layers)):
            for name, (whole, axis) in LAYER.items():
                shape = [n // OLD_RANKS if i == axis else n for i, n in enumerate(whole)]
                start = len(module) * OLD_RANKS + (0 if axis is None else rank)
                window = torch.from_numpy(pool[start : start + math.prod(shape)])
                module[f"sequential.{layer}.{name}"] = window.view(torch.bfloat16).view(shape)
        save_shard(module, shard_path(folder, rank))


def save_shard(module: dict[str, torch.Tensor], path: Path) -> None:
    shapes = {key: tensor.shape for key, tensor in module.items()}
    torch.save({"module": module, "param_shapes": shapes, "dp_world_size": 1}, path)


def load_modules(folder: str, ranks: int, mmap: bool) -> list[dict[str, torch.Tensor]]:
    return [torch.load(shard_path(folder, rank), mmap=mmap)["module"] for rank in range(ranks)]


def split_anew(modules: list[dict[str, torch.Tensor]], key: str) -> list[torch.Tensor]:
    axis = LAYER[key.split(".", 2)[2]][1]
    if axis is None:
        return [modules[0][key]] * NEW_RANKS
    whole = torch.cat([module[key] for module in modules], axis)
    return [chunk.clone() for chunk in whole.chunk(NEW_RANKS, axis)]


def reshard(source: str, target: str) -> None:
    modules = load_modules(source, OLD_RANKS, mmap=False)
    chunks = {key: split_anew(modules, key) for key in modules[0]}
    Path(target).mkdir()
    for rank in range(NEW_RANKS):
        save_shard({key: chunks[key][rank] for key in chunks}, shard_path(target, rank))


def judge_shards(source: str, target: str) -> None:
    old, new = (
        load_modules(source, OLD_RANKS, mmap=True),
        load_modules(target, NEW_RANKS, mmap=True),
    )
    for key in old[0]:
        for module, expected in zip(new, split_anew(old, key)):
            assert torch.equal(module[key].view(torch.int16), expected.view(torch.int16)), key


def make_file(path: str, size: str) -> None:
    """One tensor of `size` bytes, and a thousand small ones that lie beyond it."""
    weights = {"large": torch.arange(int(size) // 8)}
    weights.update({f"small.{i}": torch.randn(64, 64) for i in range(1000)})
    torch.save(weights, path)


def judge_file(original: str, copy: str) -> None:
    expected, found = (torch.load(path, mmap=True, weights_only=True) for path in (original, copy))
    assert list(found) == list(expected)
    assert all(torch.equal(found[key], expected[key]) for key in expected)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
