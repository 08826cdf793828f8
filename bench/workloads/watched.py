"""usage: watched.py WORKLOAD STEPS EPOCHS NOTE

An ordinary training script, which adds to the file NOTE how long its epochs took.
"""

import sys
import time

import torch
from gpu_models import WORKLOADS

workload, steps, epochs, note = sys.argv[1], int(sys.argv[2]), int(sys.argv[3]), sys.argv[4]
torch.manual_seed(0)
with torch.device("cuda" if torch.cuda.is_available() else "cpu"):
    model, inputs = WORKLOADS[workload]()
    labels = torch.randint(10, (len(inputs),))
optimizer = torch.optim.AdamW(each for each in model.parameters() if each.requires_grad)


def loss() -> torch.Tensor:
    return torch.nn.functional.cross_entropy(model(inputs), labels)


loss().backward()  # The first costs more, also without rung.
began = time.perf_counter()
for _ in range(epochs):
    model.train()
    for _ in range(steps):
        optimizer.zero_grad()
        loss().backward()
        optimizer.step()
    model.eval()
    with torch.no_grad():
        val_loss = sum(loss().item() for _ in range(steps // 5 + 1))
    torch.save(model.state_dict(), "model.pt")
    print(f"val_loss: {val_loss:.5f}")
with open(note, "a") as file:
    print(time.perf_counter() - began, file=file)
