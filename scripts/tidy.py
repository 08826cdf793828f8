"""Runs clang-tidy on every C++ source of the project, given the build folder.

It takes the build's unity files as they are, since parsing the same heavy headers once for each
source would take several times as long.
"""

from __future__ import annotations

import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def own_sources() -> set[Path]:
    command = ["git", "ls-files", "--cached", "--others", "--exclude-standard", "*.cc"]
    return {ROOT / name for name in subprocess.check_output(command, cwd=ROOT, text=True).split()}


def sources_in(unit: Path) -> set[Path]:
    included = re.findall(r'^#include "(.*\.cc)"', unit.read_text(), re.M)
    return {unit, *(ROOT / name for name in included)}


def tidy(build: Path, unit: Path, flags: list[str]) -> bool:
    folders = "|".join(path.name for path in ROOT.iterdir() if (path / "CMakeLists.txt").exists())
    command = [
        *("clang-tidy", "--quiet", f"--config-file={ROOT / '.clang-tidy'}", "--extra-arg=-w"),
        f"--header-filter=^{re.escape(str(ROOT))}/({folders})/",
        *([str(unit), "--", *flags] if flags else ["-p", str(build), str(unit)]),
    ]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode != 0:
        print(done.stdout + done.stderr, flush=True)
    return done.returncode == 0


def main() -> int:
    build = Path(sys.argv[1])
    sources = own_sources()
    entries = json.loads((build / "compile_commands.json").read_text())
    units = {Path(entry["file"]) for entry in entries}
    jobs: dict[Path, list[str]] = {
        unit: [] for unit in sorted(units) if unit.exists() and sources_in(unit) & sources
    }
    # Examples and fuzzers have builds of their own.
    prefix = Path(os.environ["CONDA_PREFIX"])
    flags = ["-std=c++20", f"-I{ROOT}", f"-I{ROOT}/trainer/include", f"-isystem{prefix}/include"]
    flags.append(f"-isystem{prefix}/include/torch/csrc/api/include")
    jobs.update(dict.fromkeys(sources.difference(*map(sources_in, jobs)), flags))
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(lambda unit: tidy(build, unit, jobs[unit]), jobs))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
