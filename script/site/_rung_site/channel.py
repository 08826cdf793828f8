"""The witness's end of its socket to rung.

RUNG_WITNESS            The abstract socket to connect to.
RUNG_WITNESS_ATTENTION  A file of one byte, which rung sets when it has seen a value.
RUNG_WITNESS_OUTPUT     The pipe that rung reads.
"""

from __future__ import annotations

import contextlib
import json
import mmap
import os
import socket
import sys
from typing import Any

import torch


def _is_main_process() -> bool:
    distributed = torch.distributed
    if distributed.is_available() and distributed.is_initialized():
        return bool(distributed.get_rank() == 0)
    return os.environ.get("RANK", "0") == "0" and torch.utils.data.get_worker_info() is None


class Channel:
    def __init__(self) -> None:
        self._unread = b""
        self._socket = socket.socket(socket.AF_UNIX)
        self._socket.settimeout(None)  # The script may have set a default.
        self._socket.connect("\0" + os.environ["RUNG_WITNESS"])
        with open(os.environ["RUNG_WITNESS_ATTENTION"], "rb") as file:
            self.attention = mmap.mmap(file.fileno(), 1, prot=mmap.PROT_READ)

    @staticmethod
    def connect() -> Channel | None:
        with contextlib.suppress(KeyError, OSError):
            return Channel() if _is_main_process() else None
        return None

    def send(self, message: dict[str, object]) -> None:
        with contextlib.suppress(OSError):  # The next `receive` tells that rung has hung up.
            self._socket.sendall(json.dumps(message).encode() + b"\n", socket.MSG_NOSIGNAL)

    def receive(self) -> dict[str, Any] | None:
        """None once rung no longer listens."""
        with contextlib.suppress(OSError):
            while b"\n" not in self._unread and (more := self._socket.recv(1 << 16)):
                self._unread += more
        line, end, self._unread = self._unread.partition(b"\n")
        return dict(json.loads(line)) if end else None

    def close(self, why: str) -> None:
        if why:
            self.send({"error": why})
        self._socket.close()

    @staticmethod
    def is_output_direct() -> bool:
        """Whether what the script prints reaches rung at once, through no buffer or `tee`."""
        pipe = os.stat(os.environ["RUNG_WITNESS_OUTPUT"])
        is_prompt = any(getattr(sys.stdout, n, True) for n in ("write_through", "line_buffering"))
        return is_prompt and os.path.samestat(os.fstat(1), pipe)
