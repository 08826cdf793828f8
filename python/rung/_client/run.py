"""Starts a sweep from a script or a notebook."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Callable

from .._base.errors import RungError
from .._base.nesting import refuse_inside_trial
from .._function import layout
from .._function.objects import Objects
from .._runtime.trial import Trial
from .program import to_yaml
from .running import Running, unused_folder
from .sweep import PathLike, Sweep, started


def run(
    sweep: Callable[[Trial], object] | Mapping[str, Any] | PathLike,
    dir: PathLike | None = None,
    *,
    cpus: int | None = None,
    listen: str | None = None,
    invite: PathLike | None = None,
    advertise: str | None = None,
    set: Mapping[str, Any] | None = None,
    wait: bool = True,
    **settings: Any,
) -> Sweep:
    """Runs a sweep to its end, as `rung run` does, and returns its results.

    `sweep` is a function of the trial, a sweep file, or a file's contents as a dict. Paths are
    relative to the file's folder, or without one to the current folder. Any key of a sweep file
    may be a keyword, such as `space` and `trials`, and `set` overrides settings by their dotted
    names. `dir` defaults to a new folder under runs/.

    With wait=False it returns once the sweep has begun, and the sweep outlives this process.
    """
    refuse_inside_trial("rung.run()")
    options: dict[str, Any] = dict(cpus=cpus, listen=listen, invite=invite, advertise=advertise)
    options.update(set=set, background=not wait)
    objects = Objects()
    if callable(sweep):
        settings = function_settings(sweep, settings, objects)
        folder = folder_for(dir, settings["name"])
        return started(start_function(sweep, objects, {}, settings, folder, **options), objects)
    if isinstance(sweep, Mapping):
        settings = {"name": "sweep", **sweep, **settings}
        return started(_start(settings, folder_for(dir, settings["name"]), **options), objects)
    if isinstance(sweep, (str, os.PathLike)):
        given = None if dir is None else folder_for(dir, "")
        options.update(dir=given, numbered=dir is None, set={**settings, **(set or {})})
        path = Path(sweep).expanduser().absolute()
        return started(Running(given, "run", path, **options), objects)
    raise RungError(
        "rung.run() takes a function, a sweep file or a dict of settings, but got a "
        f"{type(sweep).__name__}. Write rung.run(objective), not rung.run(objective(...))."
    )


def function_settings(
    function: Any, settings: Mapping[str, Any], objects: Objects
) -> dict[str, Any]:
    """The sweep file for a function. What it cannot hold of the space goes into `objects`."""
    from .._function import storing

    storing.refuse_unfit(function)
    for key in {"command", "script", "trainer"} & settings.keys():
        raise RungError(f"rung.run() got both a function and `{key}`; keep one of them")
    result = {"name": storing.name_of(function), "search": "auto", **settings}
    if isinstance(space := settings.get("space"), Mapping):
        result["space"] = objects.space_for_file(space)
    if isinstance(baseline := settings.get("baseline"), Mapping):
        result["baseline"] = objects.config_for_file(baseline)
    for key in ("start_with", "add"):
        if isinstance(configs := settings.get(key), (list, tuple)):
            result[key] = [
                objects.config_for_file(each) if isinstance(each, Mapping) else each
                for each in configs
            ]
    return {**result, "command": layout.COMMAND}


def start_function(
    function: Any,
    objects: Objects,
    details: Mapping[str, Any],
    settings: Mapping[str, Any],
    folder: Path,
    **options: Any,
) -> Running:
    """Returns once the sweep has the function in its folder, or has been refused."""
    from .._function import storing

    with storing.staged(function, objects, folder, details) as files:
        running = _start(settings, folder, function=files, **options)
        running.await_event("created")
    return running


def _start(settings: Mapping[str, Any], folder: Path, **options: Any) -> Running:
    return Running(folder, "run", "-", stdin=to_yaml(settings) + "\n", dir=folder, **options)


def folder_for(given: PathLike | None, name: object) -> Path:
    if given is not None:
        return Path(given).expanduser().absolute()
    return unused_folder(Path.cwd() / "runs" / (Path(str(name)).name or "sweep"))
