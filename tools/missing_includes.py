"""Parses each source of the unity build by itself, to find includes that only a neighbour has.

Run it as `./dev lint`, whose options it shares with tidy.py. Most of a parse goes on a few large
libraries. So sources that use the same ones share a precompiled header, which holds only what each
of them includes anyway and therefore hides no missing include.
"""

from __future__ import annotations

import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tidy import ROOT, Unit, all_units, fingerprint, parse_arguments, reach_of

LARGE_LIBRARIES = re.compile(r"nlohmann/json\.hpp|fmt/format|gtest|gmock|grpc|scheduler\.pb")


def library_headers(unit: Unit) -> set[str]:
    """Those that it includes, itself or through the project's headers, and generated ones."""
    text = "".join(file.read_text() for file in unit.reads)
    return set(re.findall(r'^#include (<.*>|".*\.pb\.h")', text, re.MULTILINE))


def lone_sources(build: Path) -> list[Unit]:
    """All with the same options, as a precompiled header requires."""
    unities = [
        unit
        for unit in all_units(build)
        if unit.file.parent.name == "Unity" and "torch/csrc" not in unit.command
    ]
    options = {
        option
        for unit in unities
        for option in re.findall(r"(?<= )(?:-D|-I|-isystem )\S+", unit.command)
    }
    command = f"clang++-22 {os.environ['RUNG_CLANG_OPTIONS']} -std=c++20 -w -fno-caret-diagnostics "
    command += " ".join(sorted(options))
    sources = {file for unit in unities for file in unit.reads if file.suffix == ".cc"}
    return [Unit(file, command, False, reach_of(file)) for file in sorted(sources)]


def compiles(unit: Unit, *arguments: str | Path) -> bool:
    return subprocess.run([*shlex.split(unit.command), *arguments], cwd=ROOT).returncode == 0


def precompile(units: list[Unit], header: Path) -> list[str]:
    """Returns the options with which they use it."""
    if len(units) < 3:
        return []
    common = set.intersection(*map(library_headers, units))
    header.write_text("".join(f"#include {name}\n" for name in sorted(common)))
    compiles(units[0], "-fpch-instantiate-templates", "-xc++-header", header, f"-o{header}.pch")
    return ["-include-pch", f"{header}.pch"]


def main() -> int:
    build, cache, changed = parse_arguments()
    groups: dict[frozenset[str], list[Unit]] = defaultdict(list)
    marks = {unit: cache / fingerprint(unit, build) for unit in lone_sources(build)}
    for unit, mark in marks.items():
        if (changed is None or unit.reads & changed) and not mark.exists():
            libraries = LARGE_LIBRARIES.findall(" ".join(library_headers(unit)))
            groups[frozenset(libraries)].append(unit)
    print(f"lint: includes of {sum(map(len, groups.values()))} sources", flush=True)

    def check(units: list[Unit]) -> bool:
        with tempfile.TemporaryDirectory() as folder:
            options = precompile(units, Path(folder) / "common.h")
            for unit in units:
                if compiles(unit, "-fsyntax-only", *options, unit.file):
                    marks[unit].touch()
        return all(marks[unit].exists() for unit in units)

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(check, sorted(groups.values(), key=len, reverse=True)))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
