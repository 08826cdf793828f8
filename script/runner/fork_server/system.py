"""What the kernel can tell of this process, and plain calls to it."""

from __future__ import annotations

import contextlib
import ctypes
import os
import warnings

LIBC = ctypes.CDLL(None)


def write_all(descriptor: int, data: bytes) -> None:
    while data:
        data = data[os.write(descriptor, data) :]


def read_file(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read()


def open_descriptors() -> dict[str, str]:
    found = {}
    for number in os.listdir("/proc/self/fd"):
        with contextlib.suppress(FileNotFoundError):  # The descriptor that listed them is closed.
            found[number] = os.readlink(f"/proc/self/fd/{number}")
    return found


def shared_memory() -> set[str]:
    lines = os.fsdecode(read_file("/proc/self/maps")).splitlines()
    # LLVM's OpenMP marks each process with a mapping, and makes a new one after a fork.
    return {line for line in lines if " rw-s " in line and "__KMP_REGISTERED_LIB" not in line}


def has_lasting_threads() -> bool:
    def count() -> int:
        names = []
        for task in os.listdir("/proc/self/task"):
            with contextlib.suppress(OSError):  # It has just ended.
                names.append(read_file(f"/proc/self/task/{task}/comm"))
        return sum(not name.startswith(b"jemalloc") for name in names)  # jemalloc is fork-safe.

    if count() > 1:
        # OpenBLAS ends its threads at a fork, and starts them again when it needs them.
        if (child := fork()) == 0:
            os._exit(0)
        os.waitpid(child, 0)
    return count() > 1


def fork() -> int:
    if len(os.listdir("/proc/self/task")) == 1:
        return os.fork()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # About threads; has_lasting_threads() has checked those.
        return os.fork()
