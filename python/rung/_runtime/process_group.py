"""Lets torch.distributed start afresh, trial after trial, in one process."""

from __future__ import annotations

import os
import sys

from .._base.channel import Message
from .._base.imports import when_imported
from .._base.pytorch import has_process_group
from .store_address import confine_store


def prepare(trial: Message) -> None:
    """Sets what torchrun would. Lightning deletes some of it at the end of every fit."""
    os.environ.update(
        RANK=str(trial["rank"]),
        WORLD_SIZE=str(trial["world_size"]),
        LOCAL_RANK=str(trial["local_rank"]),
        LOCAL_WORLD_SIZE=str(trial["local_world_size"]),
    )
    os.environ.update(trial["environment"])
    when_imported("torch", "store", confine_store)


def release() -> None:
    """Destroys the trial's process group."""
    if has_process_group():
        sys.modules["torch.distributed"].destroy_process_group()
