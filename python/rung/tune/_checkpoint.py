"""A folder of files that a trial has saved."""

from __future__ import annotations

import contextlib
import json
import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NoReturn

from ._missing import STORAGE, refuse_arguments
from .error import unsupported

_METADATA = ".metadata.json"


def local_path(path: str | os.PathLike[str]) -> Path:
    text = os.fspath(path).removeprefix("file://")
    if "://" in text:
        raise unsupported(f"the remote storage {text}", STORAGE)
    return Path(text).expanduser().absolute()


class Checkpoint:
    def __init__(self, path: str | os.PathLike[str], filesystem: object = None) -> None:
        refuse_arguments("Checkpoint", {"storage_filesystem": filesystem})
        self.path = str(local_path(path))

    def __repr__(self) -> str:
        return f"Checkpoint({self.path!r})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Checkpoint) and other.path == self.path

    def __hash__(self) -> int:
        return hash(self.path)

    def __fspath__(self) -> str:
        return self.path  # Older programs take a checkpoint for its path.

    @property
    def value(self) -> str:
        """The older name of `path`."""
        return self.path

    @classmethod
    def from_directory(cls, path: str | os.PathLike[str]) -> Checkpoint:
        return cls(path)

    @classmethod
    def from_dict(cls, data: object) -> NoReturn:
        raise unsupported(
            "Checkpoint.from_dict", "Save into a folder, and use Checkpoint.from_directory."
        )

    @contextlib.contextmanager
    def as_directory(self) -> Iterator[str]:
        """The folder itself, to read from."""
        yield self.path

    def to_directory(self, path: str | os.PathLike[str] | None = None) -> str:
        """Copies the files into that folder, or into a temporary one."""
        target = tempfile.mkdtemp(prefix="checkpoint-") if path is None else os.fspath(path)
        shutil.copytree(self.path, target, dirs_exist_ok=True)
        return target

    def get_metadata(self) -> dict[str, Any]:
        file = Path(self.path, _METADATA)
        return dict(json.loads(file.read_text())) if file.exists() else {}

    def set_metadata(self, metadata: Mapping[str, Any]) -> None:
        text, file = json.dumps(dict(metadata)), Path(self.path, _METADATA)
        file.unlink(missing_ok=True)  # It may be a link to a file whose checksum rung has taken.
        file.write_text(text)

    def update_metadata(self, metadata: Mapping[str, Any]) -> None:
        self.set_metadata({**self.get_metadata(), **metadata})
