"""Packs a build into a manylinux wheel: make_wheel.py BUILD OUT. Run it as `./dev wheel`.

The wheel holds the Python package, and inside it the programs that need no LibTorch with every
library but glibc, and the kit from which the trainer is built on first use.
"""

from __future__ import annotations

import base64
import hashlib
import os
import platform
import shutil
import subprocess
import sys
import tempfile
import zipfile
import zlib
from pathlib import Path

import elf
import project
from conda_records import Environment
from kit import add_kit
from licenses import write_licenses
from symbol_versions import rename_versions

PROGRAMS = ["rung", "rung-grpc", "rung-guard", "rung-script"]

# auditwheel takes a version such as GLIBCXX_3.4.31 for a demand on the host, even if the library
# that meets it is in the wheel.
OWN_VERSIONS = {
    b"GLIBCXX_": b"RUNGCXX_",
    b"CXXABI_": b"RNGABI_",
    b"GCC_": b"RNG_",
    b"ZLIB_": b"RNGZ_",
}


def tag(environment: Environment) -> str:
    glibc = environment.packages["sysroot_linux-64"].version.replace(".", "_")
    return f"py3-none-manylinux_{glibc}_{platform.machine()}"


def add_programs(folder: Path, build: Path, environment: Environment) -> list[Path]:
    """Returns the libraries that it copied from the environment."""
    programs = [Path(shutil.copy(build / "bin" / name, folder)) for name in PROGRAMS]
    libraries = elf.all_needed(programs, environment.prefix / "lib")
    # Under its usual name, a library such as libstdc++ would be taken for the host's older one.
    new_names = {path.name: path.name.replace(".so", "-rung.so", 1) for path in libraries}
    library_folder = folder.parent / "lib"
    library_folder.mkdir()
    copies = [Path(shutil.copy(path, library_folder / new_names[path.name])) for path in libraries]
    for file in programs + copies:
        elf.strip(file)
        rename_versions(file, OWN_VERSIONS)
        elf.rename_libraries(file, new_names)
        elf.look_only_in(file, "../lib")
        elf.forget_folder(file, environment.prefix)
    return libraries


def add_metadata(folder: Path, wheel_tag: str) -> None:
    licenses = folder / "licenses"
    fields = [
        "Metadata-Version: 2.4",
        "Name: rung",
        f"Version: {project.VERSION}",
        f"Summary: {project.SUMMARY}",
        f"Requires-Python: {project.REQUIRES_PYTHON}",
        *(f"Requires-Dist: {dependency}" for dependency in project.DEPENDENCIES),
        f"License: {project.LICENSE}",
        *(f"License-File: {path.relative_to(licenses)}" for path in project.files_in(licenses)),
        "Classifier: Operating System :: POSIX :: Linux",
        "Classifier: Typing :: Typed",
        "Description-Content-Type: text/markdown",
    ]
    readme = (project.ROOT / "README.md").read_bytes()
    (folder / "METADATA").write_bytes("\n".join(fields).encode() + b"\n\n" + readme)
    (folder / "WHEEL").write_text(
        f"Wheel-Version: 1.0\nGenerator: rung\nRoot-Is-Purelib: false\nTag: {wheel_tag}\n"
    )
    (folder / "entry_points.txt").write_text(f"[console_scripts]\n{project.COMMAND}\n")


def add_deflated(archive: zipfile.ZipFile, path: Path, name: Path) -> None:
    """As archive.write, but with libdeflate, whose streams are 3% shorter than zlib's best."""
    program = Path(os.environ["CONDA_PREFIX"], "bin", "libdeflate-gzip")
    content = path.read_bytes()
    gzipped = subprocess.run([program, "-10"], input=content, stdout=subprocess.PIPE, check=True)
    stream = gzipped.stdout[10:-8]  # Without gzip's header and trailer.
    entry = zipfile.ZipInfo.from_file(path, name, strict_timestamps=False)
    entry.compress_type = zipfile.ZIP_DEFLATED
    entry.compress_size = len(stream)
    entry.CRC = zlib.crc32(content)
    entry.header_offset = archive.start_dir
    assert archive.fp is not None
    archive.start_dir += archive.fp.write(entry.FileHeader() + stream)
    archive.filelist.append(entry)


def pack(contents: Path, metadata: Path, wheel: Path) -> None:
    record = metadata / "RECORD"
    lines = []
    for path in project.files_in(contents):
        digest = base64.urlsafe_b64encode(hashlib.sha256(path.read_bytes()).digest()).rstrip(b"=")
        lines.append(f"{path.relative_to(contents)},sha256={digest.decode()},{path.stat().st_size}")
    record.write_text("\n".join([*lines, f"{record.relative_to(contents)},,", ""]))
    with zipfile.ZipFile(wheel, "w") as archive:
        for path in sorted(project.files_in(contents), key=lambda path: metadata in path.parents):
            add_deflated(archive, path, path.relative_to(contents))


def main() -> None:
    build, out = map(Path, sys.argv[1:])
    environment = Environment(Path(os.environ["CONDA_PREFIX"]))
    out.mkdir(parents=True, exist_ok=True)
    wheel = out / f"rung-{project.VERSION}-{tag(environment)}.whl"
    with tempfile.TemporaryDirectory() as temporary:
        contents = Path(temporary)
        libraries = add_programs(project.copy_python_package(contents), build, environment)
        add_kit(contents / "rung", build, environment.prefix)
        metadata = contents / f"rung-{project.VERSION}.dist-info"
        write_licenses(metadata / "licenses", environment, map(environment.owner, libraries))
        add_metadata(metadata, tag(environment))
        pack(contents, metadata, wheel)
    print(wheel)


if __name__ == "__main__":
    main()
