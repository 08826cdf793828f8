"""Errors for the parts of Ray Tune that rung lacks, each with what to use instead."""

from __future__ import annotations

import sys
from typing import Any, Callable, NoReturn

from .error import unsupported

_PACKAGE = __name__.rpartition(".")[0]

FUNCTION = "Write a function of `config` that calls tune.report."
STOP = "Give `stop` a dict, use time_budget_s, or return from the function."
SEARCHER = "Use OptunaSearch(), which stands for rung's own model-based search."
SCHEDULER = (
    "Use ASHAScheduler, HyperBandScheduler, MedianStoppingRule, PopulationBasedTraining or "
    "FIFOScheduler."
)
RESOURCES = (
    "Use tune.with_resources(function, {'cpu': N, 'gpu': N}), or for several processes in a trial "
    "rung.run(function, resources={'ranks': N})."
)
CALLBACKS = (
    "Read the results after fit(), or log from inside the function; `rung dashboard` shows the "
    "sweep, and `rung export` writes it for TensorBoard."
)
STORAGE = "Give a folder on a disk as storage_path, and copy it afterwards."
_INTEGRATION = (
    "Call tune.report from a callback of your own, or for Lightning use rung.run with "
    "rung.lightning.TrialCallback."
)
_RESTORE = "Use Tuner.restore(path, function, resume_errored=...)."
_ANYTHING = (
    "docs/guides/migrating.md lists what it has, and rung.run(function, ...) is rung's own way."
)

# By a word in the name, the first that matches.
_INSTEAD = {
    "repeater": "Use rung.run(function, repeats=N).",
    "integration": _INTEGRATION,
    "trainable": FUNCTION,
    "stopper": STOP,
    "scheduler": SCHEDULER,
    "search": SEARCHER,
    "suggest": "Import from rung.tune.search.",
    "placement": RESOURCES,
    "scaling": RESOURCES,
    "callback": CALLBACKS,
    "logger": CALLBACKS,
    "sync": STORAGE,
    "resume": _RESTORE,
    "experiment": "Use a Tuner for each.",
}


def _complaint(name: str) -> str:
    path = name.removeprefix(f"{_PACKAGE}.")
    instead = next((text for word, text in _INSTEAD.items() if word in path.lower()), _ANYTHING)
    return str(unsupported(f"tune.{path}", instead))


class _LastFinder:
    """Asked only if no other finder has the module. `from ... import` asks it too."""

    def find_spec(self, name: str, *where: Any) -> None:
        if name.startswith(f"{_PACKAGE}."):
            raise ImportError(_complaint(name), name=name)


def explain_missing_modules() -> None:
    sys.meta_path.append(_LastFinder())


def explain_missing_names(module: str) -> Callable[[str], NoReturn]:
    """A __getattr__ for that module."""

    def missing(name: str) -> NoReturn:
        raise AttributeError(name if name.startswith("_") else _complaint(f"{module}.{name}"))

    return missing


def refuse_arguments(call: str, given: dict[str, Any]) -> None:
    """Raises for a keyword that rung lacks, unless its value is None or leaves it switched off."""
    for name, value in given.items():
        is_usual = value if name == "chdir_to_trial_dir" else not value
        if not (value is None or is_usual):
            advice = (text for word, text in _BY_ARGUMENT.items() if word in name)
            raise unsupported(f"{call}({name}=...)", next(advice, _ANYTHING))


_BY_ARGUMENT = {
    "callback": CALLBACKS,
    "logger": CALLBACKS,
    "sync": STORAGE,
    "storage": STORAGE,
    "upload": STORAGE,
    "checkpoint": "Pass a checkpoint to tune.report when you want one.",
    "resume": _RESTORE,
    "restart": "Use resume_errored=True, which goes on from the last checkpoint.",
    "restore": "Give the function the checkpoint's path with tune.with_parameters.",
    "chdir": "Set the variable RAY_CHDIR_TO_TRIAL_DIR=0 to stay in the current folder.",
    "sampler": "Leave it out: rung searches in its own way.",
    "rewards": "Use rung.run(function, learn_from=[DIR]) to start from an earlier sweep.",
    "explore": "Name what may change in hyperparam_mutations; derive the rest in the function.",
    "time_slice": "Leave it out: trials never take turns.",
    "batch": "Leave it out: a trial starts whenever a slot is free.",
}
