"""Adds 1 + 2 to its one weight in every epoch, by an all-reduce over two ranks."""

import os
import socket
import time

import torch
import torch.distributed as dist

import rung


def train(trial):
    dist.init_process_group("gloo")
    print(f"on {socket.gethostname()} through {os.environ['GLOO_SOCKET_IFNAME']}")
    model = torch.nn.Linear(1, 1, bias=False).requires_grad_(False)
    model.weight.zero_()
    for epoch in trial.epochs(model=model):
        while trial.resume_dir is None and epoch == trial.config.get("stall_at"):
            dist.barrier()
            time.sleep(0.02)
        step = torch.tensor(trial.rank + 1.0)
        dist.all_reduce(step)
        model.weight += step
        trial.report({"val_loss": -model.weight.item()})


rung.main(train)
