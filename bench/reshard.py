"""Large checkpoints: resharding 1.9 GB and 19 GB, inspecting, and a round trip past 4 GiB.

The inputs are in the page cache as far as they fit. rung verifies their checksums, which Python
does not. Neither reshard waits for the disk, except in the row that says --sync. The full run
needs 40 GB of disk.
"""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from statistics import median

from measure import ROOT, Row, output_of, repeats, scratch_folder, wall_time

PYTORCH = [sys.executable, ROOT / "bench" / "workloads" / "checkpoints.py"]
LAYERS = 19
MEMORY_TARGET_MB = 256


def seconds_and_megabytes(command: Sequence[object], target: Path) -> tuple[float, float]:
    """Writes `target` afresh. The memory is the peak resident set, mapped files included."""
    shutil.rmtree(target, ignore_errors=True)
    os.sync()
    start = time.perf_counter()
    with subprocess.Popen([str(word) for word in command], stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        raise SystemExit(f"{command} failed")
    return time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e6


def size_of(paths: Sequence[Path]) -> str:
    return f"{sum(path.stat().st_size for path in paths) / 1e9:.3g} GB"


def resharding(layers: int, runs: int, beside_python: bool) -> list[Row]:
    with scratch_folder() as folder:
        source, target = folder / "4", folder / "2"
        output_of([*PYTORCH, "make_shards", source, layers])
        note = f"{size_of(list(source.iterdir()))}, 4 shards to 2"

        def medians(command: Sequence[object]) -> tuple[float, float]:
            seconds, megabytes = zip(*(seconds_and_megabytes(command, target) for _ in range(runs)))
            return median(seconds), median(megabytes)

        rung = ["rung", "weights", "reshard", source, target, "--to=2", "--rules=evo2"]
        seconds, megabytes = medians(rung)
        output_of([*PYTORCH, "judge_shards", source, target])
        copying = medians(["cp", "--recursive", source, target])[0]
        floor = Row("reshard", seconds, "s", "cp", copying, note=note)
        if not beside_python:
            memory = Row("reshard memory", megabytes, "MB", target=MEMORY_TARGET_MB, note=note)
            return [floor, memory]
        their_seconds, their_megabytes = medians([*PYTORCH, "reshard", source, target])
        both = f"{note}; PyTorch takes {their_megabytes:,.0f} MB"
        return [
            Row("reshard", seconds, "s", "PyTorch", their_seconds, target=4, note=note),
            floor,
            Row("reshard memory", megabytes, "MB", target=MEMORY_TARGET_MB, note=both),
            Row("reshard --sync", medians([*rung, "--sync"])[0], "s", note=note),
        ]


def large_file(size: int) -> list[Row]:
    with scratch_folder() as folder:
        original, between, copy = (folder / name for name in ("a.pt", "b.safetensors", "c.pt"))
        output_of([*PYTORCH, "make_file", original, size])
        os.sync()
        note = f"{size_of([original])}, 1,001 tensors"
        inspect = median(wall_time(["rung", "weights", "inspect", original]) for _ in range(5))
        trip = wall_time(["rung", "weights", "convert", original, between])
        trip += wall_time(["rung", "weights", "convert", between, copy])
        output_of([*PYTORCH, "judge_file", original, copy])
        output_of(["rung", "weights", "inspect", copy])
    return [
        Row("inspect", inspect * 1000, "ms", target=50, note=note),
        Row("round trip", trip, "s", note=f"{note}; .pt to .safetensors to .pt, equal"),
    ]


def run(quick: bool) -> list[Row]:
    if quick:
        return resharding(1, repeats(quick), beside_python=True) + large_file(2**20)
    return [
        *resharding(LAYERS, repeats(quick), beside_python=True),
        # Python would hold over 40 GB.
        *resharding(10 * LAYERS, repeats(quick), beside_python=False),
        *large_file(2**32 + 2**27),
    ]
