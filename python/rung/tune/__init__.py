"""Ray Tune's function API, under its own names, on top of rung. See docs/guides/migrating.md."""

from __future__ import annotations

from typing import TYPE_CHECKING

from . import _missing, schedulers, search
from ._checkpoint import Checkpoint
from ._run import run
from ._session import TuneContext, checkpoint_dir, get_checkpoint, get_context, report
from ._trainable import with_parameters, with_resources
from .analysis import ExperimentAnalysis
from .error import TuneError
from .progress_reporter import CLIReporter, JupyterNotebookReporter
from .result_grid import Result, ResultGrid
from .search.sample import (
    choice,
    grid_search,
    lograndint,
    loguniform,
    qlograndint,
    qloguniform,
    qrandint,
    qrandn,
    quniform,
    randint,
    randn,
    sample_from,
    uniform,
)
from .tune_config import CheckpointConfig, FailureConfig, RunConfig, TuneConfig
from .tuner import Tuner

__all__ = [
    "CLIReporter",
    "Checkpoint",
    "CheckpointConfig",
    "ExperimentAnalysis",
    "FailureConfig",
    "JupyterNotebookReporter",
    "Result",
    "ResultGrid",
    "RunConfig",
    "TuneConfig",
    "TuneContext",
    "TuneError",
    "Tuner",
    "checkpoint_dir",
    "choice",
    "get_checkpoint",
    "get_context",
    "grid_search",
    "lograndint",
    "loguniform",
    "qlograndint",
    "qloguniform",
    "qrandint",
    "qrandn",
    "quniform",
    "randint",
    "randn",
    "report",
    "run",
    "sample_from",
    "schedulers",
    "search",
    "uniform",
    "with_parameters",
    "with_resources",
]

_missing.explain_missing_modules()
if not TYPE_CHECKING:
    __getattr__ = _missing.explain_missing_names(__name__)
