"""Has the `rung` program merge the folder of a sharded model's weights."""

from __future__ import annotations

import os
import resource
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from .program import output_of


def files_to_hold(folder: Path, shards: Sequence[str]) -> list[Path]:
    """All of them, or none if so many ranks wrote them that this process could open little else."""
    files = [folder / name for name in shards]
    limit, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    return files if len(os.listdir("/proc/self/fd")) + len(files) < limit // 2 else []


def merged_state_dict(folder: Path, descriptors: Mapping[str, int]) -> dict[str, Any]:
    """Reads the files through `descriptors`, by name, if there are any: they outlast the folder."""
    import tempfile

    import torch

    with tempfile.TemporaryDirectory(prefix="rung-") as scratch:
        for name, descriptor in descriptors.items():
            Path(scratch, name).symlink_to(f"/proc/{os.getpid()}/fd/{descriptor}")
        merged = Path(scratch, "merged.pt")
        output_of("weights", "convert", scratch if descriptors else folder, merged, "--keep-keys")
        state: dict[str, Any] = torch.load(merged, map_location="cpu", weights_only=True)
    return state
