"""One trial's result."""

from __future__ import annotations

import os
import resource
import tempfile
import weakref
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .._base.config import readable_both_ways
from .._base.errors import RungError
from .._base.metrics import from_json
from .._function.objects import Objects
from .program import output_of


@dataclass(frozen=True)
class Result:
    """One trial at its best epoch. The metrics were measured on these very weights."""

    trial: int
    epoch: int
    metrics: dict[str, float]
    config: dict[str, Any]
    weights: Path | None
    """weights.pt, or a sharded model's folder; None if none were saved, or they were pruned."""
    checkpoint: Path | None
    """The folder of all that the trial saved in this epoch."""
    notes: dict[str, Any] = field(default_factory=dict)
    """What the trial attached with trial.note, or returned beside its numbers."""
    repeats: dict[str, Any] | None = None
    """With `repeats`: the `count` of its configuration's, and each metric's `mean` and `std`."""
    ancestry: list[dict[str, Any]] | None = None
    """Under PBT: the `trial`, `from_epoch`, `to_epoch` and `config` of each stretch of training."""
    step: int | None = None
    """In a sweep of steps, the one at which the metrics were measured."""
    baseline: dict[str, Any] | None = None
    """If the sweep has one: its `trial`, and its `value` of the metric."""
    against_baseline: dict[str, float | None] | None = None
    """In a rerun: the `mean` of this metric less that, and a 95% `low` and `high`."""
    _key: str | None = field(default="", repr=False, compare=False)
    """Where in a script's file the measured weights are; None if in several places."""
    _descriptors: dict[str, int] = field(
        default_factory=dict, init=False, repr=False, compare=False
    )

    def state_dict(self) -> dict[str, Any]:
        """The weights, on the CPU, even if a running sweep has since deleted them.

        Weights that hold NaN are refused.
        """
        state = self._read_weights()
        from .._base.nan import keys_with_nan

        if key := next(keys_with_nan(state), None):
            raise RungError(
                f"the weights of trial {self.trial} hold NaN, first in '{key}', so it seems to "
                f"have diverged. Choose another trial. If the NaN is meant, load {self.weights}."
            )
        return state

    def _read_weights(self) -> dict[str, Any]:
        if self.weights is None:
            raise RungError(
                f"trial {self.trial} has no weights: either `keep_trials` pruned them, or the "
                "script gave trial.epochs() no model"
            )
        if self.weights.name == "weights":
            return self._merged_shards(self.weights)
        if self._key is None:
            raise RungError(
                f"{self.weights} holds several models; choose with sweep.save(..., key=...)"
            )
        held = self._descriptors.get(self.weights.name)
        source = self.weights if held is None or self.weights.exists() else _path_of(held)
        if self._key or not self.weights.name.endswith(("weights.pt", ".safetensors")):
            # A script's file may hold much else, in classes that are not safe to load.
            return _converted(source, self._key or None)
        try:
            return (_read_safetensors if self.weights.suffix == ".safetensors" else _read)(source)
        except FileNotFoundError:
            raise RungError(f"{self.weights} has been replaced; ask the sweep again") from None

    def _merged_shards(self, folder: Path) -> dict[str, Any]:
        """Reads the files that are held open, if any are, since they outlast the folder."""
        with tempfile.TemporaryDirectory(prefix="rung-") as links:
            for name, descriptor in self._descriptors.items():
                Path(links, name).symlink_to(_path_of(descriptor))
            return _converted(links if self._descriptors else folder)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_descriptors": {}}  # A copy may outlive the descriptors.


def hold_weights_open(result: Result, shards: Sequence[str]) -> None:
    """`shards` are the catalog's: a folder that is being deleted would list only some."""
    if result.weights is None:
        return
    limit, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    if shards and len(os.listdir("/proc/self/fd")) + len(shards) >= limit // 2:
        return  # Holding this many files would use up the process's descriptors.
    for file in [result.weights / name for name in shards] or [result.weights]:
        result._descriptors[file.name] = descriptor = os.open(file, os.O_RDONLY)
        weakref.finalize(result, os.close, descriptor)


def result_from_json(entry: Mapping[str, Any], objects: Objects) -> Result:
    def config_of(holder: Mapping[str, Any]) -> dict[str, Any]:
        return objects.restored(readable_both_ways(holder["config"]))

    repeats, ancestry = entry.get("repeats"), entry.get("ancestry")
    return Result(
        trial=entry["trial"],
        epoch=entry["epoch"],
        metrics=from_json(entry["metrics"]),
        config=config_of(entry),
        weights=Path(entry["weights"]) if entry["weights"] else None,
        checkpoint=Path(entry["checkpoint"]) if entry["checkpoint"] else None,
        notes=entry.get("notes") or {},
        step=entry.get("step"),
        baseline=entry.get("baseline"),
        against_baseline=entry.get("against_baseline"),
        _key=entry.get("weights_key", ""),
        repeats=repeats and {**repeats, **{key: _spread(repeats[key]) for key in ("mean", "std")}},
        ancestry=ancestry and [{**stretch, "config": config_of(stretch)} for stretch in ancestry],
    )


def _spread(metrics: Mapping[str, Any]) -> dict[str, float]:
    return from_json({name: "nan" if value is None else value for name, value in metrics.items()})


def _path_of(descriptor: int) -> str:
    return f"/proc/{os.getpid()}/fd/{descriptor}"


def _converted(source: Path | str, key: str | None = None) -> dict[str, Any]:
    """Has the `rung` program make a plain state dict of it."""
    with tempfile.TemporaryDirectory(prefix="rung-") as folder:
        plain = Path(folder, "weights.pt")
        output_of("weights", "convert", source, plain, "--keep-keys", key=key)
        return dict(_read(plain))


def _read(source: Path | str) -> dict[str, Any]:
    import torch

    state: dict[str, Any] = torch.load(source, map_location="cpu", weights_only=True)
    return state


def _read_safetensors(source: Path | str) -> dict[str, Any]:
    try:
        from safetensors.torch import load_file
    except ImportError:
        raise RungError("reading these weights needs `pip install safetensors`") from None
    return dict(load_file(source))
