"""Under `rung check --pause` on a GPU: has PyTorch repeat itself, whenever a script imports it."""

from __future__ import annotations

import contextlib
import importlib
import os
import sys
from importlib.machinery import ModuleSpec, PathFinder
from typing import Any


class _Finder:
    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name) if name == "torch" else None
        if spec is not None:
            loader: Any = spec.loader
            execute = loader.exec_module

            def execute_and_switch(torch: Any) -> None:
                execute(torch)
                torch.use_deterministic_algorithms(True, warn_only=True)
                # Scripts often ask for the quickest kernels, which are not the same in every run.
                type(torch.backends.cudnn).benchmark = property(lambda _: False, lambda *_: None)

            loader.exec_module = execute_and_switch
        return spec


sys.meta_path.insert(0, _Finder())

# This file has stood in the way of any other of its name.
sys.path.remove(os.path.dirname(__file__))
_this = sys.modules.pop(__name__)
with contextlib.suppress(ModuleNotFoundError):
    importlib.import_module(__name__)
sys.modules.setdefault(__name__, _this)
