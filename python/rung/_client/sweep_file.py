"""Settings from Python, as the `rung` program takes them."""

from __future__ import annotations

import contextlib
import json
import os
import re
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from .._base.errors import RungError

_PLACE = re.compile(r"(/[^:]*/rung-sweep-\w+\.yaml)(?::(\d+))?")
_KEY = re.compile(r'( *)("(?:[^"\\]|\\.)*"): ')


def to_yaml(value: Any) -> str:
    try:  # YAML reads JSON.
        return json.dumps(value, default=_plain, ensure_ascii=False, allow_nan=False, indent=2)
    except (TypeError, ValueError) as error:
        raise RungError(f"the sweep cannot be written as a file: {error}") from None


@contextlib.contextmanager
def temporary_file(settings: Mapping[str, Any]) -> Iterator[str]:
    with tempfile.NamedTemporaryFile(prefix="rung-sweep-", suffix=".yaml") as file:
        file.write(f"{to_yaml(settings)}\n".encode())
        file.flush()
        yield file.name


def with_place_by_name(message: str) -> str:
    """A message about a line of such a file, which the user never saw, names the key instead."""

    def keys_above(place: re.Match[str]) -> str:
        keys: dict[int, str] = {}  # By indentation.
        with contextlib.suppress(OSError):
            for line in Path(place[1]).read_text("utf-8").split("\n")[: int(place[2] or 0)]:
                if key := _KEY.match(line):
                    keys = {depth: name for depth, name in keys.items() if depth < len(key[1])}
                    keys[len(key[1])] = json.loads(key[2])
        return ".".join(name for name in keys.values() if name != "mapping_of") or "the settings"

    return _PLACE.sub(keys_above, message)


def assignments(settings: Mapping[str, Any] | None) -> list[str]:
    """For --set."""
    return [f"{name}={to_yaml(value)}" for name, value in (settings or {}).items()]


def _plain(thing: Any) -> Any:
    if isinstance(thing, os.PathLike):
        return os.fspath(thing)
    if isinstance(thing, Mapping):
        return dict(thing)
    if isinstance(thing, range):
        return list(thing)
    if hasattr(thing, "tolist"):
        return thing.tolist()
    raise RungError(
        f"a sweep can hold numbers, strings, lists and dicts, but not {thing!r}. Put a name in its "
        "place, and look that up in the training script. Only the space of rung.run(function) "
        "may hold other objects."
    )
