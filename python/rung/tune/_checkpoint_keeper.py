"""A running trial's checkpoints: kept as CheckpointConfig says, and handed to rung to commit."""

from __future__ import annotations

import math
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .._base.notes import is_number
from ._rules import Rules, flat
from ._trial_folder import EARLIER_CHECKPOINT, NUMBER_FILE, TrialFolder, link_or_copy, number_of


def reports_to_keep(results: Mapping[int, Mapping[str, Any]], rules: Rules) -> list[int]:
    """The reports whose checkpoints CheckpointConfig wants, from flat results; the best last."""

    def merit(number: int) -> tuple[float, int]:
        if rules.keep_by is None:
            return 0, number
        value = results[number].get(rules.keep_by)
        if value is None or not is_number(value) or math.isnan(value):
            return -math.inf, number
        return float(value) * (1 if rules.keep_order == "max" else -1), number

    return sorted(results, key=merit)[-(rules.num_to_keep or len(results)) :]


class CheckpointKeeper:
    def __init__(
        self, folder: TrialFolder, rules: Rules, committed: Path | None, epoch: int
    ) -> None:
        """Rewinds the folder to `committed`, rung's checkpoint of `epoch`, or else empties it."""
        self._folder, self._rules = folder, rules
        self.number = 0
        """The number of the latest report that had a checkpoint; 0 if none had."""
        if committed and (committed / EARLIER_CHECKPOINT).exists():
            self.number = self._unpack(committed / EARLIER_CHECKPOINT)
        elif committed:
            self.number = number_of(committed, epoch)
            folder.keep(self.number, committed, link=True)
        folder.rewind(self.number)
        earlier = folder.results()
        self._results = {each: flat(earlier.get(each, {})) for each in folder.checkpoints()}
        self._offered = self.number

    @property
    def latest(self) -> Path | None:
        return self._folder.checkpoint(self.number) if self.number else None

    def add(self, number: int, files: Path, result: Mapping[str, Any]) -> Path:
        if files == self._folder.checkpoint(number):  # The function has saved there itself.
            kept = files
        else:
            kept = self._folder.keep(number, files, link=False)
        self._results[number], self.number = dict(result), number
        return kept

    def offer(self, number: int, epoch: int, staging: Path) -> None:
        """Fills `staging`, which rung will commit as `epoch`, for the report with that number."""
        if number in self._results:
            files = self._folder.checkpoint(number)
            shutil.copytree(files, staging, copy_function=link_or_copy, dirs_exist_ok=True)
            if number != epoch or not any(files.iterdir()):  # rung ignores an empty folder.
                (staging / NUMBER_FILE).write_text(str(number))
        elif self.latest and (self._rules.is_round(epoch) or self._offered < self.number):
            import tarfile

            # Packed, so that no command mistakes these weights for the ones of this epoch.
            with tarfile.open(staging / EARLIER_CHECKPOINT, "w", dereference=True) as archive:
                archive.add(self.latest, str(self.number))
        self._offered = self.number

    def prune(self) -> None:
        """As in Ray, the latest stays even if it is not among the best."""
        if self._rules.num_to_keep is not None:
            for number in {*self._results} - {
                *reports_to_keep(self._results, self._rules),
                self.number,
            }:
                shutil.rmtree(self._folder.checkpoint(number), ignore_errors=True)
                del self._results[number]

    def _unpack(self, packed: Path) -> int:
        """Returns the number of the checkpoint in it, or 0 if it is empty."""
        import tarfile
        import tempfile

        with tarfile.open(packed) as archive, tempfile.TemporaryDirectory() as scratch:
            archive.extraction_filter = getattr(tarfile, "data_filter", None)
            archive.extractall(scratch)
            for files in Path(scratch).iterdir():
                self._folder.keep(int(files.name), files, link=False)
                return int(files.name)
        return 0
