"""Follows a script's training and evaluations, and answers rung's questions about them.

The script waits while they talk. That is when a round of evaluation begins, when training goes on
after one, at its end, and at its first step or call after rung has seen a value in its output.
script/runner/witness_link.h has the messages.
"""

from __future__ import annotations

import functools
import sys
import threading
from collections.abc import Callable, Mapping
from types import FrameType
from typing import Any

import torch
from torch.nn import Module

from . import guard
from .channel import Channel
from .evaluations import Origin, Value
from .parts import Parts
from .rounds import Rounds
from .variables import as_float, named_values


def _never_raising(method: Callable[..., None]) -> Callable[..., None]:
    """An error in the method switches the witness off and is sent to rung. The script goes on."""

    @functools.wraps(method)
    def run(witness: Witness, *arguments: Any) -> None:
        if witness.is_off or not witness.lock.acquire(blocking=False):
            return
        try:
            method(witness, *arguments)
        except Exception as error:
            witness.switch_off(f"{type(error).__name__}: {error}")
        finally:
            witness.lock.release()

    return run


class Witness:
    def __init__(self) -> None:
        self.inside = False
        """A module is running, and those that it calls are of no interest."""
        self.steps_captured: int | None = None
        """Counts in place of the steps while a CUDA graph is being captured."""
        self.tokenizer: Any = None
        self.has_stepped = False
        """An optimizer has stepped, so backward passes no longer count as steps."""
        self.is_off = False
        self.lock = threading.Lock()
        self._channel: Channel | None = None
        self._attention: Any = b"\0"
        self._steps = 0
        self._parts = Parts()
        self._rounds = Rounds(self._parts)
        self._traced: list[Origin] = []

    # These three are called at every step, and mostly have nothing to do.

    def on_call(self, module: Module) -> None:
        if not (module._modules or module._parameters) or self.steps_captured is not None:
            return
        if not (module.training and torch.is_grad_enabled()):
            caller = sys._getframe(2)
            if self._attention[0] or not self._rounds.is_next_batch(module, caller):
                self.on_evaluating(module, caller)
        elif self._rounds.open or self._attention[0] or id(module) not in self._parts.in_training:
            self.on_training(module)

    def on_step(self, *, by_optimizer: bool = True) -> None:
        self.has_stepped, self.inside = by_optimizer, False  # One module may hold the whole loop.
        if self.steps_captured is not None:
            self.steps_captured += 1
            return
        if self._rounds.open or self._attention[0] or not self._steps:
            self.before_step()
        self._steps += 1

    def on_backward(self) -> None:
        """Without an optimizer, this is the only sign of training. But validation may need it."""
        if not (self._rounds.open and self._parts.optimizers):
            self.on_step(by_optimizer=False)

    @_never_raising
    def before_step(self) -> None:
        guard.has_trained = True
        self._end_round("training", trains=True)

    @_never_raising
    def on_optimizer(self, optimizer: torch.optim.Optimizer) -> None:
        self._parts.optimizers.add(optimizer)
        if self._channel is None:
            self._answer_rung("start")

    @_never_raising
    def on_training(self, module: Module) -> None:
        if part := self._parts.of(module):
            self._parts.in_training[id(module)] = part
            if self._rounds.open or self._attention[0]:
                self._end_round("training")
            if part.holders is None:
                part.find_holders(named_values(sys._getframe()))

    @_never_raising
    def on_evaluating(self, module: Module, caller: FrameType) -> None:
        part = self._parts.of(module)
        if part is None or torch._C._get_tracing_state():
            return
        if self._attention[0]:
            self._answer_rung("evaluation", goes_on=self._rounds.how_it_goes_on(module, caller))
        was_open = bool(self._rounds.open)
        self._rounds.on_call(part, module, caller, self._steps)
        if self._rounds.open and not was_open:
            self._answer_rung("start")

    @_never_raising
    def on_loading(self) -> None:
        """The evaluated weights are about to be replaced, as when a script restores its best."""
        if self._rounds.open:
            self._answer_rung("loading")
            self._rounds.on_loading()

    @_never_raising
    def on_metrics(self, metrics: Mapping[str, Any]) -> None:
        numbers = {str(k): repr(as_float(v)) for k, v in metrics.items() if hasattr(v, "__float__")}
        self._answer_rung("evaluation", metrics=numbers)

    @_never_raising
    def on_exit(self) -> None:
        if self._channel is not None:
            self._end_round("exit")

    def on_fork(self) -> None:
        if self._channel is not None:  # A loader's worker, which must not use the script's socket.
            self.switch_off()

    def switch_off(self, why: str = "") -> None:
        if self._channel is not None:
            self._channel.close(why)
        self.is_off, self._attention, self._rounds = True, b"\0", Rounds(self._parts)

    def _end_round(self, moment: str, **more: object) -> None:
        self._answer_rung(moment, **more)
        self._rounds.close(self._steps)
        self._traced = []

    def _answer_rung(self, moment: str, **more: object) -> None:
        if self._channel is None:
            self._channel = Channel.connect()
            if self._channel is None:
                return self.switch_off()
            self._attention = self._channel.attention
            # A forked child of multiprocessing runs these, and not atexit's.
            if (process := sys.modules.get("multiprocessing.process")) and process.parent_process():
                sys.modules["multiprocessing.util"].Finalize(None, self.on_exit, exitpriority=0)
        channel = self._channel
        channel.send({"at": moment, "steps": self._steps, **more})
        while (message := channel.receive()) is not None:
            if "go" in message:
                return None
            if "trace" in message:
                values = [_value_of(each, channel) for each in message["trace"]]
                origins = self._rounds.trace(values, self._steps, is_closing=moment == "exit")
                channel.send({"answer": [self._describe(origin) for origin in origins]})
            elif "claim" in message:
                self._rounds.claim(message["claim"], self._steps)
            else:
                channel.send({"answer": self._save(message["save"], message["folder"])})
        return self.switch_off()

    def _describe(self, origin: Origin) -> dict[str, Any]:
        self._traced.append(origin)
        return {
            "id": len(self._traced) - 1,
            "steps": origin.steps,
            "is_known": bool(origin.evaluations),
            "is_of_training": origin.is_of_training,
            "marks": sorted(self._rounds.marks_of(origin)),
        }

    def _save(self, traced: int, folder: str) -> str:
        try:
            self._rounds.save(self._traced[traced], self.tokenizer, folder)
        except Exception as error:
            return f"{type(error).__name__}: {error}"
        return ""


def _value_of(asked: dict[str, Any], channel: Channel) -> Value:
    source, number = asked.pop("source"), float(asked.pop("number"))
    is_timely = source == "framework" or (source == "line" and channel.is_output_direct())
    return Value(number, is_timely=is_timely, **asked)
