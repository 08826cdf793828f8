"""A running trial's checkpoints: kept as CheckpointConfig says, and handed to rung to commit."""

from __future__ import annotations

import math
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .._notes import is_number
from ._rules import Rules, flat
from ._trial_folder import CARRIED, TrialFolder, link_or_copy


def best_of(results: Mapping[int, Mapping[str, Any]], rules: Rules) -> list[int]:
    """The iterations whose checkpoints CheckpointConfig wants, from flat results; the best last."""

    def merit(iteration: int) -> tuple[float, int]:
        if rules.keep_by is None:
            return 0, iteration
        value = results[iteration].get(rules.keep_by)
        if value is None or not is_number(value) or math.isnan(value):
            return -math.inf, iteration
        return float(value) * (1 if rules.keep_order == "max" else -1), iteration

    return sorted(results, key=merit)[-(rules.num_to_keep or len(results)) :]


class CheckpointKeeper:
    def __init__(
        self, folder: TrialFolder, rules: Rules, earlier: Mapping[int, Mapping[str, Any]]
    ) -> None:
        self._folder, self._rules = folder, rules
        self._results = {each: flat(earlier.get(each, {})) for each in folder.checkpoints()}
        self._latest: int | None = None

    @property
    def latest(self) -> Path | None:
        return None if self._latest is None else self._folder.checkpoint(self._latest)

    def restore(self, committed: Path | None, epoch: int) -> int:
        """Takes over rung's verified checkpoint of that epoch. Returns the iteration it is of."""
        if committed is None:
            return 0
        if not (committed / CARRIED).exists():
            self._folder.keep(epoch, committed, link=True)
        elif not (epoch := self._unpack(committed / CARRIED)):
            return 0
        self._results.setdefault(epoch, {})
        self._latest = epoch
        return epoch

    def add(self, iteration: int, files: Path, result: Mapping[str, Any]) -> Path:
        if files == self._folder.checkpoint(iteration):  # The function has chosen our very name.
            kept = files
        else:
            kept = self._folder.keep(iteration, files, link=False)
        self._results[iteration], self._latest = dict(result), iteration
        return kept

    def offer(self, iteration: int, staging: Path) -> None:
        """Fills the folder that rung will commit with this iteration's report."""
        if self.latest and self._latest == iteration:
            shutil.copytree(self.latest, staging, copy_function=link_or_copy, dirs_exist_ok=True)
        elif self._rules.is_round(iteration):
            import tarfile

            # Packed, so that nothing takes older weights for those that this epoch measured.
            with tarfile.open(staging / CARRIED, "w", dereference=True) as archive:
                if self.latest:
                    archive.add(self.latest, str(self._latest))

    def prune(self) -> None:
        """As in Ray, the latest stays even if it is not among the best."""
        if self._rules.num_to_keep is not None:
            for iteration in {*self._results} - {
                *best_of(self._results, self._rules),
                self._latest,
            }:
                shutil.rmtree(self._folder.checkpoint(iteration), ignore_errors=True)
                del self._results[iteration]

    def _unpack(self, carried: Path) -> int:
        """Returns the iteration of the checkpoint in it, or 0 if the function had saved none."""
        import tarfile
        import tempfile

        with tarfile.open(carried) as archive, tempfile.TemporaryDirectory() as scratch:
            archive.extraction_filter = getattr(tarfile, "data_filter", None)
            archive.extractall(scratch)
            for files in Path(scratch).iterdir():
                self._folder.keep(int(files.name), files, link=False)
                return int(files.name)
        return 0
