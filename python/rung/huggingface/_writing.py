"""Has the large files of the Trainer's checkpoint written while it trains on."""

from __future__ import annotations

import contextlib
import functools
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .._base.errors import writing_checkpoint
from .._checkpoints.host_memory import memory_to_spare
from .._checkpoints.snapshot import Snapshot, size_of
from .._checkpoints.writer import Writer
from .._integration.replacing import hooked

# The functions that put tensors in a file, under the names by which the libraries call them.
_SAVERS = {
    "torch": "save",
    "safetensors.torch": "save_file",
    "transformers.modeling_utils": "safe_save_file",
    "peft.peft_model": "safe_save_file",
}


class BackgroundFiles:
    """The Trainer still decides what goes in which file. Only the writing is delayed."""

    def __init__(self, trainer: Any, writer: Writer) -> None:
        self._trainer = trainer
        self._writer = writer
        self._snapshots: dict[Path, Snapshot] = {}  # By the file's place in a checkpoint.

    @contextlib.contextmanager
    def saving_into(self, folder: Path) -> Iterator[None]:
        self._writer.wait()  # One checkpoint at a time is held in memory.
        savers = _SAVERS if self._uses_library_methods() else {}
        save_later = functools.partial(self._save_later, folder)
        with contextlib.ExitStack() as stack:
            for module_name, name in savers.items():
                if getattr(module := sys.modules.get(module_name), name, None):
                    stack.enter_context(hooked(module, name, save_later))
            yield

    def _uses_library_methods(self) -> bool:
        """A method of the user's own may read or move a file as soon as it has saved it."""
        trainer = self._trainer
        methods = [trainer.save_model, trainer._save, trainer._save_optimizer_and_scheduler]
        models = (each for each in trainer.model.modules() if hasattr(each, "save_pretrained"))
        methods += [model.save_pretrained for model in models]
        modules = (getattr(method, "__module__", "") for method in methods)
        return all(module.startswith(("transformers.", "peft.")) for module in modules)

    def _save_later(self, folder: Path, save: Any, /, *arguments: Any, **options: Any) -> None:
        copy = self._copy_for(folder, *arguments[:2])
        if copy is None:
            save(*arguments, **options)
            return

        def write() -> None:
            with writing_checkpoint():
                save(copy.state, *arguments[1:], **options)

        self._writer.submit(write, copy.size)

    def _copy_for(self, folder: Path, state: Any = None, path: Any = None) -> Snapshot | None:
        """None for a file that is small, not the checkpoint's, or too large for the memory left."""
        if not (isinstance(path, (str, os.PathLike)) and Path(path).is_relative_to(folder)):
            return None
        name, size = Path(path).relative_to(folder), size_of(state)
        if not self._writer.defers(size):
            return None
        recycled = self._snapshots.get(name)
        if recycled is None and size > memory_to_spare():
            return None
        self._snapshots[name] = Snapshot(state, recycled)
        return self._snapshots[name]
