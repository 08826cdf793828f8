"""Notes each evaluation of a model, with the weights that it ran on."""

from __future__ import annotations

import dataclasses
import functools
import sys
from collections.abc import Iterator, Sequence
from types import FrameType
from typing import Any

import torch
from torch.nn import Module

from . import models
from .evaluations import Evaluation, History, Known, Now, Origin, Value
from .models import Part
from .parts import Parts
from .variables import Births, named_values

# A call that is made so many times at every step, with nothing shown, is a piece of training.
_CALLS_TO_TELL_TRAINING = 32
_MOST_STEPS_BETWEEN_THEM = 4
# Some scripts swap an average in only while they validate, or show the value much later. Until it
# is known whether this one does, small models are copied as they are evaluated.
_LARGEST_CAUTIOUS_COPY = 256 << 20
_CAUTIOUS_COPIES = 2


@dataclasses.dataclass
class _Site:
    """A place in the script that runs a module without training it."""

    steps: int = -1
    in_a_row: int = 0
    gives_values: bool = False


def _frames_from(frame: FrameType | None) -> Iterator[FrameType]:
    while frame is not None:
        yield frame
        frame = frame.f_back


def _path_of(frame: FrameType) -> tuple[Any, ...]:
    return tuple((each.f_code, each.f_lineno, each.f_lasti) for each in _frames_from(frame))[::-1]


def _is_same_statement(first: tuple[Any, ...], second: tuple[Any, ...]) -> bool:
    """As in `a, b = validate(x), validate(y)`, where no variable holds `a` yet."""
    return next((one[:2] == other[:2] for one, other in zip(first, second) if one != other), False)


class Rounds:
    """Every method that takes `steps` takes those that have been made so far."""

    def __init__(self, parts: Parts) -> None:
        self.open: list[Evaluation] = []
        """The round since the last step."""
        self._parts = parts
        self._history = History()
        self._births = Births()
        self._phase = 0
        self._sites: dict[object, _Site] = {}
        self._open_sites: list[_Site] = []
        self._skipped: _Site | None = None
        # The script may have let go of its model and its variables by the time that it ends.
        self._held: list[Module] = []
        self._caller: FrameType | None = None
        self._last_call: tuple[int, int] | None = None
        self._outer: FrameType | None = None  # Of the function that both trains and evaluates.
        self._copies_left = _CAUTIOUS_COPIES
        self._weights_move = False

    def is_next_batch(self, module: Module, caller: FrameType) -> bool:
        return caller is self._caller and (id(module), caller.f_lasti) == self._last_call

    def on_loading(self) -> None:
        self._last_call = None

    def how_it_goes_on(self, module: Module, caller: FrameType) -> str | None:
        """How a call continues the evaluation: in the very `loop`, or by the same calls `again`."""
        if self.is_next_batch(module, caller):
            return "loop"
        return "again" if self.open and self.open[-1].path == _path_of(caller) else None

    def on_call(self, part: Part, module: Module, caller: FrameType, steps: int) -> None:
        place = (id(module), caller.f_code, caller.f_lasti, torch.is_grad_enabled())
        site = self._sites.get(place) or self._sites.setdefault(place, _Site())
        if site.steps != steps:
            is_close = steps - site.steps <= _MOST_STEPS_BETWEEN_THEM
            site.steps, site.in_a_row = steps, site.in_a_row + 1 if is_close else 0
        if site.in_a_row > _CALLS_TO_TELL_TRAINING and not site.gives_values:
            if not part.is_frozen:
                self._history.skipped_at, self._skipped = steps, site
            return
        if not self._has_seen(part):
            self._look_at(part, caller, steps)
            self._open_sites.append(site)
            self._held.append(module)
        self._caller, self._last_call = caller, (id(module), caller.f_lasti)

    def _has_seen(self, part: Part) -> bool:
        for evaluation in reversed(self.open):
            look = evaluation.looks.get(part)
            if look is not None:
                if part is next(iter(evaluation.looks)) and look.has_moved():
                    return False
                # With two models taking turns, there is no telling which a number came from.
                evaluation.is_distinct &= evaluation is self.open[-1]
                return True
            if any(id(part.module) in other.members for other in evaluation.looks):
                return True
        return False

    def _look_at(self, part: Part, caller: FrameType, steps: int) -> None:
        look = part.look()
        if not self.open:
            self._parts.look_again()
        if part.earlier and part.earlier[0] < steps:
            part.is_frozen = part.earlier[1] == look.marks and not self._parts.is_trained(part)
        part.earlier = (steps, look.marks)
        if part.holders is None:
            part.find_holders(named_values(caller))
        if not self.open or any(self._parts.are_rivals(part, o) for o in self.open[-1].looks):
            self._begin_evaluation(caller, steps)
        evaluation = self.open[-1]
        evaluation.looks[part] = look
        is_cautious = self._copies_left > 0 and look.bytes <= _LARGEST_CAUTIOUS_COPY
        if steps and (self._weights_move or is_cautious) and self._has_subject(evaluation):
            owners = self._owners(evaluation)
            if owners.keys() != (evaluation.copy or {}).keys():
                evaluation.copy = models.states_of(owners, copy=True)

    def _has_subject(self, evaluation: Evaluation) -> bool:
        """False if only a teacher has run, or a frozen encoder."""
        return not self._parts.in_training or bool(self._parts.subjects_among(evaluation.looks))

    def _begin_evaluation(self, caller: FrameType, steps: int) -> None:
        path = _path_of(caller)
        has_results = self._births.note(named_values(caller), self._phase)
        if self.open:
            earlier = self.open[-1]
            earlier.is_distinct &= has_results and not _is_same_statement(earlier.path, path)
            self._births.note(named_values(self._caller), self._phase)
        self._phase += 1
        self.open.append(Evaluation(self._phase, steps, path))
        self._history.add(self.open[-1])

    def close(self, steps: int) -> None:
        """Training goes on."""
        history = self._history
        self._copies_left -= any(each.copy for each in self.open)
        if not steps and not self.open:
            self._births.note(self._variables(), self._phase)
        if self.open and history.round_at(steps):
            self._births.note(self._variables(), self._phase)
            if any(map(self._has_subject, self.open)):
                for earlier in history.latest()[: -len(self.open)]:
                    earlier.copy = None
            else:
                del history.unclaimed[-len(self.open) :]
        if self._caller is not None:
            running = set(_frames_from(sys._getframe()))
            self._outer = next((f for f in _frames_from(self._caller) if f in running), None)
        self._parts.look_again()
        self._phase += 1
        self.open, self._open_sites, self._held, self._caller = [], [], [], None

    def _variables(self) -> list[tuple[str, object]]:
        return named_values(sys._getframe(), self._caller, self._outer)

    def _subjects(self, evaluation: Evaluation) -> list[Part]:
        return self._parts.subjects_among(evaluation.looks) or [*evaluation.looks]

    def _owners(self, evaluation: Evaluation) -> dict[str, Module]:
        """Empty if its weights cannot be saved."""
        parts = self._subjects(evaluation)
        are_there = all(evaluation.looks[part].marks and part.module is not None for part in parts)
        return models.owners_of(parts) if parts and are_there and self._parts.are_whole() else {}

    # What rung asks

    def trace(self, values: Sequence[Value], steps: int, *, is_closing: bool) -> list[Origin]:
        @functools.cache
        def known() -> Known:
            variables = self._variables()
            self._births.note(variables, self._phase)
            return self._births.known(variables)

        if self._skipped is not None and self._history.skipped_at == steps and not self.open:
            self._skipped.gives_values = True
        origins = self._history.trace(values, Now(steps, self._phase, is_closing, known))
        if not any(origin.is_of_training for origin in origins):
            return origins
        trained = filter(self._parts.is_trained, self._parts.in_training.values())
        present = [Evaluation(self._phase, steps, (), {part: part.look() for part in trained})]
        return [Origin(steps, present, True) if o.is_of_training else o for o in origins]

    def marks_of(self, origin: Origin) -> frozenset[str]:
        marks = [each.looks[p].marks for each in origin.evaluations for p in self._subjects(each)]
        return frozenset().union(*marks) if all(marks) else frozenset()

    def claim(self, claimed: int, steps: int) -> None:
        for evaluation in self._history.round_at(claimed):
            looks = evaluation.looks.values()
            self._weights_move |= claimed < steps or any(look.has_moved() for look in looks)
        if claimed == steps:
            self._births.note(self._variables(), self._phase)
            for site in self._open_sites:
                site.gives_values = True
        self._history.claim(claimed)

    def save(self, origin: Origin, tokenizer: Any, folder: str) -> None:
        """rung checks that they are the right weights, since the model may have moved on."""
        if len(origin.evaluations) == 1 and (owners := self._owners(origin.evaluations[0])):
            states = origin.evaluations[0].copy or models.states_of(owners, copy=False)
            models.save(owners, states, tokenizer, folder)
