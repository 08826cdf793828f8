"""Tune your own training script with rung, and read the results. See docs/python.md."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

from ._errors import RungError
from ._main import main
from ._trial import Trial

if TYPE_CHECKING:
    from ._ensemble import Ensemble as Ensemble
    from ._run import run as run
    from ._sampler import ValidationSampler as ValidationSampler
    from ._sweep import Result as Result
    from ._sweep import Sweep as Sweep

__version__ = "0.1.0"
__all__ = ["Result", "RungError", "Sweep", "Trial", "main", "run"]

# Every rank imports this package, so what a trial may not need is loaded on first use.
_LAZY = {
    "Ensemble": "_ensemble",
    "Result": "_sweep",
    "Sweep": "_sweep",
    "ValidationSampler": "_sampler",
    "run": "_run",
}

if not TYPE_CHECKING:  # Type checkers would take every misspelt name for valid.

    def __getattr__(name: str) -> Any:
        if name not in _LAZY:
            raise AttributeError(f"module 'rung' has no attribute '{name}'")
        return getattr(importlib.import_module(f"rung.{_LAZY[name]}"), name)
