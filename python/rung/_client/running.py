"""A `rung` command that runs a sweep, as a child of this process."""

from __future__ import annotations

import itertools
import json
import os
import signal
import subprocess
import tempfile
import threading
import time
import weakref
from pathlib import Path
from typing import NamedTuple

from _rung_launcher import with_this_python

from .program import command_line

_SECONDS_TO_NOTICE_A_SIGNAL = 1
_SECONDS_BETWEEN_LOOKS = 0.01


class _Stream:
    """What a child writes. A file, since a pipe would stall the sweep while nobody reads it."""

    def __init__(self) -> None:
        self.descriptor, name = tempfile.mkstemp(prefix="rung-")
        os.unlink(name)
        weakref.finalize(self, os.close, self.descriptor)
        self._offset = 0

    def lines(self) -> list[str]:
        """The whole lines that have come since the last call."""
        size = os.fstat(self.descriptor).st_size - self._offset
        lines, newline, _ = os.pread(self.descriptor, size, self._offset).rpartition(b"\n")
        self._offset += len(lines) + len(newline)
        return lines.decode(errors="replace").split("\n") if newline else []


class Event(NamedTuple):
    """docs/reference/output.md lists the types."""

    type: str
    text: str
    folder: str = ""
    trial: int = 0
    error: str = ""

    @staticmethod
    def of(line: str) -> Event:
        try:
            return Event(**json.loads(line))
        except (ValueError, TypeError):
            return Event("note", line)  # A worker or a library has the same standard error.


class Running:
    """Only in the `background` does it outlive this process, and ignore its Ctrl-C."""

    def __init__(
        self,
        folder: Path | None,
        *arguments: object,
        background: bool = False,
        stdin: str = "",
        **options: object,
    ) -> None:
        """Without a `folder`, the command chooses one."""
        self._folder = folder
        self.command = f"rung {arguments[0]}"
        self.background = background
        self.was_stopped = False
        self.output, self._errors = _Stream(), _Stream()
        self._unread: list[Event] = []
        self._types_seen: set[str] = set()
        caller = {} if background else {"RUNG_CALLER": str(os.getpid())}
        with tempfile.TemporaryFile() as file:
            os.pwrite(file.fileno(), stdin.encode(), 0)
            self._process = subprocess.Popen(
                command_line(*arguments, **options),
                env={**with_this_python(dict(os.environ)), "RUNG_EVENTS": "json", **caller},
                stdin=file,
                stdout=self.output.descriptor,
                stderr=self._errors.descriptor,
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

    def events(self) -> list[Event]:
        """Those that have come since the last call."""
        self._read_events()
        events, self._unread = self._unread, []
        return events

    def _read_events(self) -> None:
        for event in map(Event.of, self._errors.lines()):
            self._unread.append(event)
            self._types_seen.add(event.type)
            if event.type == "created" and self._folder is None:
                self._folder = Path(event.folder).absolute()

    def _has_sent(self, type: str) -> bool:
        self._read_events()
        return type in self._types_seen

    @property
    def folder(self) -> Path:
        assert self._folder is not None
        return self._folder

    def has_folder(self) -> bool:
        return self._folder is not None and (self._folder / "catalog.db").is_file()

    def await_event(self, type: str) -> bool:
        """Returns false if the command has ended instead."""
        try:
            while not self.ends_within(_SECONDS_BETWEEN_LOOKS):
                if self._has_sent(type):
                    return True
        except BaseException:
            self.stop(maybe_signalled=not self.background)
            raise
        return False

    def stop(self, *, maybe_signalled: bool = False) -> None:
        """Stops it cleanly. `maybe_signalled` says that our own SIGINT may have reached it too."""
        self.was_stopped = True
        deadline = time.monotonic() + (_SECONDS_TO_NOTICE_A_SIGNAL if maybe_signalled else 0)
        while not self._has_sent("stopping"):  # A second signal would stop it uncleanly.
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
