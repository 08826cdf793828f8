"""The life of a rank process: trial after trial, until the worker hangs up."""

from __future__ import annotations

import atexit
import contextlib
import functools
import gc
import os
import sys
from collections.abc import Mapping
from typing import Any, Callable, NoReturn

from .._base import nesting
from .._base.channel import Channel, Message, Worker
from .._base.config import resolved
from .._base.errors import RungError, SweepFault, failure_message, is_lost_peer
from .._base.imports import when_imported
from .._base.notes import is_number, split_result
from . import process_group
from .attempt import USUAL_METRIC, Attempt, TrialOver
from .memory import Memory
from .seeds import seed_generators
from .trial import Trial

_PROTOCOL = 1

Train = Callable[[Trial], object]

_children: dict[Attempt, Any] = {}  # The running trial's mutations, if it begins from its parent.


def main(train: Train, defaults: Mapping[str, Any] | None = None) -> None:
    """Calls train(trial) for each trial that the sweep gives this process, then exits.

    Outside a sweep, it runs one trial and returns: `python train.py lr=0.01 --epochs 2`.
    `defaults` are the values for whatever the sweep's space, or that command line, leaves out.
    The script may have argparse options and a --help of its own.
    """
    if sys._getframe(1).f_globals.get("__name__") == "__mp_main__":
        return  # A data loader's worker is importing the script, and is no rank.
    # Taken out, so that no child process takes itself for this rank.
    descriptor = os.environ.pop("RUNG_TRIAL_FD", None)
    if descriptor is not None:
        _serve(Channel(int(descriptor)), train, defaults or {})
    nesting.refuse_inside_trial("rung.main()")

    from .standalone import standalone_trial

    with standalone_trial(train, defaults or {}) as (worker, message):
        exited = _run_trial(worker, message, train)
    process_group.release()
    if exited:
        raise SystemExit(0)


def _serve(channel: Channel, train: Train, defaults: Mapping[str, Any]) -> NoReturn:
    from .initial_settings import InitialSettings

    nesting.mark_as_trial()
    settings, memory = InitialSettings(), Memory()
    # Memory freezes the script's globals, and a file left open among them would never be flushed.
    atexit.register(gc.unfreeze)
    outcome: Message = {"type": "hello", "protocol": _PROTOCOL}
    while True:
        message = channel.ask(outcome)
        try:
            message["config"] = resolved(defaults, message["config"])
            _run_trial(channel, message, train)
            _flush()  # The trial may have streams of its own, which restore() drops.
            settings.restore()
            memory.release()  # First, since wrappers in reference cycles hold the group's sockets.
            process_group.release()
            outcome = {"type": "done"}
        except Exception as error:
            if message["world_size"] > 1 and is_lost_peer(error):
                raise  # A trial is tried again after an exit, but not after a failure.
            # This rank then waits to be killed. If it exited, the others would fail first.
            outcome = failure_message(error)
        _flush()


def _flush() -> None:
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(OSError, ValueError, AttributeError):
            stream.flush()


def _run_trial(worker: Worker, message: Message, train: Train) -> bool:
    process_group.prepare(message)
    attempt = Attempt(worker, message)
    if mutations := message.get("mutations"):
        _children[attempt] = mutations
        when_imported("torch", "mutations", _guard_mutations)
    try:
        return call_train(train, attempt)
    finally:
        _children.clear()
        attempt.close()


@functools.cache
def _guard_mutations(torch: Any) -> None:
    from .parents_values import watch_optimizers

    def refuse(why: str) -> NoReturn:
        raise SweepFault(why)

    def mutations() -> Any:
        # trial.epochs() keeps a child's values by itself.
        return next((each for child, each in _children.items() if not child.has_objects), {})

    watch_optimizers(torch, mutations, refuse)


def call_train(train: Train, attempt: Attempt) -> bool:
    """Returns whether train() left by sys.exit(0), which after a report is as good as a return."""
    seed_generators(attempt.seed)
    process, exited, returned = os.getpid(), False, None
    try:
        returned = train(Trial(attempt))
    except TrialOver:
        pass
    except SystemExit as leaving:
        if not (attempt.has_reported and os.getpid() == process and _is_done(leaving)):
            raise
        exited = True
    if attempt.has_reported:
        _note_result(attempt, returned)
    elif not attempt.has_objects and (returned is not None or attempt.world_size > 1):
        _report_result(attempt, returned)
    else:
        raise attempt.no_report("the training function returned")
    if attempt.holds_report:
        attempt.end_epoch(last=True)
    return exited


def _report_result(attempt: Attempt, returned: object) -> None:
    if is_number(returned):
        returned = {attempt.metric or USUAL_METRIC: returned}
    elif returned is None:
        returned = {}  # Another rank may have the result.
    elif not isinstance(returned, Mapping):
        raise RungError(
            f"the training function returned a {type(returned).__name__}. Return a number, or a "
            "dict of them by name, or call trial.report."
        )
    metrics, notes = split_result(returned, attempt.metric)
    attempt.note(notes)
    attempt.hold_report(metrics)


def _note_result(attempt: Attempt, returned: object) -> None:
    """What is returned after reports belongs to no epoch's weights, and so is no metric."""
    is_paused = attempt.is_over and not attempt.finished
    notes = {"returned": returned} if is_number(returned) else returned
    if isinstance(notes, Mapping) and not is_paused:
        with contextlib.suppress(RungError):  # Such as a state dict, which is too large.
            attempt.note(notes)


def _is_done(leaving: SystemExit) -> bool:
    """Whether the script exited by itself, and not for a signal or a closed channel."""
    # Lightning answers SIGTERM with a subclass, and Channel raises one if the worker has gone.
    if type(leaving) is not SystemExit or leaving.code not in (0, None):
        return False
    step = leaving.__traceback__
    while step is not None and step.tb_next is not None:
        # A signal's handler is known by its argument: the frame that it interrupted.
        for value in step.tb_next.tb_frame.f_locals.values():
            if any(each is step.tb_frame for each in (value if type(value) is tuple else [value])):
                return False
        step = step.tb_next
    return True
