"""Runs an Optuna objective as it is, and keeps its study up to date."""

from __future__ import annotations

import contextlib
import json
import secrets
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import optuna

from .._base.errors import RungError
from .._base.nesting import refuse_inside_trial
from .._client.following import follow
from .._client.run import folder_for, function_settings, start_function
from .._client.running import Event
from .._client.sweep import PathLike, Sweep
from .._function.objects import Objects
from ._objective import Call, Objective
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
) -> Sweep | None:
    """In place of study.optimize(). Returns this call's sweep, or None if `n_trials` is 0.

    As many run at once as there is room for, or at most `n_jobs`. `dir`, `cpus` and the other
    keywords, such as `resources`, are those of rung.run(). Memory is always collected after a
    trial, and progress is always shown.
    """
    started = time.monotonic()
    refuse_inside_trial("rung.optuna.optimize()")
    refuse_unfit(study, func, settings)
    StudyWriter.catch_up(study)
    if n_trials is not None and n_trials <= 0:
        return None
    translation = Translation(study, n_trials, n_jobs)
    limits = {**translation.keys.get("limits", {}), **settings.get("limits", {})}
    objects = Objects()
    keys = function_settings(func, {**translation.keys, **settings, "limits": limits}, objects)
    folder = folder_for(dir, keys["name"])
    if (folder / "catalog.db").exists():
        raise RungError(f"{folder} holds a sweep already, and each call makes one; change `dir`")
    call = Call(str(folder), secrets.token_hex(4), translation.enqueued, translation.first_new)
    caught = tuple(catch) if isinstance(catch, Iterable) else (catch,)
    objective = Objective(func, study, call, translation.rules, caught)
    with tempfile.TemporaryDirectory(prefix="rung-") as scratch:
        if translation.precedents:
            keys["learn_from"] = file = Path(scratch, "study.json")
            file.write_text(json.dumps(translation.precedents))
        writer = StudyWriter.begin(study, call)
        print(f"rung: {translation.summary}", file=sys.stderr)
        running = start_function(objective, objects, {}, keys, folder, cpus=cpus)

    listeners = list(callbacks or ())
    is_drained = False

    def drain_if_due() -> None:
        nonlocal is_drained
        is_late = timeout is not None and time.monotonic() - started >= timeout
        is_due = is_late or study._stop_flag or writer.error
        if is_due and not is_drained and call.record_of(0).exists():
            Sweep(folder).drain()
            is_drained = True

    def write_ended() -> None:
        for trial in writer.write_ended():
            for callback in listeners:
                callback(study, trial)
            drain_if_due()

    def on_look(events: list[Event]) -> None:
        if any(event.type == "trial_ended" for event in events):
            write_ended()
        drain_if_due()

    with _optimizing(study):
        try:
            try:
                follow(running, on_look=on_look)
            except RungError:  # To Optuna, it is no error that no trial has a value.
                write_ended()
                if running.status != 1 or (_has_failed(folder) and writer.error is None):
                    raise
            write_ended()
        finally:
            writer.finish()
    if writer.error is not None:
        raise writer.error
    return Sweep(folder)


def _has_failed(folder: Path) -> bool:
    """Also if a trial could not so much as call the objective."""
    if not (folder / "catalog.db").exists():
        return True
    status = Sweep(folder).status()
    return bool(status["state"] == "failed" or status["states"]["failed"])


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
