"""Reads and rewrites where programs and shared libraries look for libraries."""

from __future__ import annotations

import os
import subprocess
from collections.abc import Iterable
from pathlib import Path


def _patchelf(*arguments: object) -> str:
    return subprocess.check_output(["patchelf", *map(str, arguments)], text=True)


def needed(file: Path, folder: Path) -> list[Path]:
    """The libraries in `folder` that `file` names. The rest are glibc's or a driver's."""
    paths = (folder / name for name in _patchelf("--print-needed", file).split())
    return [path for path in paths if path.exists()]


def all_needed(files: Iterable[Path], folder: Path) -> list[Path]:
    """Those, and all that they need in turn."""
    found: set[Path] = set()
    waiting = list(files)
    while waiting:
        new = set(needed(waiting.pop(), folder)) - found
        found |= new
        waiting += new
    return sorted(found)


def strip(file: Path) -> None:
    subprocess.run([os.environ["STRIP"], "--strip-unneeded", file], check=True)


def look_only_in(file: Path, folder: str) -> None:
    """`folder` is relative to the file's own."""
    # An RPATH, unlike a RUNPATH, is searched before the user's LD_LIBRARY_PATH.
    _patchelf("--force-rpath", "--set-rpath", f"$ORIGIN/{folder}", file)


def rename_libraries(file: Path, new_names: dict[str, str]) -> None:
    """Changes the names by which `file` asks for libraries, and its own if it is among them."""
    options = [word for pair in new_names.items() for word in ("--replace-needed", *pair)]
    if file.name in new_names.values():
        options += ["--set-soname", file.name]
    _patchelf(*options, file)


def forget_folder(file: Path, folder: Path) -> None:
    """Keeps the file from reading anything, such as OpenSSL's settings, where it was built."""
    old = os.fsencode(folder)
    new = b"/nonexistent".ljust(len(old), b"/")[: len(old)]
    file.write_bytes(file.read_bytes().replace(old, new))
