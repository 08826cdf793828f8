"""The part of the wheel from which the trainer is built on first use. See trainer/kit."""

from __future__ import annotations

import hashlib
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import project

_BACK_ENDS = ["trainer/graphs/cuda.cc", "trainer/graphs/none.cc"]
_SHARED_LIBRARIES = ["libz-rung.so.*", "libdeflate-rung.so.*"]

# A unit spends most of its time on LibTorch's headers. So there are two, of about equal cost.
_SECOND_UNIT = ("trainer/builtin/", "trainer/predict/", "trainer/main.cc")


def add_kit(package: Path, build: Path, prefix: Path) -> None:
    """The package's lib/ must be there already."""
    kit, lists = package / "kit", build / "trainer/kit"
    ignore = shutil.ignore_patterns("__pycache__", "CMakeLists.txt", "*.cc")
    shutil.copytree(project.ROOT / "trainer/kit", kit, ignore=ignore)

    listed = (lists / "sources.txt").read_text().splitlines()
    sources = [str(Path(line).relative_to(project.ROOT)) for line in listed if line.endswith(".cc")]
    stand_ins = project.files_in(project.ROOT / "trainer/parallel/stand_ins")
    for file in _with_headers(
        [*(project.ROOT / name for name in sources + _BACK_ENDS), *stand_ins]
    ):
        copy = kit / "sources" / file.relative_to(project.ROOT)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, copy)
    for library in ("fmt", "nlohmann"):
        shutil.copytree(prefix / "include" / library, kit / "sources" / library)

    (kit / "archives").mkdir()
    for archive in (lists / "archives.txt").read_text().splitlines():
        copy = Path(shutil.copy(archive, kit / "archives"))
        subprocess.run([os.environ["STRIP"], "--strip-debug", "-D", copy], check=True)

    digest = hashlib.sha256()
    for file in project.files_in(kit):
        digest.update(hashlib.sha256(file.read_bytes()).digest())
    manifest = {
        "digest": digest.hexdigest(),
        "units": [
            [name for name in sources if name.startswith(_SECOND_UNIT) == is_second]
            for is_second in (False, True)
        ],
        "archives": [str(file.relative_to(kit)) for file in project.files_in(kit / "archives")],
        "shared": [
            str(next(package.glob(f"lib/{name}")).relative_to(package))
            for name in _SHARED_LIBRARIES
        ],
    }
    (kit / "manifest.json").write_text(json.dumps(manifest, indent=1))


def _with_headers(files: list[Path]) -> set[Path]:
    """Those, and all of rung's that they include in turn."""
    found: set[Path] = set()
    while files:
        file = files.pop()
        found.add(file)
        for name in re.findall(r'^#include "(.*)"', file.read_text(), re.MULTILINE):
            header = project.ROOT / ("trainer/include" if name.startswith("rung/") else "") / name
            if header not in found:
                files.append(header)
    return found
