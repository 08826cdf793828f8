"""What rung does inside each Python that a trial starts. The Python need not have rung's package.

It needs only the standard library. At start-up it imports no module that Python has not loaded
by then, since that would take time and hide the user's modules of the same name.

    RUNG_FROZEN_CODE    A folder with the user's code as it was when the run began.
    RUNG_SCRIPT         Set in `script` sweeps. channel.py and guard.py list what comes with it.
    RUNG_MUTATIONS      Under PBT, the `mutations` of the trial protocol.
    RUNG_DETERMINISTIC  Set under `rung check --pause` on a GPU.
"""

from __future__ import annotations

import os

from . import frozen
from .imports import when_imported
from .store_address import confine_store

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def start() -> None:
    frozen.install()
    when_imported("torch", "store", confine_store)
    if "RUNG_SCRIPT" in os.environ:
        from . import guard

        guard.install()
        when_imported("torch", "witness", _watch)
    if "RUNG_DETERMINISTIC" in os.environ:
        when_imported("torch", "deterministic", _make_deterministic)


def _watch(_: object) -> None:
    from . import hooks

    hooks.install()


def _make_deterministic(torch: Any) -> None:
    torch.use_deterministic_algorithms(True, warn_only=True)
    # Scripts often ask for the quickest kernels, which are not the same in every run.
    type(torch.backends.cudnn).benchmark = property(lambda _: False, lambda *_: None)
