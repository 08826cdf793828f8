"""Loads the package from the command line, without leaving it in sys.modules, and serves."""

from __future__ import annotations

import sys

# `-c` puts the working folder first, where a file such as random.py would stand in for a module
# that is needed here. With -P or -I it does not, and neither does a script get its own folder.
SEARCHES_SCRIPTS_FOLDER = sys.path[:1] == [""]
if SEARCHES_SCRIPTS_FOLDER:
    del sys.path[0]
STARTUP_MODULES = set(sys.modules)

# ruff: noqa: E402
import json
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any


class Sources:
    """Finds and loads the package's modules for as long as its `with` block lasts."""

    def __init__(self, files: dict[str, str]) -> None:
        self._texts = {f"fork_server.{name[:-3]}": text for name, text in files.items()}
        self._texts["fork_server"] = files["__init__.py"]

    def __enter__(self) -> None:
        sys.meta_path.insert(0, self)

    def __exit__(self, *_: object) -> None:
        sys.meta_path.remove(self)
        for name in self._texts:
            sys.modules.pop(name, None)

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        loader: Any = self
        return ModuleSpec(name, loader, is_package="." not in name) if name in self._texts else None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        exec(compile(self._texts[module.__name__], f"<{module.__name__}>", "exec"), vars(module))


with Sources(json.loads(sys.argv[1])):
    from fork_server.renewal import hide_our_frames_from_the_traceback
    from fork_server.server import ready_server

# Not in a function, so that the script has only this one frame beneath it.
server = ready_server(STARTUP_MODULES, SEARCHES_SCRIPTS_FOLDER)
try:
    server.serve()()
except SystemExit as leaving:
    code = 0 if leaving.code is None else leaving.code
    server.end_trial(code & 0xFF if isinstance(code, int) else 1)
    raise
except BaseException as error:
    # An interrupt ends in a signal, and the script's own hook may choose a status.
    is_plain = isinstance(error, Exception) and sys.excepthook is sys.__excepthook__
    server.end_trial(1 if is_plain else None)
    hide_our_frames_from_the_traceback(globals())
    raise
server.end_trial(0)
