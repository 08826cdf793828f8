"""Lets pip and other front ends (PEP 517) build the whole wheel from a checkout, by `./dev`."""

from __future__ import annotations

import io
import os
import subprocess
import tarfile
from pathlib import Path

import project

# pip isolates a build through the first, and the last may be another checkout's.
_MISLEADING = ("PYTHONPATH", "PYTHONHOME", "RUNG_BUILD")


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: object = None
) -> str:
    environment = {name: value for name, value in os.environ.items() if name not in _MISLEADING}
    command = ["bash", str(project.ROOT / "dev"), "wheel", wheel_directory]
    done = subprocess.run(command, env=environment, stdout=subprocess.PIPE, text=True)
    if done.returncode != 0:
        raise SystemExit(
            "rung's programs could not be built, for the reason above. To install only the Python "
            "package, for programs that you have already: pip install ./python"
        )
    return Path(done.stdout.strip()).name


def build_editable(
    wheel_directory: str, config_settings: object = None, metadata_directory: object = None
) -> str:
    raise SystemExit(
        "The whole of rung cannot be installed as editable. Use `./dev exec CMD`, which has the "
        "checkout's programs and Python package, or: pip install --editable ./python"
    )


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    stem = f"rung-{project.VERSION}"
    names = subprocess.check_output(["git", "ls-files", "-z"], cwd=project.ROOT, text=True)
    metadata = f"Metadata-Version: 2.1\nName: rung\nVersion: {project.VERSION}\n".encode()
    with tarfile.open(Path(sdist_directory, f"{stem}.tar.gz"), "w:gz") as archive:
        for name in filter(None, names.split("\0")):
            archive.add(project.ROOT / name, f"{stem}/{name}")
        member = tarfile.TarInfo(f"{stem}/PKG-INFO")
        member.size = len(metadata)
        archive.addfile(member, io.BytesIO(metadata))
    return f"{stem}.tar.gz"
