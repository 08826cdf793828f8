"""An ordinary script: it validates an average before and after each epoch, and saves nothing.

Its arguments are the device, and `eager` or `graph` for how it takes its steps.
"""

from __future__ import annotations

import copy
import sys

import torch

EPOCHS = 3


def make_model() -> torch.nn.Module:
    torch.manual_seed(0)
    return torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.BatchNorm1d(8))


def loss_of(model: torch.nn.Module, device: str) -> torch.Tensor:
    rows = torch.linspace(0, 99, 128, device=device).view(16, 8).sin()
    return torch.nn.functional.mse_loss(model(rows), rows.flip(1))


def main(device: str, way: str) -> None:
    model = make_model().to(device)
    average = copy.deepcopy(model).eval()
    optimizer = torch.optim.SGD(model.parameters(), 0.1)

    def step() -> None:
        optimizer.zero_grad(set_to_none=False)
        loss_of(model, device).backward()
        optimizer.step()

    for epoch in range(EPOCHS + 1):
        with torch.no_grad():
            print("val_loss:", loss_of(average, device).item())
        if way == "graph" and epoch == 0:
            with torch.cuda.stream(torch.cuda.Stream()):
                step()
            torch.cuda.synchronize()
            with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
                step()
        for _ in range(5):
            graph.replay() if way == "graph" else step()
        for ours, theirs in zip(average.state_dict().values(), model.state_dict().values()):
            ours.copy_((ours + theirs) / 2)


if __name__ == "__main__":
    main(*sys.argv[1:])
