"""Writes a large checkpoint while the next epoch trains."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Callable

from .._base.channel import Message, Worker
from .._base.errors import failure_message

if TYPE_CHECKING:
    from threading import Thread

    from .spare_files import SpareFiles

Job = Callable[[], object]

# Below this a write takes some milliseconds, which a thread and a copy would not win back.
LARGE = 32 << 20
_THREAD = "rung"


def is_writing_thread() -> bool:
    threading = sys.modules.get("threading")
    return threading is not None and threading.current_thread().name == _THREAD


class Writer:
    """Runs the jobs that write one epoch's files. The worker publishes them once all are done."""

    def __init__(self, worker: Worker, message: Message) -> None:
        self._worker = worker
        self._message = message
        self._jobs: list[Job] = []
        self._thread: Thread | None = None
        self._error: Exception | None = None
        self._spares: SpareFiles | None = None

    def defers(self, size: int) -> bool:
        """Whether so many bytes would be written later, and so must be copied first."""
        return size >= LARGE and bool(self._message.get("background_writing"))

    def submit(self, job: Job, size: int) -> None:
        """Runs a small job now. A large one waits for start(), so as not to slow the snapshots."""
        if self.defers(size):
            self._jobs.append(job)
        else:
            job()

    def start(self, epoch: int) -> bool:
        """Returns whether there is anything to write, which the report must then say."""
        if not self._jobs:
            return False
        from threading import Thread

        jobs, self._jobs = self._jobs, []
        self._thread = Thread(target=self._write, args=(jobs, epoch), name=_THREAD, daemon=True)
        self._thread.start()
        return True

    def wait(self) -> None:
        """Returns when all that was submitted is written, and its memory may be used again."""
        self._join()
        if self._error:
            raise self._error
        while self._jobs:
            self._jobs.pop(0)()

    def spare_files(self) -> SpareFiles:
        from .spare_files import SpareFiles

        self._spares = self._spares or SpareFiles(self._message)
        return self._spares

    def close(self) -> None:
        """Waits for the files of the last report, even if the trial has failed since."""
        self._join()
        if self._spares:
            self._spares.close()

    def _join(self) -> None:
        if self._thread:
            self._thread.join()
            self._thread = None

    def _write(self, jobs: list[Job], epoch: int) -> None:
        try:
            while jobs:
                jobs.pop(0)()
        except Exception as error:
            # Sent from here, since the main thread may be waiting for a decision on these files.
            self._error = error
            self._worker.tell(failure_message(error))
        else:
            self._worker.tell({"type": "written", "epoch": epoch})
