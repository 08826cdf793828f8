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
from .variables import NumberPhases, named_values

# A call that is made at this many steps in a row, and never leads to a value, is part of training.
_CALLS_THAT_MEAN_TRAINING = 32
_MOST_STEPS_BETWEEN_THEM = 4
# Some scripts swap an average in only while they validate, or show the value much later. Until it
# is known whether this one does, small models are copied as they are evaluated.
_LARGEST_EARLY_COPY = 256 << 20
_EARLY_COPIES = 2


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
    """In each method, `steps` is the number of optimizer steps so far."""

    def __init__(self, parts: Parts) -> None:
        self.open: list[Evaluation] = []
        """The evaluations since the last step."""
        self._parts = parts
        self._history = History()
        self._number_phases = NumberPhases()
        self._phase = 0
        self._sites: dict[object, _Site] = {}
        self._open_sites: list[_Site] = []
        self._skipped: _Site | None = None
        # References that keep the model and the variables alive until the script's exit.
        self._held: list[Module] = []
        self._caller: FrameType | None = None
        self._last_call: tuple[int, int] | None = None
        self._outer: FrameType | None = None  # Of the function that both trains and evaluates.
        self._copies_left = _EARLY_COPIES
        self._weights_move = False

    def is_next_batch(self, module: Module, caller: FrameType) -> bool:
        return caller is self._caller and (id(module), caller.f_lasti) == self._last_call

    def on_loading(self) -> None:
        self._last_call = None

    def how_it_goes_on(self, module: Module, caller: FrameType) -> str | None:
        """How a call continues the evaluation: its next batch (`loop`), or a repeat (`again`)."""
        if self.is_next_batch(module, caller):
            return "loop"
        return "again" if self.open and self.open[-1].path == _path_of(caller) else None

    def on_call(self, part: Part, module: Module, caller: FrameType, steps: int) -> None:
        place = (id(module), caller.f_code, caller.f_lasti, torch.is_grad_enabled())
        site = self._sites.get(place) or self._sites.setdefault(place, _Site())
        if site.steps != steps:
            is_close = steps - site.steps <= _MOST_STEPS_BETWEEN_THEM
            site.steps, site.in_a_row = steps, site.in_a_row + 1 if is_close else 0
        if site.in_a_row > _CALLS_THAT_MEAN_TRAINING and not site.gives_values:
            if not part.is_frozen:
                self._history.skipped_at, self._skipped = steps, site
            return
        if not self._has_seen(part):
            self._record(part, caller, steps)
            self._open_sites.append(site)
            self._held.append(module)
        self._caller, self._last_call = caller, (id(module), caller.f_lasti)

    def _has_seen(self, part: Part) -> bool:
        for evaluation in reversed(self.open):
            weights = evaluation.weights.get(part)
            if weights is not None:
                if part is next(iter(evaluation.weights)) and weights.has_moved():
                    return False
                # With two models taking turns, there is no telling which a number came from.
                evaluation.is_distinct &= evaluation is self.open[-1]
                return True
            if any(id(part.module) in other.members for other in evaluation.weights):
                return True
        return False

    def _record(self, part: Part, caller: FrameType, steps: int) -> None:
        weights = part.weight_marks()
        if not self.open:
            self._parts.forget_what_is_trained()
        if part.earlier and part.earlier[0] < steps:
            part.is_frozen = part.earlier[1] == weights.marks and not self._parts.is_trained(part)
        part.earlier = (steps, weights.marks)
        if part.holders is None:
            part.find_holders(named_values(caller))
        latest = self.open[-1].weights if self.open else {}
        if not self.open or any(self._parts.are_alternatives(part, other) for other in latest):
            self._begin_evaluation(caller, steps)
        evaluation = self.open[-1]
        evaluation.weights[part] = weights
        is_early = self._copies_left > 0 and weights.bytes <= _LARGEST_EARLY_COPY
        if steps and (self._weights_move or is_early) and self._has_learner(evaluation):
            owners = self._owners(evaluation)
            if owners.keys() != (evaluation.copy or {}).keys():
                evaluation.copy = models.states_of(owners, copy=True)

    def _has_learner(self, evaluation: Evaluation) -> bool:
        """False if only a teacher has run, or a frozen encoder."""
        return not self._parts.in_training or bool(self._parts.learners_among(evaluation.weights))

    def _begin_evaluation(self, caller: FrameType, steps: int) -> None:
        path = _path_of(caller)
        has_results = self._number_phases.note(named_values(caller), self._phase)
        if self.open:
            earlier = self.open[-1]
            earlier.is_distinct &= has_results and not _is_same_statement(earlier.path, path)
            self._number_phases.note(named_values(self._caller), self._phase)
        self._phase += 1
        self.open.append(Evaluation(self._phase, steps, path))
        self._history.add(self.open[-1])

    def close(self, steps: int) -> None:
        """Ends the round, when training goes on."""
        history = self._history
        self._copies_left -= any(each.copy for each in self.open)
        if not steps and not self.open:
            self._number_phases.note(self._variables(), self._phase)
        if self.open and history.round_at(steps):
            self._number_phases.note(self._variables(), self._phase)
            if any(map(self._has_learner, self.open)):
                for earlier in history.latest()[: -len(self.open)]:
                    earlier.copy = None
            else:
                del history.unclaimed[-len(self.open) :]
        if self._caller is not None:
            running = set(_frames_from(sys._getframe()))
            self._outer = next((f for f in _frames_from(self._caller) if f in running), None)
        self._parts.forget_what_is_trained()
        self._phase += 1
        self.open, self._open_sites, self._held, self._caller = [], [], [], None

    def _variables(self) -> list[tuple[str, object]]:
        return named_values(sys._getframe(), self._caller, self._outer)

    def _learners(self, evaluation: Evaluation) -> list[Part]:
        return self._parts.learners_among(evaluation.weights) or [*evaluation.weights]

    def _owners(self, evaluation: Evaluation) -> dict[str, Module]:
        """Empty if its weights cannot be saved."""
        parts = self._learners(evaluation)
        are_there = all(
            evaluation.weights[part].marks and part.module is not None for part in parts
        )
        return models.owners_of(parts) if parts and are_there and self._parts.are_whole() else {}

    # What rung asks

    def trace(self, values: Sequence[Value], steps: int, *, is_closing: bool) -> list[Origin]:
        @functools.cache
        def known() -> Known:
            variables = self._variables()
            self._number_phases.note(variables, self._phase)
            return self._number_phases.known(variables)

        if self._skipped is not None and self._history.skipped_at == steps and not self.open:
            self._skipped.gives_values = True
        origins = self._history.trace(values, Now(steps, self._phase, is_closing, known))
        if not any(origin.is_of_training for origin in origins):
            return origins
        trained = filter(self._parts.is_trained, self._parts.in_training.values())
        present = [
            Evaluation(self._phase, steps, (), {part: part.weight_marks() for part in trained})
        ]
        return [Origin(steps, present, True) if o.is_of_training else o for o in origins]

    def marks_of(self, origin: Origin) -> frozenset[str]:
        marks = [each.weights[p].marks for each in origin.evaluations for p in self._learners(each)]
        return frozenset().union(*marks) if all(marks) else frozenset()

    def claim(self, claimed: int, steps: int) -> None:
        for evaluation in self._history.round_at(claimed):
            seen = evaluation.weights.values()
            self._weights_move |= claimed < steps or any(each.has_moved() for each in seen)
        if claimed == steps:
            self._number_phases.note(self._variables(), self._phase)
            for site in self._open_sites:
                site.gives_values = True
        self._history.claim(claimed)

    def save(self, origin: Origin, tokenizer: Any, folder: str) -> None:
        """Saves the evaluation's weights. rung checks the file, since they may have changed."""
        if len(origin.evaluations) == 1 and (owners := self._owners(origin.evaluations[0])):
            states = origin.evaluations[0].copy or models.states_of(owners, copy=False)
            models.save(owners, states, tokenizer, folder)
