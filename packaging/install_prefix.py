"""Installs a build with its own libraries: install_prefix.py BUILD PREFIX CONDA_TOOL.

Run it as `./dev install`. The libraries are a conda environment under PREFIX/lib/rung, of the very
packages that rung was built with. Copying the files that the programs name would not do: MKL loads
more of itself as it runs, and the C++ library's users need LibTorch's headers.
"""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import elf
import installed_tree
import project
from conda_records import Environment, Package

LIBRARIES = "lib/rung/libraries"  # Also named in cmake/rungConfig.cmake.in.


def create_environment(tool: str, prefix: Path, packages: list[Package]) -> None:
    listing = "".join(f"{line}\n" for line in ["@EXPLICIT", *(each.url for each in packages)])
    record = prefix / ".packages"
    if record.exists() and record.read_text() == listing:
        return
    if prefix.exists():
        shutil.rmtree(prefix)
    with tempfile.NamedTemporaryFile("w", suffix=".txt") as file:
        file.write(listing)
        file.flush()
        command = [tool, "create", "--yes", "--quiet", "--prefix", str(prefix), "--file", file.name]
        subprocess.run(command, check=True, stdout=sys.stderr)
    record.write_text(listing)


def move_into(staged: Path, prefix: Path) -> None:
    for source in project.files_in(staged):
        target = prefix / source.relative_to(staged)
        target.parent.mkdir(parents=True, exist_ok=True)
        target.unlink(missing_ok=True)  # A running program can be replaced, but not written over.
        shutil.copy(source, target, follow_symlinks=False)


def main() -> None:
    build, prefix = (Path(word).absolute() for word in sys.argv[1:3])
    environment = Environment(Path(os.environ["CONDA_PREFIX"]))
    try:
        (prefix / LIBRARIES).parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise SystemExit(f"dev: cannot install under {prefix}: {error.strerror}") from None
    with tempfile.TemporaryDirectory() as temporary:
        staged = Path(temporary)
        binaries = installed_tree.install(build, staged, environment)
        needed = installed_tree.packages_needed(binaries, environment)
        create_environment(sys.argv[3], prefix / LIBRARIES, environment.with_dependencies(needed))
        for file in binaries:
            elf.look_only_in(file, f"../{LIBRARIES}/lib")
            elf.forget_folder(file, environment.prefix)
        move_into(staged, prefix)
    print(prefix / "bin/rung")


if __name__ == "__main__":
    main()
