"""Runs the user's Python files as they were when the run began, under their own paths."""

from __future__ import annotations

import os
import sys
from _frozen_importlib_external import SourceFileLoader, spec_from_file_location

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.machinery import ModuleSpec
    from types import CodeType

_ROOT = os.environ.get("RUNG_FROZEN_CODE", "")
_OWN_FOLDER = os.path.dirname(os.path.dirname(__file__))


def _read(path: str) -> bytes | None:
    try:
        with open(path, "rb") as file:
            return file.read()
    except OSError:
        return None


def _copy_of(path: str) -> str:
    return _ROOT + os.path.realpath(path)


def source_before_edit(path: str) -> bytes | None:
    """None unless the file has been changed or deleted since the run began."""
    if not _ROOT or "/site-packages/" in path or path.startswith(os.path.dirname(os.__file__)):
        return None
    source = _read(_copy_of(path))
    return None if source is None or source == _read(path) else source


class _DeletedModules:
    """The last finder, for modules that were deleted meanwhile, as by a change of branch."""

    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None = None, *_: object) -> ModuleSpec | None:
        for folder in sys.path if path is None else path:
            stem = os.path.join(os.path.abspath(folder), name.rpartition(".")[2])
            for file in (f"{stem}/__init__.py", f"{stem}.py"):
                if os.path.isfile(_ROOT + file):
                    return spec_from_file_location(name, file)
        return None


def install() -> None:
    if not _ROOT:
        return
    get_code = SourceFileLoader.get_code

    def get_frozen_code(loader: SourceFileLoader, name: str) -> CodeType | None:
        source = source_before_edit(loader.path)
        if source is None:
            return get_code(loader, name)
        return compile(source, loader.path, "exec", dont_inherit=True)

    SourceFileLoader.get_code = get_frozen_code  # type: ignore[method-assign, assignment]
    sys.meta_path.append(_DeletedModules)
    if source_before_edit(sys.argv[0]) is not None:
        # The interpreter reads the main file itself, so it must start again without one.
        words = (_read("/proc/self/cmdline") or b"").split(b"\0")[: -len(sys.argv) - 1]
        program = f"import sys; sys.path[:0] = [{_OWN_FOLDER!r}]; import {__name__} as f; f.main()"
        os.execv(sys.executable, [*map(os.fsdecode, words), "-c", program, *sys.argv])


def main() -> None:
    """Does what `python FILE` would have done before the edit."""
    del sys.argv[0], sys.path[0]
    file = os.path.abspath(sys.argv[0])
    if sys.path[0] == "":
        sys.path[0] = os.path.dirname(os.path.realpath(file))
    names = vars(sys.modules["__main__"])
    del names["sys"], names["f"]
    names.update(__file__=file, __cached__=None, __loader__=SourceFileLoader("__main__", file))
    exec(compile(_read(_copy_of(file)) or b"", file, "exec", dont_inherit=True), names)
