"""CMake's installation of a build, freed from the environment that it was built in."""

from __future__ import annotations

import re
import subprocess
from pathlib import Path

import elf
from conda_records import Environment, Package


def install(build: Path, prefix: Path, environment: Environment) -> list[Path]:
    """Returns the programs and shared libraries, for the caller to point at their libraries."""
    command = ["cmake", "--install", str(build), "--prefix", str(prefix), "--strip"]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    settings = prefix / "lib/cmake/rung/rungConfig.cmake"
    hint = rf' "{re.escape(str(environment.prefix))}[^"]*"'
    settings.write_text(re.sub(hint, "", settings.read_text()))
    return [*prefix.glob("bin/rung*"), *prefix.glob("lib/librung_trainer.so.*")]


def packages_needed(binaries: list[Path], environment: Environment) -> set[Package]:
    """Those whose libraries the binaries name, or whose headers rung's include."""
    folder = environment.prefix / "lib"
    owners = {environment.owner(path) for file in binaries for path in elf.needed(file, folder)}
    return owners | {environment.packages["nlohmann_json"]}
