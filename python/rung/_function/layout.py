"""The files of a sweep's function/ folder."""

from __future__ import annotations

import sys
from typing import Any, TypedDict

FOLDER = "function"
MANIFEST = "function.json"
PICKLE = "function.pkl"
"""Three pickles that share their objects: the space's, the function, and what __main__ names."""
ARRAYS = "arrays.bin"
"""The contents of large arrays, which the pickle leaves out."""

COMMAND = [sys.executable, "-m", "rung._function"]
"""Python is named by its whole path, so that `rung resume` finds it from any shell."""

PYTHON = f"{sys.implementation.name} {sys.version_info.major}.{sys.version_info.minor}"


class Manifest(TypedDict):
    name: str
    python: str
    """Pickled code is bytecode, which every minor version of Python changes."""
    path: list[str]
    """The user's part of sys.path; relative to the working folder where it lies inside."""
    argv: list[str]
    has_objects: bool
    """Whether the space has any, so that most sweeps can say so with no pickle."""
    checksum: int
    """Of the pickle."""
    arrays: list[tuple[int, int]]
    """The offset and size of each."""
    sources: dict[str, list[str]]
    """The lines of the scripts and cells that the pickled code came from."""
    modules: dict[str, int]
    """Checksums of the user's own files that the pickle only refers to."""
    details: dict[str, Any]
    """Whatever the caller wants to read later without loading a pickle."""
