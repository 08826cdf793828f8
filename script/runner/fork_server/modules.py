"""Where a module would be imported from, and whether it is the user's own."""

from __future__ import annotations

import os
import random
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec

STANDARD_LIBRARY = os.path.dirname(random.__file__) + os.sep
NOT_USERS = (STANDARD_LIBRARY, os.environ.get("RUNG_OWN_PYTHON", STANDARD_LIBRARY))


class PassiveFinder:
    """A finder that only watches imports, and that find_spec() passes over."""


def find_spec(name: str, path: Sequence[str] | None = None) -> ModuleSpec | None:
    """Unlike importlib.util.find_spec, this imports no parent and ignores sys.modules."""
    for finder in sys.meta_path:
        if not isinstance(finder, PassiveFinder) and hasattr(finder, "find_spec"):
            try:
                spec = finder.find_spec(name, path)
            except KeyError:  # A nested namespace package, which looks for its imported parent.
                spec = ModuleSpec(name, None, is_package=True)
                folders = (os.path.join(each, name.rpartition(".")[2]) for each in path or [])
                spec.submodule_search_locations = list(filter(os.path.isdir, folders))
            if spec is not None:
                return spec
    return None


def places_of(spec: ModuleSpec) -> list[str]:
    if spec.has_location and spec.origin:
        return [spec.origin]
    return list(spec.submodule_search_locations or [])


def is_installed(path: str) -> bool:
    return "/site-packages/" in path or "/dist-packages/" in path


def is_users(spec: ModuleSpec) -> bool:
    """Editable installs count as the user's, since they may change while a sweep runs."""
    return not all(
        is_installed(place) or place.startswith(NOT_USERS) or "/lib-dynload/" in place
        for place in places_of(spec)
    )
