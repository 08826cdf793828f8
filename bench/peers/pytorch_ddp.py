"""The ddp workload under PyTorch's own DistributedDataParallel. Prints the samples per second."""

from __future__ import annotations

import os
import sys
import tempfile
import time

import torch
from fashion_mlp import load, prepare
from torch import distributed, nn
from torch.multiprocessing.spawn import start_processes
from torch.nn.functional import cross_entropy

WARM_UP_STEPS = 10


def train(rank: int, ranks: int, rows_per_rank: int, steps: int, meeting: str) -> None:
    prepare()
    images, labels = load("train")
    torch.manual_seed(rank)
    model: nn.Module = nn.Sequential(
        nn.Linear(784, 512), nn.ReLU(), nn.Linear(512, 256), nn.ReLU(), nn.Linear(256, 10)
    )
    if ranks > 1:
        distributed.init_process_group("gloo", f"file://{meeting}", world_size=ranks, rank=rank)
        model = nn.parallel.DistributedDataParallel(model, gradient_as_bucket_view=True)
    optimizer = torch.optim.AdamW(model.parameters(), fused=True)

    def take_steps(count: int) -> None:
        for rows in torch.randint(len(labels), (count, rows_per_rank)):
            optimizer.zero_grad()
            cross_entropy(model(images.index_select(0, rows)), labels[rows]).backward()
            optimizer.step()

    take_steps(WARM_UP_STEPS)
    start = time.perf_counter()
    take_steps(steps)
    if rank == 0:
        print(ranks * rows_per_rank * steps / (time.perf_counter() - start))
    if ranks > 1:
        distributed.destroy_process_group()


if __name__ == "__main__":
    ranks, rows_per_rank, steps = map(int, sys.argv[1:])
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    with tempfile.TemporaryDirectory() as folder:
        arguments = (ranks, rows_per_rank, steps, f"{folder}/meeting")
        start_processes(train, arguments, ranks, start_method="fork")
