"""Reads a sweep's function. Only load() and objects() run what is stored."""

from __future__ import annotations

import io
import json
import linecache
import os
import sys
import zlib
from pathlib import Path
from typing import TYPE_CHECKING, Any, Callable, NamedTuple

from .._base.errors import RungError
from .._base.migrations import Unpickler
from . import layout
from .arrays import mapped

if TYPE_CHECKING:
    from .objects import Objects

ANEW = "give it the function anew with rung.Sweep(DIR).resume(function=...)"


class Loaded(NamedTuple):
    objects: Objects
    function: Callable[[Any], object]
    main_names: dict[str, Any]


class StoredFunction:
    def __init__(self, sweep: Path) -> None:
        self._folder = sweep / layout.FOLDER
        try:
            self.manifest: layout.Manifest = json.loads(self._read(layout.MANIFEST))
        except ValueError:
            raise self._damaged(layout.MANIFEST) from None
        self._pickle: bytes | None = None

    def adopt_surroundings(self) -> None:
        """Gives this process the function's sys.path, sys.argv and lines of source."""
        sys.path[:0] = map(os.path.abspath, self.manifest["path"])
        sys.argv[:] = self.manifest["argv"]
        for name, lines in self.manifest["sources"].items():
            linecache.cache[name] = (0, None, lines, name)  # Without a time, it never expires.

    def changed_modules(self) -> list[str]:
        return [
            name
            for name, checksum in self.manifest["modules"].items()
            if os.path.isfile(name) and zlib.crc32(Path(name).read_bytes()) != checksum
        ]

    def objects(self) -> Objects:
        """Those of the space, without the function."""
        if not self.manifest["has_objects"]:
            from .objects import Objects

            return Objects()
        objects: Objects = self._unpickle(1)[0]
        return objects

    def load(self) -> Loaded:
        """A new copy at each call, in which nothing that an earlier one changed shows."""
        return Loaded(*self._unpickle(3))

    def _unpickle(self, count: int) -> list[Any]:
        if self.manifest["python"] != layout.PYTHON:
            raise RungError(
                f"the sweep's function was stored by {self.manifest['python']}, and "
                f"{sys.executable} is {layout.PYTHON}. Use that version, or {ANEW}."
            )
        if self._pickle is None:
            self._pickle = self._read(layout.PICKLE)
            if zlib.crc32(self._pickle) != self.manifest["checksum"]:
                raise self._damaged(layout.PICKLE)
        try:
            arrays = mapped(self._folder / layout.ARRAYS, self.manifest["arrays"])
        except (FileNotFoundError, ValueError):
            raise self._damaged(layout.ARRAYS) from None
        unpickler = Unpickler(io.BytesIO(self._pickle), buffers=arrays)
        try:
            return [unpickler.load() for _ in range(count)]
        except Exception as error:
            raise RungError(
                f"{sys.executable} cannot load the sweep's function, {self.manifest['name']}: "
                f"{type(error).__name__}: {' '.join(str(error).split())}. Restore what it needs, "
                f"or {ANEW}."
            ) from error

    def _read(self, name: str) -> bytes:
        try:
            return (self._folder / name).read_bytes()
        except FileNotFoundError:
            raise self._damaged(name) from None

    def _damaged(self, name: str) -> RungError:
        return RungError(f"{self._folder / name} is missing or damaged. Restore it, or {ANEW}.")
