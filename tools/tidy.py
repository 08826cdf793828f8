"""Runs clang-tidy on the C++ that has changed, or on all of it. Run it as `./dev lint [--all]`.

It takes the build's unity files as they are, since parsing the same heavy headers once for each
source would take several times as long.
"""

from __future__ import annotations

import argparse
import functools
import hashlib
import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CONFIG = ROOT / ".clang-tidy"
BASELINE = ROOT / "tools/tidy_baseline.txt"


@dataclass(frozen=True)
class Unit:
    """One run of clang-tidy."""

    file: Path
    command: str
    """The compiler's options, which a unit of the build has in compile_commands.json."""
    in_build: bool
    reads: frozenset[Path]
    """The project's files that it includes, itself among them."""


def git_files(*arguments: str) -> set[Path]:
    names = subprocess.check_output(["git", *arguments], cwd=ROOT, text=True)
    return {ROOT / name for name in names.split("\0") if name}


def changed_files(commit: str) -> set[Path] | None:
    """None if git cannot tell, as in a shallow clone, or if the checks themselves have changed."""
    known = ["git", "merge-base", "--is-ancestor", commit, "HEAD"]
    if subprocess.run(known, cwd=ROOT, capture_output=True).returncode != 0:
        return None
    changed = git_files("diff", "-z", "--name-only", "--no-renames", commit)
    changed |= git_files("ls-files", "-z", "--others", "--exclude-standard")
    return None if CONFIG in changed else changed


@functools.cache
def included_by(file: Path) -> list[Path]:
    names = re.findall(r'^#include [<"](.*)[>"]', file.read_text(), re.MULTILINE)
    names = [re.sub(r"\.(grpc\.pb|pb|upb)\.h$", ".proto", name) for name in names]
    paths = (folder / name for name in names for folder in (ROOT, ROOT / "trainer/include"))
    return [path for path in paths if path.is_file()]


def reach_of(file: Path) -> frozenset[Path]:
    found, waiting = {file}, [file]
    while waiting:
        new = set(included_by(waiting.pop())) - found
        found |= new
        waiting += new
    return frozenset(found)


def all_units(build: Path) -> list[Unit]:
    listed = git_files("ls-files", "-z", "--cached", "--others", "--exclude-standard", "*.cc")
    sources = {path for path in listed if path.exists()}
    entries = json.loads((build / "compile_commands.json").read_text())
    commands = {Path(entry["file"]): entry["command"] for entry in entries}
    units = [Unit(f, command, True, reach_of(f)) for f, command in commands.items() if f.exists()]
    units = [unit for unit in units if unit.reads & sources]
    # Examples have builds of their own, and the graphs' back end is built only with CUDA.
    prefix = os.environ["CONDA_PREFIX"]
    options = f"{os.environ['RUNG_CLANG_OPTIONS']} -std=c++20 -I. -Itrainer/include"
    options += f" -isystem{prefix}/include -isystem{prefix}/include/torch/csrc/api/include"
    options += f" -isystem{os.environ['RUNG_CUDA_HEADERS']} -DC10_CUDA_NO_CMAKE_CONFIGURE_FILE"
    others = sources.difference(*(unit.reads for unit in units))
    return units + [Unit(file, options, False, reach_of(file)) for file in sorted(others)]


def covering(units: list[Unit], files: set[Path]) -> list[Unit]:
    """Units that between them read each of the files: a header needs only one of its readers."""
    chosen: list[Unit] = []
    for file in sorted(files, key=lambda file: (file.suffix != ".cc", file)):
        readers = [unit for unit in units if file in unit.reads]
        if readers and not any(unit in chosen for unit in readers):
            own = [unit for unit in readers if file.with_suffix(".cc") in unit.reads]
            chosen.append(min(own or readers, key=lambda unit: len(unit.reads)))
    return chosen


def fingerprint(unit: Unit, build: Path) -> str:
    """Of all that decides the verdict, and the same in every checkout."""
    command = unit.command.replace(str(build), "").replace(str(ROOT), "")
    digest = hashlib.sha256(f"{os.environ['RUNG_TOOLS']} {command}".encode())
    for contents in sorted(path.read_bytes() for path in {CONFIG, Path(__file__), *unit.reads}):
        digest.update(hashlib.sha256(contents).digest())
    return digest.hexdigest()


def passes(unit: Unit, build: Path) -> bool:
    folders = "|".join(path.name for path in ROOT.iterdir() if (path / "CMakeLists.txt").exists())
    command = [
        *("clang-tidy", "--quiet", f"--config-file={CONFIG}", "--extra-arg=-w"),
        f"--header-filter=^({re.escape(str(ROOT))}|\\.)/({folders})/",
        str(unit.file),
        *(["-p", str(build)] if unit.in_build else ["--", *unit.command.split()]),
    ]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    if done.returncode != 0:
        print(done.stdout + done.stderr, flush=True)
    return done.returncode == 0


def parse_arguments() -> tuple[Path, Path, set[Path] | None]:
    """The build, the cache, and the files that have changed, or None to check all."""
    parser = argparse.ArgumentParser("./dev lint")
    parser.add_argument("build", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("cache", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("--all", action="store_true", help="check every source")
    parser.add_argument(
        "--since",
        metavar="COMMIT",
        default=BASELINE.read_text().split()[-1],
        help=f"or those changed since this commit (default: the one in {BASELINE.name})",
    )
    arguments = parser.parse_args()
    arguments.cache.mkdir(parents=True, exist_ok=True)
    changed = None if arguments.all else changed_files(arguments.since)
    return arguments.build, arguments.cache, changed


def main() -> int:
    build, cache, changed = parse_arguments()
    units = all_units(build)
    chosen = units if changed is None else covering(units, changed)
    marks = {unit: cache / fingerprint(unit, build) for unit in chosen}
    due = [unit for unit in chosen if not marks[unit].exists()]
    counts = f"{len(chosen)} of {len(units)} units, of which {len(chosen) - len(due)} passed before"
    print(f"lint: clang-tidy on {counts}", flush=True)

    def check(unit: Unit) -> bool:
        if passed := passes(unit, build):
            marks[unit].touch()
        return passed

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(check, due))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
