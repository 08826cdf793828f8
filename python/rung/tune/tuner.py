"""Starts and restores an experiment, which is an ordinary sweep of a function."""

from __future__ import annotations

import contextlib
import dataclasses
import itertools
import os
import sys
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Callable

from .._base.errors import RungError
from .._base.nesting import refuse_inside_trial
from .._client.following import TrialsFailed, follow
from .._client.run import function_settings, start_function
from .._client.running import Running, unused_folder
from .._client.sweep import Sweep, prepare_to_resume, sweep_with
from .._function.objects import Objects
from ._checkpoint import local_path
from ._missing import refuse_arguments
from ._plan import make_plan
from ._rules import Rules
from ._session import TuneFunction
from ._trainable import Trainable, as_trainable
from .analysis import ExperimentAnalysis
from .error import TuneError, unsupported
from .result_grid import ResultGrid
from .tune_config import RunConfig, TuneConfig


def storage_of(run: RunConfig) -> Path:
    """The default is Ray's, since programs pass that path to Tuner.restore."""
    return local_path(run.storage_path or run.local_dir or "~/ray_results")


class Tuner:
    def __init__(
        self,
        trainable: Callable[..., object],
        *,
        param_space: Mapping[str, Any] | None = None,
        tune_config: TuneConfig | None = None,
        run_config: RunConfig | None = None,
    ) -> None:
        self._trainable = as_trainable(trainable)
        self._trainable.refuse_unfit()
        self._space = param_space or {}
        self._tune = _require_type(tune_config or TuneConfig(), TuneConfig)
        self._run = _require_type(run_config or RunConfig(), RunConfig)
        self._sweep: Sweep | None = None
        self._is_restored = self._resume_errored = False

    @classmethod
    def can_restore(cls, path: str | os.PathLike[str]) -> bool:
        return _latest_experiment(local_path(path)) is not None

    @classmethod
    def restore(
        cls,
        path: str | os.PathLike[str],
        trainable: Callable[..., object],
        resume_unfinished: bool = True,
        resume_errored: bool = False,
        restart_errored: bool = False,
        param_space: Mapping[str, Any] | None = None,
        **others: Any,
    ) -> Tuner:
        """fit() then finishes the experiment with this trainable, and with the space that it had.

        If that space holds Python objects, this loads them from a pickle in the folder.
        """
        refuse_arguments("Tuner.restore", {"restart_errored": restart_errored, **others})
        folder = _latest_experiment(local_path(path))
        if folder is None:
            raise TuneError(f"{path} holds no experiment of rung.tune; see Tuner.can_restore")
        tuner = cls(trainable)
        tuner._sweep = Sweep(folder, load_objects=True)
        tuner._is_restored, tuner._resume_errored = True, resume_errored
        if not resume_unfinished and tuner._sweep.status()["state"] != "finished":
            raise unsupported(
                "resume_unfinished=False", "To see the results so far, call get_results()."
            )
        return tuner

    def fit(
        self,
        *,
        cpus: int | None = None,
        listen: str | None = None,
        invite: str | os.PathLike[str] | None = None,
        advertise: str | None = None,
        launcher: Mapping[str, Any] | None = None,
    ) -> ResultGrid:
        """Returns also if trials fail, or if it is interrupted.

        The arguments are not Ray's. They say where trials run, as those of rung.run do.
        """
        refuse_inside_trial("Tuner.fit()")
        options = {"cpus": cpus, "listen": listen, "invite": invite, "advertise": advertise}
        changes: dict[str, Any] = {} if launcher is None else {"launcher": launcher}
        if self._sweep is not None and self._is_restored:
            self._resume(self._sweep, changes, **options)
        else:
            self._start(set=changes, **options)
        results = self.get_results()
        if results.errors and Rules.of(results.sweep.folder).fail_fast == "raise":
            raise results.errors[0]
        return results

    def get_results(self) -> ResultGrid:
        if self._sweep is None:
            raise TuneError("there are no results yet; call fit(), or use Tuner.restore")
        return ResultGrid(ExperimentAnalysis(self._sweep))

    def _start(self, **options: Any) -> None:
        from .._function.storing import name_of

        name = self._run.name or f"{name_of(self._trainable)}_{time.strftime('%Y-%m-%d_%H-%M-%S')}"
        wanted = storage_of(self._run) / name
        settings, rules = make_plan(
            wanted.name, self._trainable, self._space, self._tune, self._run
        )
        is_empty = wanted.is_dir() and not any(wanted.iterdir())
        folder = wanted if is_empty else unused_folder(wanted)
        function, objects = TuneFunction(self._trainable), Objects()
        settings = function_settings(function, settings, objects)
        details = {"tune": dataclasses.asdict(rules)}
        running = start_function(function, objects, details, settings, folder, **options)
        _follow_to_end(running, rules)
        self._sweep = sweep_with(folder, objects)

    def _resume(self, sweep: Sweep, changes: dict[str, Any], **options: Any) -> None:
        changes.update(prepare_to_resume(sweep, TuneFunction(self._trainable)))
        if self._trainable.resources() != Trainable(self._trainable.func).resources():
            changes["resources"] = self._trainable.resources()
        options.update(retry_failed=self._resume_errored, set=changes)
        running = Running(sweep.folder, "resume", sweep.folder, **options)
        _follow_to_end(running, Rules.of(sweep.folder))


def _follow_to_end(running: Running, rules: Rules) -> None:
    folder = running.folder
    try:
        follow(running, stop_at_failure=bool(rules.fail_fast), quiet=rules.quiet)
    except TrialsFailed:
        pass  # Each result has its error.
    except KeyboardInterrupt:
        if not running.has_folder():
            raise
        print(f"To continue: Tuner.restore({str(folder)!r}, trainable).fit()", file=sys.stderr)
    except RungError:
        # A sweep with no finite result is a failure to rung, but not to Ray.
        if running.status != 1 or not running.has_folder():
            raise
        if Sweep(folder).status()["state"] not in ("finished", "limited"):
            raise


def _latest_experiment(path: Path) -> Path | None:
    """Ray restores the latest run of a name. rung has put those after the first in NAME-N."""
    later = (path.with_name(f"{path.name}-{number}") for number in itertools.count(2))
    found = None
    for folder in [path, *itertools.takewhile(Path.exists, later)]:
        with contextlib.suppress(RungError):
            if Rules.of(folder).name == path.name or folder == path:
                found = folder
    return found


def _require_type(config: Any, kind: type[Any]) -> Any:
    if not isinstance(config, kind):
        raise unsupported(
            f"{type(config).__module__}.{type(config).__name__}", f"Use rung.tune.{kind.__name__}."
        )
    return config
