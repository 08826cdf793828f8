"""Acts on a library as soon as the user imports it, without importing it ourselves.

script/site/ links to this file, so it must need nothing else of the package, and load quickly.
"""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

    Action = Callable[[Any], object]


class _ImportWatcher:
    """Asks the other finders for a module, and runs the actions once it has been executed."""

    def __init__(self) -> None:
        self.waiting: dict[str, dict[str, Action]] = {}

    def find_spec(self, name: str, *where: Any) -> ModuleSpec | None:
        if name not in self.waiting:
            return None
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]
        specs = (finder.find_spec(name, *where) for finder in later)
        spec = next(filter(None, specs), None)
        if spec is None or spec.loader is None:
            return spec
        execute = spec.loader.exec_module

        def execute_then_act(module: ModuleType) -> None:
            execute(module)
            for action in self.waiting.pop(module.__name__, {}).values():
                action(module)

        spec.loader.exec_module = execute_then_act  # type: ignore[method-assign]
        return spec


_watcher = _ImportWatcher()


def when_imported(name: str, purpose: str, action: Action) -> None:
    """Calls action(module) now, or else on import, in place of any earlier one of that purpose."""
    module = sys.modules.get(name)
    if module is not None:
        action(module)
        return
    if _watcher not in sys.meta_path:
        sys.meta_path.insert(0, _watcher)
    _watcher.waiting.setdefault(name, {})[purpose] = action
