"""Tune a function or a training script, and read the results. See docs/guides/functions.md."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

from ._errors import RungError
from ._main import main
from ._trial import Trial

if TYPE_CHECKING:
    from ._distributions import betavariate as betavariate
    from ._distributions import choice as choice
    from ._distributions import lognormal as lognormal
    from ._distributions import loguniform as loguniform
    from ._distributions import normal as normal
    from ._distributions import randint as randint
    from ._distributions import uniform as uniform
    from ._ensemble import Ensemble as Ensemble
    from ._result import Result as Result
    from ._run import run as run
    from ._sampler import ValidationSampler as ValidationSampler
    from ._sweep import Sweep as Sweep

__version__ = "0.1.0"
__all__ = ["Result", "RungError", "Sweep", "Trial", "main", "run"]

# Every rank imports this package, so what a trial may not need is loaded on first use.
_LAZY = {
    "Ensemble": "_ensemble",
    "Result": "_result",
    "Sweep": "_sweep",
    "ValidationSampler": "_sampler",
    "run": "_run",
    **dict.fromkeys(
        ["betavariate", "choice", "lognormal", "loguniform", "normal", "randint", "uniform"],
        "_distributions",
    ),
}

if not TYPE_CHECKING:  # Type checkers would take every misspelt name for valid.

    def __getattr__(name: str) -> Any:
        if name == "tune":
            return importlib.import_module("rung.tune")
        if name in ("air", "train"):  # `from rung import` would swallow an AttributeError's words.
            raise ImportError(
                f"rung has no counterpart of ray.{name}. Take report, get_checkpoint, Checkpoint "
                "and RunConfig from rung.tune; for several ranks, see docs/guides/functions.md."
            )
        if name in ("init", "shutdown"):
            raise AttributeError(f"rung needs no {name}(), having no cluster; delete the call")
        if name not in _LAZY:
            raise AttributeError(f"module 'rung' has no attribute '{name}'")
        return getattr(importlib.import_module(f"rung.{_LAZY[name]}"), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *_LAZY, "tune"})
