"""Built trainers, by key. One appears whole or not at all, so finding one needs no lock."""

from __future__ import annotations

import contextlib
import fcntl
import os
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import Callable

from . import Missing

_PROGRAM = "rung-trainer"


def find(key: str) -> Path | None:
    programs = (folder / key / _PROGRAM for folder in _folders())
    return next((program for program in programs if os.access(program, os.X_OK)), None)


def add(key: str, build: Callable[[Path], None], on_wait: Callable[[], None]) -> Path:
    """Has `build` write the program at a path in an empty folder, unless another process does."""
    import shutil
    import tempfile

    entry = _writable_entry(key)
    with open(entry / "lock", "w") as lock:
        is_alone = _take(lock.fileno(), on_wait)
        if program := find(key):
            return program
        for killed in entry.glob("build-*") if is_alone else ():
            shutil.rmtree(killed, ignore_errors=True)
        with tempfile.TemporaryDirectory(prefix="build-", dir=entry) as scratch:
            draft = Path(scratch, _PROGRAM)
            build(draft)
            with open(draft, "rb") as file:
                os.fsync(file.fileno())
            return draft.replace(entry / _PROGRAM)


def _take(lock: int, on_wait: Callable[[], None]) -> bool:
    """False on a file system without locks, where each process then builds for itself."""
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        on_wait()
        fcntl.flock(lock, fcntl.LOCK_EX)
    except OSError:
        return False
    return True


def _folders() -> Iterator[Path]:
    usual = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "rung")
    yield Path(os.environ.get("RUNG_CACHE") or usual, "trainers").absolute()
    # Anyone could have made a folder of this name, and put a program of their own in it.
    spare = Path(os.environ.get("TMPDIR") or "/tmp", f"rung-trainers-{os.getuid()}").absolute()
    with contextlib.suppress(OSError):
        spare.mkdir(mode=0o700)
    with contextlib.suppress(OSError):
        found = spare.lstat()
        if found.st_uid == os.getuid() and found.st_mode & 0o170077 == stat.S_IFDIR:
            yield spare


def _writable_entry(key: str) -> Path:
    for folder in _folders():
        entry = folder / key
        with contextlib.suppress(OSError):
            entry.mkdir(parents=True, exist_ok=True)
            if os.access(entry, os.W_OK) and not os.statvfs(entry).f_flag & os.ST_NOEXEC:
                return entry
    raise Missing(
        f"cannot keep the trainer in {next(_folders())}, nor among the temporary files; set "
        "RUNG_CACHE to a folder in which programs may be written and run."
    )
