"""Runs an Optuna objective as it is, and keeps its study up to date."""

from __future__ import annotations

import contextlib
import json
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import optuna

from .._base.errors import RungError
from .._base.nesting import refuse_inside_trial
from .._client.following import TrialsFailed, follow
from .._client.run import folder_for, function_settings, start_function
from .._client.running import Event
from .._client.sweep import PathLike, Sweep
from .._function.objects import Objects
from ._objective import Objective
from ._settings import Translation, refuse_unfit
from ._writer import StudyWriter

__all__ = ["optimize"]

Callback = Callable[[optuna.Study, optuna.trial.FrozenTrial], None]


def optimize(
    study: optuna.Study,
    func: Callable[[optuna.Trial], Any],
    n_trials: int | None = None,
    timeout: float | None = None,
    n_jobs: int | None = None,
    catch: Iterable[type[Exception]] | type[Exception] = (),
    callbacks: Iterable[Callback] | None = None,
    gc_after_trial: bool = False,
    show_progress_bar: bool = False,
    *,
    dir: PathLike | None = None,
    cpus: int | None = None,
    **settings: Any,
) -> Sweep:
    """In place of study.optimize(). Returns the sweep that has this call's trials.

    As many run at once as there is room for, or at most `n_jobs`. `dir`, `cpus` and the other
    keywords, such as `resources`, are those of rung.run(). Memory is always collected after a
    trial, and progress is always shown.
    """
    started = time.monotonic()
    refuse_inside_trial("rung.optuna.optimize()")
    refuse_unfit(study, func, settings)
    StudyWriter.finish_earlier(study)
    translation = Translation(study, n_trials, n_jobs)
    caught = tuple(catch) if isinstance(catch, Iterable) else (catch,)
    objective = Objective(func, study, translation.numbering, translation.rules, caught)
    objects = Objects()
    with tempfile.TemporaryDirectory(prefix="rung-") as scratch:
        keys = {**translation.keys, **settings}
        if translation.precedents:
            keys["learn_from"] = file = Path(scratch, "study.json")
            file.write_text(json.dumps(translation.precedents))
        keys = function_settings(func, keys, objects)
        folder = folder_for(dir, keys["name"])
        writer = StudyWriter.begin(study, folder, translation.numbering)
        print(f"rung: {translation.summary}", file=sys.stderr)
        running = start_function(objective, objects, {}, keys, folder, cpus=cpus)

    is_drained = False

    def drain_if_due() -> None:
        nonlocal is_drained
        is_late = timeout is not None and time.monotonic() - started >= timeout
        if (is_late or study._stop_flag) and not is_drained and writer.has_begun():
            Sweep(folder).drain()
            is_drained = True

    def write_ended() -> None:
        for trial in writer.write_ended():
            for callback in callbacks:
                callback(study, trial)
            drain_if_due()

    def on_look(events: list[Event]) -> None:
        if any(event.type == "trial_ended" for event in events):
            write_ended()
        drain_if_due()

    callbacks = list(callbacks or ())
    with _optimizing(study):
        try:
            try:
                follow(running, on_look=on_look)
            except TrialsFailed:
                if not writer.explains_failure():
                    raise
            write_ended()
        finally:
            writer.finish()
    if writer.error is not None:
        raise writer.error
    return Sweep(folder)


@contextlib.contextmanager
def _optimizing(study: optuna.Study) -> Iterator[None]:
    """Lets callbacks call study.stop()."""
    if study._thread_local.in_optimize_loop:
        raise RungError("the study is being optimized already; call optimize() after that returns")
    study._stop_flag, study._thread_local.in_optimize_loop = False, True
    try:
        yield
    finally:
        study._thread_local.in_optimize_loop = False
