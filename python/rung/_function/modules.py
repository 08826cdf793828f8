"""Which modules are the user's own, and whether another process could import them."""

from __future__ import annotations

import functools
import os
import site
import sys
import sysconfig
from types import ModuleType


@functools.cache
def _installed_folders() -> tuple[str, ...]:
    folders = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    folders.append(os.path.dirname(os.path.dirname(__file__)))  # This package, wherever it is.
    return tuple(os.path.join(os.path.realpath(folder), "") for folder in folders)


def _is_installed(path: str) -> bool:
    return os.path.join(os.path.realpath(path), "").startswith(_installed_folders())


def portable(path: str) -> str:
    """Relative to the working folder if it is inside, so that a project can move."""
    relative = os.path.relpath(path or os.curdir)
    return os.path.abspath(path) if relative.split(os.sep)[0] == os.pardir else relative


def own_search_path() -> list[str]:
    entries = (entry for entry in sys.path if isinstance(entry, str))
    own = (entry for entry in entries if os.path.exists(entry or ".") and not _is_installed(entry))
    return list(dict.fromkeys(map(portable, own)))


def own_file(module: ModuleType) -> str | None:
    """The source of a module that is neither Python's nor an installed package's."""
    file = vars(module).get("__file__")
    is_source = isinstance(file, str) and file.endswith(".py")
    return file if is_source and not _is_installed(str(file)) else None


def can_be_imported(module: ModuleType) -> bool:
    """False if an import of its name would not find it, or would start the sweep again."""
    if getattr(module.__spec__, "_initializing", False):
        return False
    path, origin = None, None
    parts = module.__name__.split(".")
    for name in (".".join(parts[: end + 1]) for end in range(len(parts))):
        specs = (finder.find_spec(name, path) for finder in sys.meta_path)
        spec = next(filter(None, specs), None)
        if spec is None:
            return False
        path, origin = list(spec.submodule_search_locations or ()), spec.origin
    return origin is not None and os.path.realpath(origin) == os.path.realpath(str(module.__file__))
