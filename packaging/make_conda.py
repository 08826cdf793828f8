"""Packs a build into a conda package in a local channel: make_conda.py BUILD CHANNEL.

Run it as `./dev conda`. The package has the wheel's layout, with rung-trainer and the C++ library
added, and depends on conda-forge's libraries instead of carrying them.
"""

from __future__ import annotations

import hashlib
import json
import os
import sys
import tarfile
import tempfile
import time
from pathlib import Path
from typing import Any

import elf
import installed_tree
import project
from conda_records import Environment, Package
from licenses import write_licenses

SUBDIR = "linux-64"


def requirement(package: Package) -> str:
    """The versions of a library that can stand in for the one that rung was linked with."""
    name, version = package.name, package.version
    if name == "libtorch":
        variant = package.build.rsplit("_", 2)[0]  # As cpu_mkl, without the build's hash.
        return f"{name} {version} {variant}_*"
    if name == "libprotobuf":
        return f"{name} {version}.*"
    if name in ("libgcc", "libstdcxx"):
        return f"{name} >={version}"
    major, minor = version.split(".")[:2]
    if name in ("libsqlite", "libzlib", "openssl"):
        return f"{name} >={major}.{minor},<{int(major) + 1}.0a0"
    return f"{name} {major}.{minor}.*"


def add_contents(contents: Path, build: Path, environment: Environment) -> set[Package]:
    """Returns the packages that they need."""
    binaries = installed_tree.install(build, contents, environment)
    needed = installed_tree.packages_needed(binaries, environment)
    programs = project.copy_python_package(contents / "site-packages")
    for file in binaries:
        is_program = file.parent.name == "bin"
        # A program ends up in lib/python3.N/site-packages/rung/bin.
        elf.look_only_in(file, "../../../.." if is_program else ".")
        elf.forget_folder(file, environment.prefix)
        if is_program:
            file.rename(programs / file.name)
    return needed


def describe(needed: set[Package], environment: Environment) -> dict[str, Any]:
    glibc = environment.packages["sysroot_linux-64"].version
    variant = environment.packages["libtorch"].build.split("_")[0]
    depends = [f"__glibc >={glibc}", f"python {project.REQUIRES_PYTHON}", *map(requirement, needed)]
    depends += [dependency.replace(">=", " >=") for dependency in project.DEPENDENCIES]
    return {
        "name": "rung",
        "version": project.VERSION,
        "build": f"{variant}_0",
        "build_number": 0,
        "subdir": SUBDIR,
        "noarch": "python",  # The installer then places site-packages, whichever the Python.
        "license": project.LICENSE,
        "depends": sorted(depends),
        "timestamp": int(time.time() * 1000),
    }


def _write_json(path: Path, value: object) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value, indent=1))


def add_metadata(contents: Path, index: dict[str, Any]) -> None:
    paths = [
        {
            "_path": str(path.relative_to(contents)),
            "path_type": "softlink" if path.is_symlink() else "hardlink",
            "sha256": hashlib.sha256(path.read_bytes()).hexdigest(),
            "size_in_bytes": path.stat().st_size,
        }
        for path in project.files_in(contents)
    ]
    link = {"type": "python", "entry_points": [project.COMMAND]}
    _write_json(contents / "info/index.json", index)
    _write_json(contents / "info/paths.json", {"paths": paths, "paths_version": 1})
    _write_json(contents / "info/link.json", {"noarch": link, "package_metadata_version": 1})
    _write_json(contents / "info/about.json", {"summary": project.SUMMARY})
    (contents / "info/files").write_text("".join(f"{entry['_path']}\n" for entry in paths))


def index_channel(channel: Path) -> None:
    """Lists every package there, so that a CPU and a CUDA build can share a channel."""
    for subdir in (SUBDIR, "noarch"):
        packages = {}
        for path in sorted((channel / subdir).glob("*.tar.bz2")):
            with tarfile.open(path) as archive:
                member = next(each for each in archive if each.name == "info/index.json")
                file = archive.extractfile(member)
                assert file is not None
                index = json.load(file)
            digest = hashlib.sha256(path.read_bytes()).hexdigest()
            packages[path.name] = {**index, "sha256": digest, "size": path.stat().st_size}
        listing = {"info": {"subdir": subdir}, "packages": packages, "repodata_version": 1}
        _write_json(channel / subdir / "repodata.json", listing)


def main() -> None:
    build, channel = map(Path, sys.argv[1:])
    environment = Environment(Path(os.environ["CONDA_PREFIX"]))
    (channel / SUBDIR).mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as temporary:
        contents = Path(temporary)
        index = describe(add_contents(contents, build, environment), environment)
        write_licenses(contents / "share/rung/licenses", environment, [])
        add_metadata(contents, index)
        package = channel / SUBDIR / f"rung-{project.VERSION}-{index['build']}.tar.bz2"
        with tarfile.open(package, "w:bz2") as archive:
            # The description goes first, where it can be read without unpacking the rest.
            for path in sorted(project.files_in(contents), key=lambda p: p.parent.name != "info"):
                archive.add(path, path.relative_to(contents))
    index_channel(channel)
    print(package)


if __name__ == "__main__":
    main()
