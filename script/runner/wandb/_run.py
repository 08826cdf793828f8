"""What wandb.init returns."""

from __future__ import annotations

import atexit
import os
import sys
import time
from collections.abc import Callable, Mapping
from typing import Any

from ._config import Config, as_dict
from ._errors import NEEDS_THE_SERVER, NotInRung, Refused
from ._history import History
from ._inert import Artifact, Inert, Settings, do_nothing

# Each trial's wandb/ starts empty, whatever the user's holds.
FILES_FOLDER = "wandb/files"


class Summary(dict[str, Any]):
    """The last value of all that was logged, and what the script sets, by item or attribute."""

    def __init__(self, history: History) -> None:
        vars(self)["_history"] = history

    def __setitem__(self, name: str, value: Any) -> None:
        self.update({name: value})

    __setattr__ = __setitem__

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(f"wandb.summary has no {name!r}")
        return self[name]

    def __reduce__(self) -> tuple[Any, ...]:
        # Copying item by item would report every value again.
        return _summary_of, (self._history, dict(self))

    def update(self, *arguments: Any, **named: Any) -> None:
        values = dict(*arguments, **named)
        super().update(values)
        self._history.summarise(values)

    def _as_dict(self) -> dict[str, Any]:
        return dict(self)


def _summary_of(history: History, values: dict[str, Any]) -> Summary:
    summary = Summary(history)
    dict.update(summary, values)
    return summary


def _chosen_defaults(options: Mapping[str, Any]) -> dict[str, Any]:
    only, without = options.get("config_include_keys"), options.get("config_exclude_keys") or ()
    return {
        name: value
        for name, value in as_dict(options.get("config")).items()
        if (not only or name in only) and name not in without
    }


class Run:
    offline = True
    resumed = False
    starting_step = 0
    url = project_url = sweep_url = None

    def __init__(self, options: Mapping[str, Any], on_finish: Callable[[Run], None]) -> None:
        self.sweep_id = os.environ.get("RUNG_SWEEP_NAME", "sweep")
        self.id = f"trial-{os.environ.get('RUNG_TRIAL_ID', '0')}"
        self.name = options.get("name") or f"{self.sweep_id}-{self.id}"
        self.project = options.get("project") or self.sweep_id
        self.entity = options.get("entity") or ""
        self.group = options.get("group") or ""
        self.job_type = options.get("job_type") or ""
        self.notes = options.get("notes")
        self.tags = tuple(options.get("tags") or ())
        self.path = f"{self.entity}/{self.project}/{self.id}"
        self.start_time = time.time()
        # Scripts disable all ranks but one, so as to log each value once.
        self.disabled = options.get("mode") == "disabled"
        if self.disabled:
            print("wandb: nothing reaches rung from a run with mode='disabled'", file=sys.stderr)
        mode = "disabled" if self.disabled else "offline"
        self.settings = self._settings = Settings(mode=mode, run_id=self.id, sweep_id=self.sweep_id)
        self.config = Config(_chosen_defaults(options))
        self._history = History(silent=self.disabled)
        self.summary = Summary(self._history)
        self._folder = os.path.abspath(FILES_FOLDER)
        self._on_finish = on_finish
        self._process = os.getpid()
        atexit.register(self._flush_at_exit)

    @property
    def dir(self) -> str:
        os.makedirs(self._folder, exist_ok=True)
        return self._folder

    @property
    def step(self) -> int:
        return self._history.step

    _step = step

    def log(
        self,
        data: Mapping[str, Any],
        step: int | None = None,
        commit: bool | None = None,
        sync: bool | None = None,
    ) -> None:
        if not isinstance(data, Mapping):
            raise TypeError(f"wandb.log takes a dictionary, not {type(data).__name__}")
        self._history.log(data, step, commit)
        dict.update(self.summary, data)

    def define_metric(
        self,
        name: str,
        step_metric: Any = None,
        step_sync: bool | None = None,
        hidden: bool | None = None,
        summary: str | None = None,
        goal: str | None = None,
        *_arguments: Any,
        **_options: Any,
    ) -> Inert:
        if summary == "best":
            summary = (goal or "minimize")[:3]
        if summary:
            self._history.aggregates.define(name, summary)
        return Inert(name=name)

    def finish(self, exit_code: int | None = None, quiet: bool | None = None) -> None:
        self._history.finish()
        self._on_finish(self)

    join = finish

    def _flush_at_exit(self) -> None:
        if os.getpid() == self._process:  # A forked child has a copy of the rows that are held.
            self._history.finish()

    def __enter__(self) -> Run:
        return self

    def __exit__(self, *_exception: object) -> None:
        self.finish()

    def project_name(self) -> str:
        return str(self.project)

    def save(self, *_arguments: Any, **_options: Any) -> list[str]:
        return []

    def log_artifact(self, artifact_or_path: Any = None, *_more: Any, **_options: Any) -> Artifact:
        return artifact_or_path if isinstance(artifact_or_path, Artifact) else Artifact(type="file")

    def use_artifact(self, artifact_or_name: Any = "", *_more: Any, **_options: Any) -> Artifact:
        """Only records a dependency. It is reading the artifact that fails."""
        if isinstance(artifact_or_name, Artifact):
            return artifact_or_name
        return Artifact(str(artifact_or_name))

    def restore(self, *_arguments: Any, **_options: Any) -> None:
        raise Refused("wandb.restore", NEEDS_THE_SERVER)

    def use_model(self, *_arguments: Any, **_options: Any) -> None:
        raise Refused("wandb.use_model", NEEDS_THE_SERVER)

    watch = unwatch = alert = mark_preempting = display = status = _label = do_nothing
    log_code = log_model = link_model = link_artifact = do_nothing
    upsert_artifact = finish_artifact = log_artifact
    get_url = get_project_url = get_sweep_url = do_nothing

    def __getattr__(self, name: str) -> Any:
        raise NotInRung(f"wandb.Run.{name}")
