"""The training script of check_gpus.py. It notes what it finds, for that to judge."""

from __future__ import annotations

import gc
import json
import os
import time
from pathlib import Path
from typing import Any

import torch
from torch import nn

from ._main import main
from ._trial import Trial

BALLAST_BYTES = 256 << 20
_SECONDS_TO_MEET = 40


def network() -> nn.Module:
    return nn.Sequential(nn.Linear(16, 64), nn.ReLU(), nn.Dropout(0.1), nn.Linear(64, 4))


def _examples(seed: int, device: str) -> tuple[torch.Tensor, torch.Tensor]:
    inputs = torch.randn(512, 16, generator=torch.Generator().manual_seed(seed))
    return inputs.to(device), inputs[:, :4].argmax(1).to(device)


def validation_loss(model: nn.Module, device: str) -> float:
    inputs, labels = _examples(0, device)
    with torch.no_grad():
        return float(nn.functional.cross_entropy(model(inputs), labels))


def _bytes_in_use(device: str) -> int:
    if device != "cpu":
        return int(torch.cuda.memory_allocated(device))
    return sum(each.nbytes for each in gc.get_objects() if type(each) is torch.Tensor)


def _identity(device: str) -> str:
    """The device as the driver names it, or else as rung does."""
    visible = os.environ["CUDA_VISIBLE_DEVICES"]
    if device == "cpu":
        return visible
    return str(getattr(torch.cuda.get_device_properties(device), "uuid", visible))


def _wait_for_company(notes: Path, count: int) -> None:
    """Keeps this trial running until so many have begun, so that they are seen to overlap."""
    deadline = time.monotonic() + _SECONDS_TO_MEET
    while len(list(notes.glob("*.json"))) < count and time.monotonic() < deadline:
        time.sleep(0.05)


def _fit(trial: Trial, device: str) -> dict[str, Any]:
    kind = torch.device(device).type
    mixed = trial.config["mixed"]
    model = network().to(device)
    optimizer = torch.optim.AdamW(model.parameters(), trial.config["lr"])
    # The scale then changes in every epoch, so that one which is not restored shows.
    scaler = torch.amp.GradScaler(kind, init_scale=4.0, growth_interval=8, enabled=mixed)
    if trial.world_size > 1:
        torch.distributed.init_process_group("gloo")  # NCCL refuses two ranks on one GPU.
        model = nn.parallel.DistributedDataParallel(model)
    inputs, labels = _examples(1 + trial.rank, device)
    computed_in = None
    for _ in trial.epochs(model=model, optimizer=optimizer, scaler=scaler):
        for batch in torch.randperm(len(inputs)).split(64):
            optimizer.zero_grad()
            with torch.autocast(kind, torch.float16, enabled=mixed):
                outputs = model(inputs[batch])
                loss = nn.functional.cross_entropy(outputs, labels[batch])
            computed_in = f"{outputs.dtype} on {outputs.device.type}"
            scaler.scale(loss).backward()
            scaler.step(optimizer)
            scaler.update()
        with trial.validating() as module:
            trial.report({"val_loss": validation_loss(module, device), "scale": scaler.get_scale()})
    weight_sum = sum(float(each.detach().double().sum()) for each in model.parameters())
    return {"computed_in": computed_in, "weight_sum": weight_sum}


def _train(trial: Trial) -> None:
    on_cpu = trial.config["on_cpu"]
    device = "cpu" if on_cpu else trial.device
    if device != "cpu":
        torch.cuda.set_device(device)
    visible = list(filter(None, os.environ["CUDA_VISIBLE_DEVICES"].split(",")))
    notes = Path(trial.config["notes"])
    file = notes / f"{trial.id}-{trial.attempt}-{trial.rank}.json"
    note = {
        "trial": trial.id,
        "process": os.getpid(),
        "assigned": trial.device,
        "sees": len(visible) if on_cpu else torch.cuda.device_count(),
        "gpu": _identity(device),
        "resumed": trial.resume_dir is not None,
        "bytes_at_start": _bytes_in_use(device),
        "began": time.time(),
    }
    file.write_text(json.dumps(note))
    _wait_for_company(notes, trial.config["company"])
    # In a cycle, as a model's wrappers are, so that only a collection frees it.
    cycle: list[object] = [torch.empty(BALLAST_BYTES, dtype=torch.uint8, device=device)]
    cycle.append(cycle)
    note["bytes_with_ballast"] = _bytes_in_use(device)
    note.update(_fit(trial, device), ended=time.time())
    file.write_text(json.dumps(note))


if __name__ == "__main__":
    main(_train)
