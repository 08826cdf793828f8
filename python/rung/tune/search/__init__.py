"""Ray's search algorithms, as names for rung's."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .._missing import explain_missing_names
from ._searchers import (
    BasicVariantGenerator,
    ConcurrencyLimiter,
    HyperOptSearch,
    OptunaSearch,
    Searcher,
)
from .sample import grid_search

__all__ = [
    "BasicVariantGenerator",
    "ConcurrencyLimiter",
    "HyperOptSearch",
    "OptunaSearch",
    "Searcher",
    "grid_search",
]

if not TYPE_CHECKING:
    __getattr__ = explain_missing_names(__name__)
