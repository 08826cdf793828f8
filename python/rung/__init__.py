"""Tune a function or a training script, and read the results. See docs/guides/functions.md."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

from ._base.errors import RungError
from ._runtime.main import main
from ._runtime.trial import Trial

if TYPE_CHECKING:
    from ._client.distributions import betavariate as betavariate
    from ._client.distributions import choice as choice
    from ._client.distributions import lognormal as lognormal
    from ._client.distributions import loguniform as loguniform
    from ._client.distributions import normal as normal
    from ._client.distributions import randint as randint
    from ._client.distributions import uniform as uniform
    from ._client.result import Result as Result
    from ._client.run import run as run
    from ._client.sweep import Sweep as Sweep
    from ._ensemble import Ensemble as Ensemble
    from ._runtime.sampler import ValidationSampler as ValidationSampler

__version__ = "0.1.0"
__all__ = ["Result", "RungError", "Sweep", "Trial", "main", "run"]

# Every rank imports this package, so what a trial may not need is loaded on first use.
_LAZY = {
    "Ensemble": "_ensemble",
    "Result": "_client.result",
    "Sweep": "_client.sweep",
    "ValidationSampler": "_runtime.sampler",
    "run": "_client.run",
    **dict.fromkeys(
        ["betavariate", "choice", "lognormal", "loguniform", "normal", "randint", "uniform"],
        "_client.distributions",
    ),
}

if not TYPE_CHECKING:  # Type checkers would take every misspelt name for valid.

    def __getattr__(name: str) -> Any:
        if name in ("optuna", "tune"):
            return importlib.import_module(f"rung.{name}")
        if name in ("air", "train"):  # `from rung import` would swallow an AttributeError's words.
            raise ImportError(
                f"rung has no counterpart of ray.{name}. Take report, get_checkpoint, Checkpoint "
                "and RunConfig from rung.tune; for several ranks, see docs/guides/python.md."
            )
        if name in ("init", "shutdown"):
            raise AttributeError(f"rung needs no {name}(), having no cluster; delete the call")
        if name not in _LAZY:
            raise AttributeError(f"module 'rung' has no attribute '{name}'")
        return getattr(importlib.import_module(f"rung.{_LAZY[name]}"), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *_LAZY, "tune"})
