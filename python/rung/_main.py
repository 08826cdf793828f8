"""The life of a rank process: trial after trial, until the worker hangs up."""

from __future__ import annotations

import contextlib
import gc
import os
import sys
from collections.abc import Mapping
from typing import Any, Callable, NoReturn

from . import _process_group
from ._channel import Channel, Message, Worker
from ._config import merged
from ._errors import RungError, is_lost_peer, is_storage_failure
from ._seeds import seed_generators
from ._trial import Trial

_PROTOCOL = 1
_LONGEST_ERROR = 1_000
_LONGEST_TRACEBACK = 64_000

Train = Callable[[Trial], object]


def main(train: Train, defaults: Mapping[str, Any] | None = None) -> None:
    """Calls train(trial) for each trial that the sweep gives this process, then exits.

    Outside a sweep, it runs one trial and returns: `python train.py lr=0.01 --epochs 2`.
    `defaults` are the values for whatever the sweep's space, or that command line, leaves out.
    """
    if sys._getframe(1).f_globals.get("__name__") == "__mp_main__":
        return  # A data loader's worker is importing the script, and is no rank.
    # Taken out, so that no child process takes itself for this rank.
    descriptor = os.environ.pop("RUNG_TRIAL_FD", None)
    if descriptor is not None:
        _serve(Channel(int(descriptor)), train, defaults or {})

    from ._standalone import standalone_trial

    with standalone_trial(sys.argv[1:], defaults or {}) as (worker, message):
        _run_trial(worker, message, train)


def _serve(channel: Channel, train: Train, defaults: Mapping[str, Any]) -> NoReturn:
    gc.freeze()  # Spares every later collection a walk through all of PyTorch.
    outcome: Message = {"type": "hello", "protocol": _PROTOCOL}
    while True:
        message = channel.ask(outcome)
        message["config"] = merged(defaults, message["config"])
        try:
            _run_trial(channel, message, train)
            outcome = {"type": "done"}
        except Exception as error:
            if message["world_size"] > 1 and is_lost_peer(error):
                raise  # A trial is tried again after an exit, but not after a failure.
            # We then wait to be ended, so that no other rank trips over our leaving.
            outcome = _failure(error)
        for stream in (sys.stdout, sys.stderr):
            with contextlib.suppress(OSError, ValueError):
                stream.flush()


def _run_trial(worker: Worker, message: Message, train: Train) -> None:
    _process_group.prepare(message)
    trial = Trial(worker, message)
    seed_generators(trial.seed)
    train(trial)
    trial._finish()
    del trial
    _process_group.release()


def _failure(error: Exception) -> Message:
    import traceback

    summary = " ".join(str(error).split())
    if not isinstance(error, RungError):
        summary = f"{type(error).__name__}: {summary}" if summary else type(error).__name__
    return {
        "type": "failed",
        "error": summary[:_LONGEST_ERROR],
        "traceback": traceback.format_exc()[-_LONGEST_TRACEBACK:],
        "storage": is_storage_failure(error),
    }
