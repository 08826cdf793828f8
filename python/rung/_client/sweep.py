"""A sweep folder: what the commands do with one, as methods."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Callable, Literal, Union

from .._base.errors import RungError
from .._base.metrics import from_json
from .._base.nesting import refuse_inside_trial
from .._function import layout
from .._function.objects import Objects
from .following import await_start, follow
from .program import assignments, look_up, output_of
from .result import Result, hold_weights_open, result_from_json
from .running import Running, unused_folder

if TYPE_CHECKING:
    import pandas
    from torch import nn

    from .._ensemble import Ensemble, Transform
    from .._runtime.trial import Trial
    from .notebook.charts import Charts, View

Mode = Literal["min", "max"]
PathLike = Union[str, "os.PathLike[str]"]
Where = Union[str, Sequence[str], None]

_MOST_FILES_HELD = 100  # By one call of top(); processes commonly get 1,024 descriptors.
_LOOK_UPS = 5


class Sweep:
    """A sweep folder. Each call reads it afresh, also while the sweep runs.

    With `load_objects`, the configs of results hold the Python objects of a function's space
    instead of their names. That loads a pickle from the folder, which can run any code.
    """

    def __init__(self, folder: PathLike, *, load_objects: bool = False) -> None:
        self.folder = _absolute(folder)
        if not (self.folder / "catalog.db").is_file():
            raise RungError(f"{self.folder} is not a sweep folder: it has no catalog.db")
        self._objects = Objects()
        self._running: Running | None = None  # What this object has started in the background.
        if load_objects and _has_function(self.folder):
            from .._function.loading import StoredFunction

            self._objects = StoredFunction(self.folder).objects()

    def __repr__(self) -> str:
        return f"Sweep({str(self.folder)!r})"

    def _repr_html_(self) -> str:
        from .notebook.panel import Panel

        return Panel(self.folder).html()

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_running": None}

    # Results

    def best(
        self,
        metric: str | None = None,
        mode: Mode | None = None,
        *,
        where: Where = None,
        trial: int | None = None,
    ) -> Result:
        """The best epoch of any trial, by the sweep's metric unless another is named.

        `where` narrows the trials, as in "lr<0.01 and state=completed".
        """
        return self._results(top=1, metric=metric, mode=mode, where=where, trial=trial)[0]

    def top(
        self, k: int, metric: str | None = None, mode: Mode | None = None, *, where: Where = None
    ) -> list[Result]:
        """The best `k` trials, or as many as have a result, each at its best epoch."""
        if k < 1:
            raise RungError(f"cannot take the top {k} trials; ask for 1 or more")
        return self._results(top=k, metric=metric, mode=mode, where=where)

    def pareto(self, *, where: Where = None) -> list[Result]:
        """The results that no other beats on every one of the sweep's `objectives`."""
        return self._results(pareto=True, where=where)

    def _results(self, **query: object) -> list[Result]:
        for _ in range(_LOOK_UPS):
            entries = look_up("best", self.folder, **query)
            results = [result_from_json(entry, self._objects) for entry in entries]
            try:
                for result, entry in zip(results[:_MOST_FILES_HELD], entries):
                    hold_weights_open(result, entry.get("shards", []))
                return results
            except FileNotFoundError as error:  # A running sweep has just found better ones.
                missing = error.filename
        raise RungError(f"{missing} is missing; see `rung verify {self.folder}`")

    def ensemble(
        self,
        make_model: Callable[[dict[str, Any]], nn.Module],
        top: int,
        *,
        transform: Transform | None = None,
        metric: str | None = None,
        mode: Mode | None = None,
    ) -> Ensemble:
        """The best `top` trials as one module. make_model(config) builds a trial's bare model."""
        from .._ensemble import Ensemble

        results = self.top(top, metric, mode)
        if len(results) < top:
            raise RungError(f"top is {top}, but only {len(results)} trials have a result")
        members = [make_model(result.config) for result in results]
        if len(set(map(id, members))) < len(members):
            raise RungError("make_model must build a new model each time it is called")
        for member, result in zip(members, results):
            weights = result.state_dict()
            try:
                member.load_state_dict(weights)
            except RuntimeError as error:
                raise RungError(
                    f"the weights of trial {result.trial} do not fit "
                    f"make_model({result.config}): {error}"
                ) from None
        return Ensemble(members, transform)

    # Look-ups

    def status(self) -> dict[str, Any]:
        """Its `state`, the count of trials in each state, and the rest of `rung status --json`."""
        return dict(look_up("status", self.folder))

    def trials(
        self, *, where: Where = None, sort: str | None = None, limit: int | None = None
    ) -> list[dict[str, Any]]:
        """Each trial's `trial`, `state`, `epochs`, `config` and `error`, as in `rung trials`."""
        return list(look_up("trials", self.folder, where=where, sort=sort, limit=limit))

    def metrics(self, trial: int | None = None) -> list[dict[str, Any]]:
        """Each report's `trial`, `epoch` and `metrics`, in the order recorded."""
        reports = look_up("metrics", self.folder, trial=trial)
        return [{**report, "metrics": from_json(report["metrics"])} for report in reports]

    def logs(self, trial: int | Result) -> str:
        """What each attempt and rank of a trial printed, and how each attempt ended."""
        return output_of("logs", self.folder, _id_of(trial))

    def dataframe(self, per: Literal["epoch", "trial"] = "epoch") -> pandas.DataFrame:
        """A row for each report, or for each trial, with its metrics and `config.NAME`."""
        from .frames import frame_of_epochs, frame_of_trials

        if per == "trial":
            return frame_of_trials(self.trials())
        if per != "epoch":
            raise RungError(f"per is {per!r}; it can be 'epoch' or 'trial'")
        reports = self.metrics()  # First, so that a running sweep's newest trials are in trials().
        return frame_of_epochs(reports, self.trials())

    def charts(
        self,
        view: View = "overview",
        *,
        where: str = "",
        height: int = 760,
        logs: bool = False,
    ) -> Charts:
        """The dashboard as it is now, for a notebook to show. It adds 6 MB to the notebook."""
        from .notebook.charts import Charts

        return Charts(self.folder, view, where, height, logs)

    # Running

    def resume(
        self,
        *,
        trials: int | None = None,
        retry_failed: bool = False,
        trial: int | None = None,
        epochs: int | None = None,
        steps: int | None = None,
        function: Callable[[Trial], object] | None = None,
        cpus: int | None = None,
        listen: str | None = None,
        invite: PathLike | None = None,
        advertise: str | None = None,
        workdir: PathLike | None = None,
        set: Mapping[str, Any] | None = None,
        wait: bool = True,
    ) -> Sweep:
        """Finishes or extends the sweep, as `rung resume` does. If it still runs, waits for it.

        `function` takes the place of the stored one, in this Python: after a fix, or if the
        stored one can no longer be loaded.
        """
        refuse_inside_trial("Sweep.resume()")
        if not wait and self.status()["state"] == "running":
            raise RungError(f"{self.folder} is already running; wait() for it, or stop() it")
        set = {**prepare_to_resume(self, function, wait=wait), **(set or {})}
        options: dict[str, Any] = dict(trials=trials, retry_failed=retry_failed, trial=trial)
        options.update(epochs=epochs, steps=steps, workdir=workdir, set=set)
        options.update(cpus=cpus, listen=listen, invite=invite, advertise=advertise)
        running = Running(self.folder, "resume", self.folder, background=not wait, **options)
        self._running = started(running, self._objects)._running
        return self

    def rerun(
        self,
        seeds: int | None = None,
        *,
        top: int | None = None,
        trials: Sequence[int | Result] = (),
        all_data: bool = False,
        dir: PathLike | None = None,
        cpus: int | None = None,
        listen: str | None = None,
        invite: PathLike | None = None,
        advertise: str | None = None,
        workdir: PathLike | None = None,
        set: Mapping[str, Any] | None = None,
        wait: bool = True,
    ) -> Sweep:
        """Trains the best `top` configurations afresh, `seeds` times each, as a new sweep.

        `trials` names others. The results' `repeats` have the mean and the deviation, and if this
        sweep has a baseline, `against_baseline` has the difference. With `all_data`, the built-in
        trainer refits them on every row instead.
        """
        refuse_inside_trial("Sweep.rerun()")
        usual = self.folder.with_name(self.folder.name + ("-all" if all_data else "-rerun"))
        folder = _absolute(dir) if dir is not None else unused_folder(usual)
        options: dict[str, Any] = dict(seeds=seeds, top=top, all_data=all_data, workdir=workdir)
        options.update(trial=[*map(_id_of, trials)])
        options.update(cpus=cpus, listen=listen, invite=invite, advertise=advertise, set=set)
        running = Running(folder, "rerun", self.folder, background=not wait, dir=folder, **options)
        return started(running, self._objects)

    def wait(self) -> Sweep:
        """Shows the progress until the sweep has ended. An interruption leaves it running."""
        if self._running is not None:
            try:
                follow(self._running)
            finally:
                if self._running.status is not None:
                    self._running = None
        elif self.status()["state"] == "running":
            watching = Running(self.folder, "status", self.folder, "--watch", background=True)
            try:
                follow(watching)
            finally:
                watching.stop()
        return self

    # Steering. Each works whether or not the sweep is running.

    def stop(self, *trials: int | Result) -> Sweep:
        """Stops those trials for good. They keep their results and their weights.

        With none, stops the sweep as Ctrl-C would, and returns when it has. resume() goes on.
        """
        if self._running is not None and not trials:
            self._running.stop()
            self._running = None
        output_of("stop", self.folder, *map(_id_of, trials))
        return self

    def drain(self) -> Sweep:
        """Draws no more trials, and lets those that have started finish."""
        output_of("stop", self.folder, drain=True)
        return self

    def exclude(self, *trials: int | Result, undo: bool = False) -> Sweep:
        """Stops those trials, and takes them out of every ranking; with `undo`, puts them back."""
        if trials:
            output_of("exclude", self.folder, *map(_id_of, trials), undo=undo)
        return self

    def add(
        self,
        values: Mapping[str, Any] | None = None,
        /,
        *,
        from_trial: int | Result | None = None,
        **named: Any,
    ) -> int:
        """Adds a trial, which trains next and in full, and returns its id.

        Its values may lie outside the space. The others are those of `from_trial`, or are drawn.
        """
        given = self._objects.config_for_file({**(values or {}), **named})
        source: dict[str, Any] = {"from": None if from_trial is None else _id_of(from_trial)}
        return int(look_up("add", self.folder, *assignments(given), **source)["trials"][0])

    def set(self, changes: Mapping[str, Any] | None = None, /, **named: Any) -> Sweep:
        """Changes `trials`, or by their dotted names the limits or the space."""
        output_of("set", self.folder, *assignments({**(changes or {}), **named}))
        return self

    def revoke(self, *, invite: PathLike | None = None) -> None:
        """Withdraws the sweep's invitation to workers. With `invite`, writes a new one there."""
        output_of("revoke", self.folder, invite=invite)

    # Files

    def save(
        self,
        out: PathLike,
        metric: str | None = None,
        mode: Mode | None = None,
        *,
        where: Where = None,
        trial: int | None = None,
        file: str | None = None,
        key: str | None = None,
        force: bool = False,
    ) -> Path:
        """Copies the best weights to a file, or with a final slash their whole checkpoint."""
        query: dict[str, Any] = dict(metric=metric, mode=mode, where=where, trial=trial, file=file)
        output_of("best", self.folder, out=os.path.expanduser(out), key=key, force=force, **query)
        return _absolute(out)

    def report(self, out: PathLike, *, logs: bool = False, force: bool = False) -> Path:
        """Writes the dashboard as one HTML file. `logs` adds logs, errors, hosts and paths."""
        output_of("report", self.folder, out=_absolute(out), logs=logs, force=force)
        return _absolute(out)

    def export(self, *, tensorboard: PathLike, force: bool = False) -> Path:
        """Writes the metrics as a folder for TensorBoard."""
        output_of("export", self.folder, tensorboard=_absolute(tensorboard), force=force)
        return _absolute(tensorboard)

    def predict(self, input: PathLike | None = None, **settings: object) -> dict[str, Any]:
        """For the built-in trainer: `rung predict`, with its options as keywords, such as `out`."""
        return dict(look_up("predict", self.folder, input=input, **settings))

    def prune(self, keep: int | None = None, *, dry_run: bool = False) -> dict[str, Any]:
        """Deletes the checkpoints of all but the best `keep` trials. Returns which, and bytes."""
        return dict(look_up("prune", self.folder, keep=keep, dry_run=dry_run))

    def verify(self, *, repair: bool = False) -> dict[str, Any]:
        """Checks every checkpoint. The answer's `problems` is empty if all is well."""
        return dict(look_up("verify", self.folder, repair=repair, allows_failure=True))


def started(running: Running, objects: Objects) -> Sweep:
    """Returns the sweep once `running` has ended, or in the background once it has begun."""
    if running.background:
        await_start(running)
    else:
        follow(running)
    sweep = sweep_with(running.folder, objects)
    sweep._running = running if running.status is None else None
    return sweep


def sweep_with(folder: Path, objects: Objects) -> Sweep:
    """A Sweep whose results hold `objects`, which this process has without loading a pickle."""
    sweep = Sweep(folder)
    sweep._objects = objects
    return sweep


def objects_of(sweep: Sweep) -> Objects:
    return sweep._objects


def prepare_to_resume(sweep: Sweep, function: Any, *, wait: bool = True) -> dict[str, Any]:
    """Stores `function`, if there is one, and returns the settings that must change with it."""
    if wait:
        with contextlib.suppress(RungError):  # The resume goes ahead even if that run fails.
            sweep.wait()
    if function is None:
        return {}
    from .._function import storing

    if not _has_function(sweep.folder):
        raise RungError(f"{sweep.folder} runs a command, not a function; leave out `function`")
    storing.replace(sweep.folder, function, sweep._objects)
    return {"command": layout.COMMAND}


def _id_of(trial: int | Result) -> int:
    return trial.trial if isinstance(trial, Result) else trial


def _has_function(folder: Path) -> bool:
    return (folder / layout.FOLDER).is_dir()


def _absolute(path: PathLike) -> Path:
    return Path(path).expanduser().absolute()
