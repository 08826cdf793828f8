"""The script of _of_sharing.py, which knows nothing of rung. Its one argument is a JSON object."""

from __future__ import annotations

import fcntl
import json
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from ._pretended import PretendedContext

_SECONDS_PER_EPOCH = 0.3


class _Context:
    """On a real GPU, what PretendedContext is on a pretended one."""

    def __init__(self) -> None:
        import torch

        self._torch = torch
        properties = torch.cuda.get_device_properties(0)
        self.gpu = str(getattr(properties, "uuid", os.environ["CUDA_VISIBLE_DEVICES"]))
        self.total: int = properties.total_memory
        self.visible = torch.cuda.device_count()
        self._weights = torch.randn(64, 64, device="cuda")

    def hold(self, size: int) -> None:
        self._held = self._torch.empty(size, dtype=self._torch.uint8, device="cuda")

    def work(self, seconds: float) -> None:
        """Small steps with pauses between them, so that sharing the GPU is sure to pay."""
        for _ in range(round(seconds / 0.01)):
            (self._weights @ self._weights).sum().item()
            time.sleep(0.01)


def _is_mps_client() -> bool:
    def ask(command: str) -> list[str]:
        words = ["nvidia-cuda-mps-control"]
        return subprocess.run(words, input=command, capture_output=True, text=True).stdout.split()

    if "RUNG_MPS_PIPES" not in os.environ:
        return False
    turn = os.open(os.environ["RUNG_MPS_PIPES"], os.O_RDONLY)
    try:
        fcntl.flock(turn, fcntl.LOCK_EX)  # As rung does: one question at a time.
        servers = ask("get_server_list\n")
        return any(str(os.getpid()) in ask(f"get_client_list {server}\n") for server in servers)
    finally:
        os.close(turn)


def main(config: dict[str, Any]) -> None:
    context = PretendedContext() if config["on_cpu"] else _Context()
    held = int(config["trial"]["share"] * context.total)
    context.hold(held)
    file = Path(config["notes"], f"{os.getpid()}.json")
    note = {
        "gpu": context.gpu,
        "sees": context.visible,
        "held": held,
        "is_mps_client": _is_mps_client(),
        "pipes": os.environ.get("RUNG_MPS_PIPES", ""),
        "began": time.time(),
    }
    file.write_text(json.dumps(note))
    for epoch in range(1, config["epochs"] + 1):
        context.work(_SECONDS_PER_EPOCH)
        if epoch == config["epochs"]:
            file.write_text(json.dumps({**note, "ended": time.time()}))
        print(f"val_loss: {config['trial']['number'] + 1 / epoch}", flush=True)


if __name__ == "__main__":
    main(json.loads(sys.argv[1]))
