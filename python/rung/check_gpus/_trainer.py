"""The training loop of _of_trials.py. It notes what it finds, for that to judge."""

from __future__ import annotations

import gc
import json
import os
import time
from pathlib import Path
from typing import Any, Callable

import torch
from torch import nn

from .._integration.replacing import replaced
from .._runtime.main import main
from .._runtime.trial import Trial

BALLAST_BYTES = 256 << 20
_SECONDS_TO_MEET = 40


def network() -> nn.Module:
    return nn.Sequential(nn.Linear(16, 64), nn.ReLU(), nn.Dropout(0.1), nn.Linear(64, 4))


def _convolutional_network() -> nn.Module:
    """Left alone, cuDNN sums its gradients in another order each time."""
    layers = [nn.Conv2d(1, 32, 3, padding=1), nn.ReLU(), nn.Conv2d(32, 32, 3, padding=1), nn.ReLU()]
    return nn.Sequential(nn.Unflatten(1, (1, 4, 4)), *layers, nn.Flatten(), nn.Linear(512, 4))


def _captured(
    step: Callable[[torch.Tensor], None], optimizer: torch.optim.Optimizer, device: str
) -> Callable[[torch.Tensor], None]:
    """The step as a CUDA graph. On the CPU, as one that likewise keeps the state's tensors."""
    rows = torch.arange(64, device=device)
    if device == "cpu":
        step(rows)
        held = {parameter: dict(state) for parameter, state in optimizer.state.items()}

        def with_held_state(batch: torch.Tensor) -> None:
            with replaced(optimizer, "state", held):
                step(batch)

        return with_held_state
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        for _ in range(3):  # The optimizer must have its state before the capture.
            step(rows)
    torch.cuda.current_stream().wait_stream(stream)
    with torch.cuda.graph(graph):
        step(rows)

    def replay(batch: torch.Tensor) -> None:
        rows.copy_(batch)
        graph.replay()

    return replay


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
    way = trial.config["way"]
    mixed = way == "mixed"
    model = (_convolutional_network() if way == "convolutional" else network()).to(device)
    capturable = way == "captured" and kind == "cuda"
    optimizer = torch.optim.AdamW(model.parameters(), trial.config["lr"], capturable=capturable)
    # The scale then changes in every epoch, so that one which is not restored shows.
    scaler = torch.amp.GradScaler(kind, init_scale=4.0, growth_interval=8, enabled=mixed)
    if trial.world_size > 1:
        torch.distributed.init_process_group("gloo")  # NCCL refuses two ranks on one GPU.
        model = nn.parallel.DistributedDataParallel(model)
    inputs, labels = _examples(1 + trial.rank, device)
    computed_in = None

    def eager_step(batch: torch.Tensor) -> None:
        nonlocal computed_in
        optimizer.zero_grad()
        with torch.autocast(kind, torch.float16, enabled=mixed):
            outputs = model(inputs[batch])
            loss = nn.functional.cross_entropy(outputs, labels[batch])
        computed_in = f"{outputs.dtype} on {outputs.device.type}"
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()

    step = _captured(eager_step, optimizer, device) if way == "captured" else eager_step
    for _ in trial.epochs(model=model, optimizer=optimizer, scaler=scaler):
        for batch in torch.randperm(len(inputs)).split(64):
            step(batch)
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
        "peak_at_start": 0 if device == "cpu" else torch.cuda.max_memory_allocated(device),
        "deterministic": torch.are_deterministic_algorithms_enabled(),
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
