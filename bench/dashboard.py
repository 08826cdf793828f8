"""The dashboard's server on a running sweep of 10,000 trials, and what watching costs the sweep."""

from __future__ import annotations

import contextlib
import subprocess
import sys
import threading
import time
import urllib.request
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from measure import Row, repeats, scratch_folder, wall_time
from scale import serve
from tuners import SLOTS, WORKLOADS


@contextlib.contextmanager
def watching(folder: Path, seconds: list[float]) -> Iterator[None]:
    """Asks for news as often as the page does, and adds the time of each update to `seconds`."""
    done = threading.Event()

    def watch(address: str) -> None:
        while not seconds or not done.wait(max(1, 10 * seconds[-1])):
            start = time.perf_counter()
            for question in ("status", "history", "leaders"):
                with urllib.request.urlopen(
                    address.replace("?", f"api/{question}?sweep=.&")
                ) as answer:
                    answer.read()
            seconds.append(time.perf_counter() - start)

    command = ["rung", "dashboard", str(folder), "--port=0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        assert server.stdout is not None
        watcher = threading.Thread(target=watch, args=[server.stdout.readline().strip()])
        watcher.start()
        try:
            yield
        finally:
            done.set()
            watcher.join()
            server.terminate()


def run(quick: bool) -> list[Row]:
    first, more = (100, 10) if quick else (10_000, 1_000)
    alone, watched = [], []
    updates: list[float] = []
    for _ in range(repeats(quick)):
        with scratch_folder() as scratch:
            folder = scratch / "sweep"
            start = ["run", WORKLOADS / "overhead.yaml", "--dir", folder, f"--set=trials={first}"]
            serve([*start, f"--set=command.0={sys.executable}"], folder)
            resume = ["rung", "resume", folder, "--cpus", SLOTS, "--trials"]
            alone.append(wall_time([*resume, first + more]))
            seconds: list[float] = []
            with watching(folder, seconds):
                watched.append(wall_time([*resume, first + 2 * more]))
            updates += seconds
    note = f"{first:,} trials or more, of 10 epochs"
    return [
        Row("dashboard: an update", 1000 * median(updates), "ms", note=note),
        Row(f"dashboard: {more:,} trials, watched", median(watched), "s", "alone", median(alone)),
    ]
