"""What every benchmark shares: a row of results, wall clocks and the peers' environment."""

from __future__ import annotations

import contextlib
import functools
import os
import shlex
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
PEERS = ROOT / "bench" / "peers"


@dataclass(frozen=True)
class Row:
    """One figure of rung's, alone or beside a peer's in the same unit.

    With a peer, `target` is the least ratio wanted, and a ratio above 1 always favours rung.
    Without one, `target` bounds the figure itself.

        Row("overhead", 1.5, "s", peer="Optuna", peer_figure=9.0, target=5)
        Row("reports", 14_000, "/s", target=10_000, higher_is_better=True)
    """

    workload: str
    figure: float
    unit: str
    peer: str = ""
    peer_figure: float | None = None
    target: float | None = None
    higher_is_better: bool = False
    note: str = ""
    as_good: bool = True  # False if rung's result was worse, which no speed makes up for.

    @property
    def ratio(self) -> float | None:
        if self.peer_figure is None:
            return None
        if self.higher_is_better:
            return self.figure / self.peer_figure
        return self.peer_figure / self.figure

    @property
    def met(self) -> bool | None:
        if self.target is None:
            return None
        if self.ratio is not None:
            return self.as_good and self.ratio >= self.target
        return self.figure >= self.target if self.higher_is_better else self.figure <= self.target


def wanted(contestant: str) -> bool:
    """False for a contestant that `--without` leaves out."""
    return contestant not in os.environ.get("RUNG_BENCH_WITHOUT", "").split(",")


def repeats(quick: bool, contestant: str = "rung") -> int:
    """How many runs make a median: three, unless the options of run.py ask for fewer, or none."""
    if not wanted(contestant):
        return 0
    if contestant in os.environ.get("RUNG_BENCH_ONCE", "").split(","):
        return 1
    return int(os.environ.get("RUNG_BENCH_REPEATS", 1 if quick else 3))


@contextlib.contextmanager
def scratch_folder() -> Iterator[Path]:
    """An empty folder under runs/, since /tmp may be in memory, where syncing costs nothing."""
    (ROOT / "runs").mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="bench-", dir=ROOT / "runs") as folder:
        yield Path(folder)


def output_of(command: Sequence[object], **options: Any) -> str:
    """Runs a command and returns its standard output. Ends the benchmarks if it fails."""
    words = [str(word) for word in command]
    done = subprocess.run(words, capture_output=True, text=True, **options)
    if done.returncode != 0:
        raise SystemExit(f"{shlex.join(words)} exited with {done.returncode}:\n{done.stderr}")
    return str(done.stdout)


def wall_time(command: Sequence[object], **options: Any) -> float:
    """The seconds that a whole process takes, start-up included."""
    start = time.perf_counter()
    output_of(command, **options)
    return time.perf_counter() - start


def median_wall_time(
    command: Callable[[Path], Sequence[object]], quick: bool = False, **options: Any
) -> float:
    """The median wall time of `command(folder)`, given a fresh scratch folder for each run."""
    times = []
    for _ in range(repeats(quick)):
        with scratch_folder() as folder:
            times.append(wall_time(command(folder), **options))
    return statistics.median(times)


@functools.cache
def python_of(environment: Path) -> Path:
    """The Python of an environment.yml. The environment is made on first use."""
    script = 'root=$1 && source "$root/tools/environment.sh" && environment_for "$2"'
    command = ["bash", "-c", script, "bash", str(ROOT), str(environment)]
    prefix = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    return Path(prefix.strip()) / "bin" / "python"


def peers_python() -> Path:
    """The Python that has Optuna, Ray Tune and PyTorch."""
    return python_of(PEERS / "environment.yml")


def ray_python() -> list[Path]:
    """The start of every command that so much as imports Ray: see peers/offline.sh."""
    return [PEERS / "offline.sh", peers_python()]
