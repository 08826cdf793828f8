"""Runs benchmarks and prints one table. Each is a module here with run(quick) -> list[Row]."""

from __future__ import annotations

import argparse
import importlib
import os
import platform
import re
import sys
from pathlib import Path

from measure import Row
from tuners import PEER_NAMES

CONTESTANTS = [*PEER_NAMES, "rung-python", "xargs", "hydra"]
HEADINGS = ["Workload", "rung", "Beside", "Ratio", "Target", "Result", "Note"]


def benchmark_names() -> list[str]:
    paths = sorted(Path(__file__).parent.glob("*.py"))
    return [path.stem for path in paths if re.search(r"^def run\(quick", path.read_text(), re.M)]


def quantity(value: float, unit: str) -> str:
    digits = f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
    return digits + unit if unit in ("", "x") or unit.startswith("/") else f"{digits} {unit}"


def cells(row: Row) -> list[str]:
    beside = ratio = target = result = ""
    if row.peer_figure is not None:
        beside = f"{row.peer}: {quantity(row.peer_figure, row.unit)}"
        ratio = f"{row.ratio:.2f}x"
    if row.target is not None:
        bound = "at least" if row.higher_is_better else "at most"
        target = f"{row.target:.3g}x" if ratio else f"{bound} {quantity(row.target, row.unit)}"
        result = "met" if row.met else "missed"
    return [row.workload, quantity(row.figure, row.unit), beside, ratio, target, result, row.note]


def markdown_table(rows: list[Row]) -> str:
    lines = [HEADINGS, *map(cells, rows)]
    widths = [max(map(len, column)) for column in zip(*lines)]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join("| " + " | ".join(map(str.ljust, line, widths)) + " |" for line in lines)


def hardware() -> str:
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.M)
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    return (
        f"{len(os.sched_getaffinity(0))} cores of {model[1] if model else platform.machine()}, "
        f"{memory:.0f} GiB of memory, {platform.system()} {platform.release()}"
    )


def main() -> None:
    names = benchmark_names()
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"default: {' '.join(names)}")
    parser.add_argument("--quick", action="store_true", help="tiny sizes, to see that it all runs")
    parser.add_argument("--repeats", type=int, metavar="N", help="runs per figure (default: 3)")
    parser.add_argument("--without", metavar="A,B", default="", help=f"omit these: {CONTESTANTS}")
    parser.add_argument("--once", metavar="A,B", default="", help="run these contestants once only")
    parser.add_argument(
        "--parts", metavar="A,B", default="", help="of gpu: only these, as in short"
    )
    options = parser.parse_args()
    for name in set(options.names) - set(names):
        parser.error(f"there is no benchmark '{name}'; choose from {', '.join(names)}")
    if options.repeats is not None:
        if options.repeats < 1:
            parser.error("--repeats must be 1 or more")
        os.environ["RUNG_BENCH_REPEATS"] = str(options.repeats)
    for name in {*options.without.split(","), *options.once.split(",")} - {"", *CONTESTANTS}:
        parser.error(f"there is no contestant '{name}'; choose from {', '.join(CONTESTANTS)}")
    os.environ.update(
        RUNG_BENCH_WITHOUT=options.without,
        RUNG_BENCH_ONCE=options.once,
        RUNG_BENCH_PARTS=options.parts,
    )

    rows: list[Row] = []
    try:
        for name in options.names or names:
            print(f"bench: {name}", file=sys.stderr)
            rows += importlib.import_module(name).run(options.quick)
    finally:  # A late failure must not cost the minutes of results before it.
        print(f"{markdown_table(rows)}\n\nMeasured on {hardware()}.")
    if options.quick:
        print("With --quick, the sizes are too small for the figures to mean anything.")


if __name__ == "__main__":
    main()
