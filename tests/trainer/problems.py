"""Small seeded data sets, as `trainer` sections and as the same tensors for PyTorch."""

from dataclasses import dataclass

import numpy as np
import torch

MLP = [{"linear": 12}, "tanh", {"linear": 3}]


@dataclass
class Problem:
    data: dict
    loss: str
    train: tuple
    validation: tuple

    def trainer(self, model=MLP, **settings):
        defaults = {"optimizer": {"type": "adamw", "lr": 0.01}, "batch_size": 16}
        return {"data": self.data, "model": model, "loss": self.loss} | defaults | settings


def make_problem(folder, shape=(6,), loss="cross_entropy", rows=(53, 20), tokens=None):
    """Three classes, or three targets. By default the last batch of 16 has 5 rows."""
    random = np.random.default_rng(0)
    stem = "-".join(map(str, (*shape, loss, *rows, tokens)))
    data, tensors = {}, []
    for part, count in zip(("train", "validation"), rows):
        if tokens:
            x = random.integers(tokens, size=(count, *shape))
        else:
            x = random.standard_normal((count, *shape), dtype=np.float32)
        y = {
            "cross_entropy": np.arange(count) % 3,
            "mse": random.standard_normal((count, 3), dtype=np.float32),
            "bce": random.integers(2, size=(count, 3)).astype(np.float32),
        }["mse" if loss in ("mae", "huber") else loss]
        data[part] = {name: str(folder / f"{stem}-{part}-{name}.npy") for name in "xy"}
        for name, values in zip("xy", (x, y)):
            # A warm trainer may have the file mapped.
            if not (folder / data[part][name]).exists():
                np.save(data[part][name], values)
        tensors.append((torch.from_numpy(x), torch.from_numpy(y)))
    return Problem(data, loss, *tensors)


def assert_close(weights, expected, tolerance=1e-5):
    assert expected and list(weights) == list(expected)
    torch.testing.assert_close(dict(weights), dict(expected), atol=tolerance, rtol=0)
