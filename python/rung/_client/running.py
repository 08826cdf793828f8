"""A `rung` command that runs a sweep, as a child of this process."""

from __future__ import annotations

import itertools
import os
import signal
import subprocess
import tempfile
import threading
import time
import weakref
from pathlib import Path

from .._base.errors import RungError
from .program import command_line, look_up, sweep_environment

_SECONDS_TO_NOTICE_A_SIGNAL = 1
_SECONDS_BETWEEN_LOOKS = 0.01


class _Stream:
    """What a child writes. A file, since a pipe would stall the sweep while nobody reads it."""

    def __init__(self) -> None:
        self.descriptor, name = tempfile.mkstemp(prefix="rung-")
        os.unlink(name)
        weakref.finalize(self, os.close, self.descriptor)
        self._offset = 0

    def peek(self) -> bytes:
        size = os.fstat(self.descriptor).st_size - self._offset
        return os.pread(self.descriptor, size, self._offset)

    def lines(self) -> list[str]:
        """The whole lines that have come since the last call."""
        lines, newline, _ = self.peek().rpartition(b"\n")
        self._offset += len(lines) + len(newline)
        return lines.decode(errors="replace").split("\n") if newline else []


class Running:
    """In the `background`, it outlives this process and ignores its Ctrl-C. Otherwise neither."""

    def __init__(self, folder: Path, *arguments: object, background: bool = False) -> None:
        self.folder = folder
        self.command = f"rung {arguments[0]}"
        self.background = background
        self.was_stopped = False
        self._was_taken = arguments[0] not in ("resume", "status") and self.has_folder()
        self.output, self.errors = _Stream(), _Stream()
        caller = "background" if background else str(os.getpid())
        self._process = subprocess.Popen(
            command_line(*arguments),
            env={**sweep_environment(), "RUNG_CALLER": caller},
            stdin=subprocess.DEVNULL,
            stdout=self.output.descriptor,
            stderr=self.errors.descriptor,
            start_new_session=background,
        )
        self._ended = threading.Event()  # Popen.wait with a timeout would poll, and so be late.
        threading.Thread(target=self._reap, name="rung", daemon=True).start()

    def _reap(self) -> None:
        self._process.wait()
        self._ended.set()

    @property
    def status(self) -> int | None:
        return self._process.returncode

    def ends_within(self, seconds: float | None) -> bool:
        return self._ended.wait(seconds)

    def has_folder(self) -> bool:
        return (self.folder / "catalog.db").is_file()

    def await_folder(self) -> None:
        """Or the command's end. In a folder that was taken, that is all that will come."""
        try:
            while self._was_taken or not self.has_folder():
                if self.ends_within(_SECONDS_BETWEEN_LOOKS):
                    return
        except BaseException:
            self.stop()
            raise

    def await_start(self) -> bool:
        """Returns false if the command has ended instead."""
        self.await_folder()
        while not self.ends_within(_SECONDS_BETWEEN_LOOKS):
            if is_running(self.folder):
                return True
        return False

    def stop(self, *, may_know: bool = False) -> None:
        """Stops it cleanly. It `may_know` already, from the signal that interrupted us."""
        self.was_stopped = True
        deadline = time.monotonic() + (_SECONDS_TO_NOTICE_A_SIGNAL if may_know else 0)
        while b"Stopping;" not in self.errors.peek():  # A second signal would hurry it.
            if time.monotonic() >= deadline:
                self._process.send_signal(signal.SIGINT)
                break
            if self.ends_within(_SECONDS_BETWEEN_LOOKS):
                break
        self.ends_within(None)


def unused_folder(wanted: Path) -> Path:
    """That, or else the first of NAME-2, NAME-3 and so on that does not exist."""
    others = (wanted.with_name(f"{wanted.name}-{number}") for number in itertools.count(2))
    return next(path for path in itertools.chain([wanted], others) if not path.exists())


def is_running(folder: Path) -> bool:
    return bool(look_up("status", folder)["state"] == "running")


def signal_to_stop(folder: Path) -> None:
    """For a running sweep that another process started."""
    words = (folder / ".rung" / "lock").read_text().split()  # As in "process 123 on HOST".
    if len(words) < 4 or words[3] != os.uname().nodename:
        raise RungError(
            f"{folder} is run by {' '.join(words[:4]) or 'another host'}; stop it there"
        )
    os.kill(int(words[1]), signal.SIGINT)
