"""The trainer's end of the trial protocol (docs/trial-protocol.md)."""

from __future__ import annotations

import json
import os
from typing import Any, Protocol

from ._errors import RungError

Message = dict[str, Any]

_encode = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode


class HungUp(SystemExit):
    """The worker has closed the socket. Unlike a script's sys.exit(0), it completes no trial."""


class Worker(Protocol):
    """Whoever decides a trial's fate."""

    def ask(self, message: Message) -> Message:
        """Sends a message and returns its answer."""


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

    def ask(self, message: Message) -> Message:
        # Undecodable file names put lone surrogates in error messages.
        data = (_encode(message) + "\n").encode(errors="replace")
        try:
            while data:
                data = data[os.write(self._descriptor, data) :]
            line = self._lines.readline()
        except ConnectionError:
            line = b""
        if not line.endswith(b"\n"):
            raise HungUp(0)
        answer: Message = json.loads(line)
        return answer
