"""Writes a function, with all that it closes over, for the sweep folder."""

from __future__ import annotations

import contextlib
import inspect
import json
import os
import shutil
import sys
import tempfile
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from .._base.errors import RungError
from . import layout, modules
from .arrays import ArrayWriter
from .loading import StoredFunction
from .objects import Objects
from .pickler import Pickler


def name_of(function: Any) -> str:
    while not hasattr(function, "__name__") and hasattr(function, "func"):
        function = function.func  # Of a functools.partial.
    return str(getattr(function, "__name__", type(function).__name__)).strip("<>")


def refuse_unfit(function: Any) -> None:
    name = name_of(function)
    if inspect.iscoroutinefunction(function) or inspect.isgeneratorfunction(function):
        raise RungError(f"{name} must be a plain function, which returns its score or reports it")
    try:
        inspect.signature(function).bind("trial")
    except TypeError as error:
        raise RungError(
            f"{name} must take one argument, the trial ({error}). Give it others with "
            "functools.partial."
        ) from None
    except ValueError:
        pass  # It is written in C, and tells no signature.


@contextlib.contextmanager
def staged(
    function: Any, objects: Objects, beside: Path, details: Mapping[str, Any]
) -> Iterator[Path]:
    """A temporary folder of the files, on the disk of `beside`, so that they need no copying."""
    try:
        beside.parent.mkdir(parents=True, exist_ok=True)
        scratch = Path(tempfile.mkdtemp(prefix=".rung-", dir=beside.parent))
    except OSError as error:
        raise RungError(f"cannot write in {beside.parent}: {error.strerror}") from None
    try:
        try:
            _write(scratch / layout.FOLDER, function, objects, details)
        except OSError as error:
            raise RungError(f"cannot store the function in {beside.parent}: {error}") from None
        yield scratch / layout.FOLDER
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def replace(sweep: Path, function: Any, objects: Objects) -> None:
    """Gives a sweep that is not running another function. Empty `objects` keeps the stored ones."""
    refuse_unfit(function)
    stored = StoredFunction(sweep)
    objects = objects if objects.by_name() else stored.objects()
    with staged(function, objects, sweep / layout.FOLDER, stored.manifest["details"]) as new:
        # The manifest goes last. Until then, its checksum shows that the files do not match.
        for name in (layout.PICKLE, layout.ARRAYS, layout.MANIFEST):
            _sync(new / name)
            os.replace(new / name, sweep / layout.FOLDER / name)
        _sync(sweep / layout.FOLDER)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _write(folder: Path, function: Any, objects: Objects, details: Mapping[str, Any]) -> None:
    folder.mkdir()
    with open(folder / layout.PICKLE, "wb") as file, open(folder / layout.ARRAYS, "wb") as large:
        arrays = ArrayWriter(large)
        with Pickler(file, arrays.offer) as pickler:
            _dump(pickler, objects, objects.by_name(), "space")
            _dump(pickler, function, function, name_of(function))
            pickler.dump(dict(pickler.main_names))
    manifest: layout.Manifest = {
        "name": name_of(function),
        "python": layout.PYTHON,
        "path": modules.own_search_path(),
        "argv": sys.argv,
        "has_objects": bool(objects.by_name()),
        "checksum": zlib.crc32((folder / layout.PICKLE).read_bytes()),
        "arrays": arrays.places,
        "sources": pickler.sources,
        "modules": {
            modules.portable(file): zlib.crc32(Path(file).read_bytes())
            for file in sorted(pickler.imported_files)
        },
        "details": dict(details),
    }
    (folder / layout.MANIFEST).write_text(json.dumps(manifest, indent=1))


def _dump(pickler: Pickler, thing: Any, as_user_sees_it: Any, name: str) -> None:
    try:
        pickler.dump(thing)
    except OSError:
        raise
    except Exception as error:
        from .unpicklable import unpicklable_error

        raise unpicklable_error(as_user_sees_it, name, error) from None
