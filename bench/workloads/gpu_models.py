"""The GPU benchmark's models. Each comes with a batch of made-up data."""

from __future__ import annotations

from collections.abc import Callable

import torch
from torch import Tensor, nn

Workload = tuple[nn.Module, Tensor]


def mlp() -> Workload:
    return nn.Sequential(nn.Linear(784, 256), nn.ReLU(), nn.Linear(256, 10)), torch.randn(128, 784)


class _Shortcut(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        step = 1 if inputs == outputs else 2
        self.bypass = nn.Identity() if step == 1 else nn.Conv2d(inputs, outputs, 1, step)
        self.layers = nn.Sequential(
            *self._normed(inputs, outputs, step), nn.ReLU(), *self._normed(outputs, outputs, 1)
        )

    @staticmethod
    def _normed(inputs: int, outputs: int, step: int) -> list[nn.Module]:
        return [nn.Conv2d(inputs, outputs, 3, step, padding=1, bias=False), nn.BatchNorm2d(outputs)]

    def forward(self, images: Tensor) -> Tensor:
        return torch.relu(self.layers(images) + self.bypass(images))


def resnet() -> Workload:
    """ResNet-20, on images of CIFAR's size."""
    layers: list[nn.Module] = [nn.Conv2d(3, 16, 3, padding=1)]
    for inputs, outputs in [(16, 16), (16, 32), (32, 64)]:
        layers += [_Shortcut(inputs if i == 0 else outputs, outputs) for i in range(3)]
    model = nn.Sequential(*layers, nn.AvgPool2d(8), nn.Flatten(), nn.Linear(64, 10))
    return model, torch.randn(128, 3, 32, 32)


class _LowRank(nn.Module):
    """A trained change of rank 8 to a frozen weight."""

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self.frozen = layer
        self.change = nn.Sequential(
            nn.Linear(layer.in_features, 8, bias=False),
            nn.Linear(8, layer.out_features, bias=False),
        )

    def forward(self, inputs: Tensor) -> Tensor:
        return torch.add(self.frozen(inputs), self.change(inputs))


class _Layer(nn.Module):
    def __init__(self, width: int, adapted: bool) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.dense = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)
        )
        self.requires_grad_(not adapted)
        linears = (nn.Linear(width, n * width).requires_grad_(not adapted) for n in (3, 1))
        self.split, self.merge = (_LowRank(each) if adapted else each for each in linears)

    def forward(self, tokens: Tensor) -> Tensor:
        rows, length, _ = tokens.shape
        heads = self.split(self.norm(tokens)).view(rows, length, -1, 32).transpose(1, 2)
        mixed = nn.functional.scaled_dot_product_attention(*heads.chunk(3, dim=1))
        tokens = tokens + self.merge(mixed.transpose(1, 2).reshape(tokens.shape))
        return torch.add(tokens, self.dense(tokens))


def _encoder(width: int, depth: int, rows: int, *, adapted: bool) -> Workload:
    model = nn.Sequential(
        nn.Embedding(256, width).requires_grad_(not adapted),
        *(_Layer(width, adapted) for _ in range(depth)),
        nn.AdaptiveAvgPool2d((1, width)),
        nn.Flatten(),
        nn.Linear(width, 10),
    )
    return model, torch.randint(256, (rows, 128))


def wide() -> Workload:
    """Products large enough that one trial keeps the whole GPU busy."""
    hidden = (layer for _ in range(3) for layer in (nn.Linear(4096, 4096), nn.ReLU()))
    return nn.Sequential(*hidden, nn.Linear(4096, 10)), torch.randn(32_768, 4096)


WORKLOADS: dict[str, Callable[[], Workload]] = {
    "mlp": mlp,
    "resnet": resnet,
    "transformer": lambda: _encoder(128, 4, 32, adapted=False),
    "lora": lambda: _encoder(768, 12, 8, adapted=True),
    "wide": wide,
}
