"""usage: gpu_stall.py rung|pinned WIDTH EPOCHS FOLDER

Has large_state.py's weights and optimizer on the GPU, and at each epoch's end reports, or only
copies them to pinned memory.
"""

from __future__ import annotations

import sys

import torch
from large_state import Learner

import rung

way, width, epochs = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
torch.set_default_device("cuda" if torch.cuda.is_available() else "cpu")


def under_rung(trial: rung.Trial) -> None:
    learner = Learner(width)
    for _ in trial.epochs(model=learner.model, optimizer=learner.optimizer):
        learner.train_epoch()
        trial.report({"val_loss": 0})


def only_copying() -> None:
    learner = Learner(width)
    learner.optimizer.step()
    moments = [tensor for state in learner.optimizer.state.values() for tensor in state.values()]
    tensors = [*learner.model.state_dict().values(), *moments]
    copies = [torch.empty_like(each, device="cpu", pin_memory=each.is_cuda) for each in tensors]
    for _ in range(epochs):
        learner.train_epoch()
        for copy, tensor in zip(copies, tensors):
            copy.copy_(tensor, non_blocking=True)
        tensors[0].view(-1)[0].item()  # Waits for the copies.


if way == "rung":
    rung.main(under_rung)
else:
    only_copying()
