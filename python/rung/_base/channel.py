"""The trainer's end of the trial protocol (docs/reference/trial-protocol.md)."""

from __future__ import annotations

import _thread
import json
import os
from typing import Any, Protocol

from .errors import RungError

Message = dict[str, Any]

_encode = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode


class HungUp(SystemExit):
    """The worker has closed the socket. Unlike a script's sys.exit(0), it completes no trial."""


class Worker(Protocol):
    """Takes a trial's reports, and says whether it goes on."""

    def ask(self, message: Message) -> Message:
        """Sends a message and returns its answer."""

    def tell(self, message: Message) -> None:
        """Sends a message that has no answer."""


class Channel:
    """Lines of JSON over the inherited socket. Once that closes, any call exits the process."""

    def __init__(self, descriptor: int) -> None:
        try:
            os.set_inheritable(descriptor, False)
        except OSError:
            raise RungError(
                f"descriptor {descriptor}, which RUNG_TRIAL_FD names, is not open. Whatever starts "
                "this script must pass it on; the simplest is `command: [python, train.py]`."
            ) from None
        self._descriptor = descriptor
        self._lines = os.fdopen(descriptor, "rb")
        self._sending = _thread.allocate_lock()  # Checkpoints are written by another thread.

    def tell(self, message: Message) -> None:
        # Undecodable file names put lone surrogates in error messages.
        data = (_encode(message) + "\n").encode(errors="replace")
        try:
            with self._sending:
                while data:
                    data = data[os.write(self._descriptor, data) :]
        except ConnectionError:
            raise HungUp(0) from None

    def ask(self, message: Message) -> Message:
        self.tell(message)
        try:
            line = self._lines.readline()
        except ConnectionError:
            line = b""
        if not line.endswith(b"\n"):
            raise HungUp(0)
        answer: Message = json.loads(line)
        return answer
