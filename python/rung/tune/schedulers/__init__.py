"""Ray's trial schedulers, as names for rung's policies."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .._missing import explain_missing_names
from ._schedulers import (
    ASHAScheduler,
    AsyncHyperBandScheduler,
    FIFOScheduler,
    HyperBandScheduler,
    MedianStoppingRule,
    PopulationBasedTraining,
    TrialScheduler,
)

__all__ = [
    "ASHAScheduler",
    "AsyncHyperBandScheduler",
    "FIFOScheduler",
    "HyperBandScheduler",
    "MedianStoppingRule",
    "PopulationBasedTraining",
    "TrialScheduler",
]

if not TYPE_CHECKING:
    __getattr__ = explain_missing_names(__name__)
