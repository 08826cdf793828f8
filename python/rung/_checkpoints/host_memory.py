"""Finds host memory for a copy of some tensors, and never takes more than is left."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from .._base.errors import writing_checkpoint

# A copy this small cannot matter, and asking the kernel would take longer than making it.
_NEGLIGIBLE = 32 << 20
_ALIGNMENT = 64


def memory_to_spare() -> int:
    """Half of what the host and this process's cgroups have left, since other trials copy too."""
    left = _counters(Path("/proc/meminfo"))["MemAvailable:"] * 1024
    for cgroup in _cgroups():
        for limit, usage, prefix in [
            ("memory.max", "memory.current", ""),
            ("memory.high", "memory.current", ""),
            ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),  # cgroups v1.
        ]:
            with contextlib.suppress(OSError, ValueError):  # It has no such limit.
                room = int((cgroup / limit).read_text()) - int((cgroup / usage).read_text())
                counters = _counters(cgroup / "memory.stat")
                cached = counters[f"{prefix}inactive_file"] + counters[f"{prefix}active_file"]
                left = min(left, room + cached)
    return left // 2


def _counters(path: Path) -> dict[str, int]:
    return {name: int(count) for name, count, *_ in map(str.split, path.read_text().splitlines())}


def _cgroups() -> Iterator[Path]:
    with contextlib.suppress(FileNotFoundError):
        for line in Path("/proc/self/cgroup").read_text().splitlines():
            _, controllers, name = line.split(":", 2)
            if controllers in ("", "memory"):
                own = Path(name.lstrip("/"))
                yield from (
                    Path("/sys/fs/cgroup", controllers, each) for each in (own, *own.parents)
                )


class HostMemory:
    """Pinned memory, which a GPU fills ten times faster; or else plain memory; or else a file.

    The file has no name and lies in the sweep folder. The kernel keeps as much of it in memory as
    there is room for.
    """

    def __init__(self, tensors: Sequence[Any]) -> None:
        size = sum(_aligned(tensor.nbytes) for tensor in tensors)
        # PyTorch rounds each pinned block up to a power of two.
        rounding = sum(_power_of_two(t.nbytes) - t.nbytes for t in tensors if t.is_cuda)
        spare = memory_to_spare() if size > _NEGLIGIBLE else sys.maxsize
        if size + rounding > spare and _release_pinned_cache():
            spare = memory_to_spare()
        self._pins = size + rounding <= spare
        self._file = _mapped_file(size) if size > spare else None
        self._used = 0

    def empty_like(self, tensor: Any) -> Any:
        """For one of the tensors, once."""
        torch = sys.modules["torch"]
        if self._file is not None and tensor.nbytes > 0:
            start, self._used = self._used, self._used + _aligned(tensor.nbytes)
            flat = torch.frombuffer(
                self._file, dtype=torch.uint8, count=tensor.nbytes, offset=start
            )
            strides = torch.empty_like(tensor, device="meta").stride()
            return flat.view(tensor.dtype).as_strided(tensor.shape, strides)
        if self._pins and tensor.is_cuda:
            try:
                return torch.empty_like(tensor, device="cpu", pin_memory=True)
            except RuntimeError:  # Some systems allow little to be pinned.
                self._pins = False
        return torch.empty_like(tensor, device="cpu")


def _release_pinned_cache() -> bool:
    """PyTorch keeps the pinned blocks of earlier trials, which the kernel counts as used."""
    torch = sys.modules["torch"]
    release = getattr(torch._C, "_host_emptyCache", None)  # Only newer builds for CUDA have it.
    if release is None or not torch.cuda.is_initialized():
        return False
    release()
    return True


def _aligned(size: int) -> int:
    return -(-size // _ALIGNMENT) * _ALIGNMENT


def _power_of_two(size: int) -> int:
    return 1 << (size - 1).bit_length()


def _mapped_file(size: int) -> Any:
    import mmap
    import tempfile

    with writing_checkpoint(), tempfile.TemporaryFile(dir=os.environ.get("RUNG_SWEEP_DIR")) as file:
        os.posix_fallocate(file.fileno(), 0, size)  # A disk that filled later would mean SIGBUS.
        return mmap.mmap(file.fileno(), size)
