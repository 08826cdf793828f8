"""An ordinary training script, which leaves a note of when it trained.

With --together N it measures the most that sharing can give instead: N copies wait for each other,
and then only take steps.
"""

from __future__ import annotations

import argparse
import json
import os
import time
from pathlib import Path

import torch
from gpu_models import WORKLOADS

SECONDS_TOGETHER = 3

began = time.time()
parser = argparse.ArgumentParser()
parser.add_argument("workload", choices=WORKLOADS)
parser.add_argument("notes", type=Path)
for name in ("steps", "epochs", "together"):
    parser.add_argument(f"--{name}", type=int, default=0)
parser.add_argument("--lr", type=float)
options = parser.parse_args()

device = "cuda" if torch.cuda.is_available() else "cpu"
with torch.device(device):
    model, inputs = WORKLOADS[options.workload]()
    labels = torch.randint(10, (len(inputs),))
trained = {name: each for name, each in model.named_parameters() if each.requires_grad}
optimizer = torch.optim.AdamW(trained.values(), options.lr, fused=True)


def loss() -> torch.Tensor:
    rows = torch.randint(len(inputs), (len(inputs),), device=device)
    with torch.autocast("cuda", torch.bfloat16, device == "cuda" and options.workload != "mlp"):
        return torch.nn.functional.cross_entropy(model(inputs[rows]), labels[rows])


def train(steps: int) -> float:
    model.train()
    for _ in range(steps):
        optimizer.zero_grad()
        loss().backward()
        optimizer.step()
    with torch.no_grad():
        model.eval()
        return loss().item()


steps = options.steps * options.epochs
if options.together:
    train(3)
    (options.notes / f"{os.getpid()}.ready").touch()
    while len(list(options.notes.glob("*.ready"))) < options.together:
        time.sleep(0.01)
    began, steps = time.time(), 0
    while time.time() < began + SECONDS_TOGETHER:
        train(options.steps)
        steps += options.steps
for _ in range(options.epochs):
    val_loss = train(options.steps)
    if options.workload != "wide":  # Whose file would take longer than its epoch.
        torch.save(trained, "model.pt")
    print(f"val_loss: {val_loss:.5f}")
(options.notes / f"{os.getpid()}.json").write_text(json.dumps([began, time.time(), steps]))
if options.together:
    print("val_loss: 0")
