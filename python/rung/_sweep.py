"""The results of a sweep."""

from __future__ import annotations

import io
import os
import weakref
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Callable, Literal

from ._config import readable_both_ways
from ._errors import RungError
from ._metrics import from_json
from ._program import look_up

if TYPE_CHECKING:
    import pandas
    from torch import nn

    from ._ensemble import Ensemble, Transform

Mode = Literal["min", "max"]

_MOST_FILES_HELD = 100  # By one call of top(); processes commonly get 1,024 descriptors.
_LOOK_UPS = 5


@dataclass(frozen=True)
class Result:
    """One trial at its best epoch. The metrics were measured on these very weights."""

    trial: int
    epoch: int
    metrics: dict[str, float]
    config: dict[str, Any]
    weights: Path | None
    """weights.pt; None if the trial saved none, or they were pruned."""
    checkpoint: Path | None
    """The folder of all that the trial saved in this epoch."""
    _descriptors: list[int] = field(default_factory=list, init=False, repr=False, compare=False)

    def state_dict(self) -> dict[str, Any]:
        """The weights, on the CPU, even if a running sweep has since deleted them."""
        if self.weights is None:
            raise RungError(
                f"trial {self.trial} has no weights: either `keep_trials` pruned them, or the "
                "script gave trial.epochs() no model"
            )
        import torch

        source: Any = self.weights
        if self._descriptors and not self.weights.exists():
            with open(self._descriptors[0], "rb", closefd=False) as file:
                file.seek(0)
                source = io.BytesIO(file.read())
        try:
            state: dict[str, Any] = torch.load(source, map_location="cpu", weights_only=True)
        except FileNotFoundError:
            raise RungError(f"{self.weights} has been replaced; ask the sweep again") from None
        return state

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_descriptors": []}  # A copy may outlive them.

    def _hold_weights_open(self) -> None:
        if self.weights is not None:
            self._descriptors.append(os.open(self.weights, os.O_RDONLY))
            weakref.finalize(self, os.close, self._descriptors[0])


class Sweep:
    """A sweep folder. Each call reads it afresh, also while the sweep runs."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder = Path(folder).expanduser().absolute()
        if not (self.folder / "catalog.db").is_file():
            raise RungError(f"{self.folder} is not a sweep folder: it has no catalog.db")

    def __repr__(self) -> str:
        return f"Sweep({str(self.folder)!r})"

    def best(self, metric: str | None = None, mode: Mode | None = None) -> Result:
        """The best epoch of any trial, by the sweep's metric unless another is named."""
        return self.top(1, metric, mode)[0]

    def top(self, k: int, metric: str | None = None, mode: Mode | None = None) -> list[Result]:
        """The best `k` trials, or as many as have a result, each at its best epoch."""
        if k < 1:
            raise RungError(f"cannot take the top {k} trials; ask for 1 or more")
        options = [f"--top={k}"]
        options += [f"--metric={metric}"] if metric else []
        options += [f"--mode={mode}"] if mode else []
        for _ in range(_LOOK_UPS):
            results = [_result(entry) for entry in look_up("best", self.folder, *options)]
            try:
                for result in results[:_MOST_FILES_HELD]:
                    result._hold_weights_open()
                return results
            except FileNotFoundError as error:  # A running sweep has just found better ones.
                missing = error.filename
        raise RungError(f"{missing} is missing; see `rung verify {self.folder}`")

    def trials(self) -> list[dict[str, Any]]:
        """Each trial's `trial`, `state`, `epochs`, `config` and `error`, as in `rung trials`."""
        trials: list[dict[str, Any]] = look_up("trials", self.folder)
        return trials

    def metrics(self, trial: int | None = None) -> list[dict[str, Any]]:
        """Each report's `trial`, `epoch` and `metrics`, in the order recorded."""
        options = [] if trial is None else [f"--trial={trial}"]
        reports = look_up("metrics", self.folder, *options)
        return [{**report, "metrics": from_json(report["metrics"])} for report in reports]

    def dataframe(self) -> pandas.DataFrame:
        """A row per report: trial, epoch, state, each metric, and each value as `config.NAME`."""
        import pandas

        reports = self.metrics()  # First, so that a running sweep's newest trials are in trials().
        trials = {trial["trial"]: trial for trial in self.trials()}
        keys = ["trial", "epoch", "state"]
        rows = []
        for report in reports:
            trial = trials[report["trial"]]
            row = {"trial": report["trial"], "epoch": report["epoch"], "state": trial["state"]}
            for name, value in report["metrics"].items():
                row[f"metrics.{name}" if name in keys else name] = value
            rows.append({**row, **dict(_flattened("config", trial["config"]))})
        return pandas.DataFrame(rows, columns=None if rows else keys)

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
        from ._ensemble import Ensemble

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


def _result(entry: Mapping[str, Any]) -> Result:
    return Result(
        trial=entry["trial"],
        epoch=entry["epoch"],
        metrics=from_json(entry["metrics"]),
        config=readable_both_ways(entry["config"]),
        weights=Path(entry["weights"]) if entry["weights"] else None,
        checkpoint=Path(entry["checkpoint"]) if entry["checkpoint"] else None,
    )


def _flattened(path: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        for name, part in value.items():
            yield from _flattened(f"{path}.{name}", part)
    else:
        yield path, value
