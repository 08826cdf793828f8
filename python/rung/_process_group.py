"""Lets torch.distributed start afresh, trial after trial, in one process."""

from __future__ import annotations

import os
import sys
from typing import Any

from ._channel import Message
from ._imports import when_imported

_store: Any = None


def prepare(trial: Message) -> None:
    """Sets what torchrun would. Lightning deletes some of it at the end of every fit."""
    os.environ.update(
        RANK=str(trial["rank"]),
        WORLD_SIZE=str(trial["world_size"]),
        LOCAL_RANK=str(trial["local_rank"]),
        LOCAL_WORLD_SIZE=str(trial["local_world_size"]),
    )
    os.environ.update(trial["environment"])
    if trial["rank"] == 0 and trial["world_size"] > 1 and os.environ["MASTER_ADDR"] == "127.0.0.1":
        when_imported("torch", "store", _serve_store_on_loopback)


def _serve_store_on_loopback(torch: Any) -> None:
    # init_process_group() would listen on every interface, whatever MASTER_ADDR says. But it
    # shares a server that this process already runs on the port, and we choose that one's socket.
    global _store
    import socket

    host, port = os.environ["MASTER_ADDR"], int(os.environ["MASTER_PORT"])
    try:
        listener = socket.create_server((host, port))
    except OSError as error:
        # No fault of the trial's: after an exit, it is tried again on another port.
        raise SystemExit(f"rung: cannot listen on {host}:{port}: {error}") from None
    _store = torch.distributed.TCPStore(
        host,
        port,
        is_master=True,
        wait_for_workers=False,
        multi_tenant=True,
        master_listen_fd=listener.detach(),
    )


def release() -> None:
    """Destroys the trial's process group."""
    global _store
    torch = sys.modules.get("torch")
    if torch is None:
        return
    if torch.distributed.is_available() and torch.distributed.is_initialized():
        torch.distributed.destroy_process_group()
    _store = None
