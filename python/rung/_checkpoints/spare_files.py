"""Avoids rewriting the part of a weights file that has not changed.

Each checkpoint must be a whole file that torch.load can read. So a trial keeps a link to each that
it writes. Once the sweep has deleted its own link, the trial reuses the file, and writes only the
blocks that differ.
"""

from __future__ import annotations

import contextlib
import fcntl
import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from .._base.channel import Message

_BLOCK = 256 << 10


class SpareFiles:
    def __init__(self, message: Message) -> None:
        name = f"spares-{message['trial']}-{message['attempt']}"
        self._folder = Path(message["sweep_dir"], ".scratch", name)
        self._written = 0

    @contextlib.contextmanager
    def writing(self, path: Path) -> Iterator[Any]:
        """Like open(path, "wb"), for a file in a trial's staging folder."""
        if self._reuse_released(path):
            with open(path, "r+b") as file:
                yield _Patcher(file)
                file.truncate()
        else:
            with open(path, "wb") as file:
                yield file
        self._written += 1
        with contextlib.suppress(OSError):  # Without links, every file is written whole.
            self._folder.mkdir(parents=True, exist_ok=True)
            os.link(path, self._folder / str(self._written))

    def close(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)

    def _reuse_released(self, path: Path) -> bool:
        released = [spare for spare in self._folder.glob("*") if spare.stat().st_nlink == 1]
        spare = next(filter(_is_open_nowhere, released), None)
        if spare:
            # After a power cut, best.pt must not still be a link to this file.
            trial_folder = os.open(path.parents[2], os.O_RDONLY)
            try:
                os.fsync(trial_folder)
            finally:
                os.close(trial_folder)
            spare.rename(path)
        for other in released:
            other.unlink(missing_ok=True)
        return spare is not None


def _is_open_nowhere(path: Path) -> bool:
    """A reader may hold the weights of a checkpoint that has gone, and they must not change.

    The kernel grants a lease only if nobody does. Where it cannot know, as on NFS, it grants none.
    """
    try:
        with open(path, "r+b") as file:
            fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_WRLCK)
            fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_UNLCK)
    except OSError:
        return False
    return True


class _Patcher:
    """Takes a file's new contents from the start, and writes where they differ from the old."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file

    def write(self, data: Any) -> int:
        view = memoryview(data).cast("B")
        for start in range(0, len(view), _BLOCK):
            block = bytes(view[start : start + _BLOCK])
            old = self._file.read(len(block))
            if old != block:
                self._file.seek(-len(old), os.SEEK_CUR)
                self._file.write(block)
        return len(view)

    def flush(self) -> None:
        self._file.flush()
