"""Which evaluation a value that the script has shown came from. Knows nothing of PyTorch."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

_MOST_UNCLAIMED = 2000
_MOST_IN_A_ROUND = 32


class VariableValue(NamedTuple):
    """A number in one of the script's variables."""

    number: float
    phase: int
    """The phase in which the number first appeared."""
    is_reassigned: bool
    """The variable held another number in an earlier phase."""


Known = Sequence[VariableValue]


@dataclasses.dataclass(eq=False)
class Evaluation:
    """One set of weights being run without training. A round is all those between two steps."""

    phase: int
    steps: int
    path: tuple[Any, ...]
    """The calls that led to it: for each, the function, the line and the instruction."""
    weights: dict[Any, Any] = dataclasses.field(default_factory=dict)
    """The WeightMarks of each part that ran."""
    is_distinct: bool = True
    """Its results were worked out before the next of its round began."""
    copy: Any = None


@dataclasses.dataclass(frozen=True)
class Value:
    number: float
    tolerance: float = 0
    others: Sequence[float] = ()
    """The numbers that were shown with it."""
    is_timely: bool = True
    """It reached rung as it was written, and not through a file, a bar or a buffer."""
    is_repeated: bool = False
    """An earlier epoch had the same."""
    of_validation: bool = False
    of_training: bool = False
    """These two go by the metric's name."""


@dataclasses.dataclass(frozen=True)
class Origin:
    steps: int | None
    """The steps taken when the value was measured. None if it repeats an earlier measurement."""
    evaluations: Sequence[Evaluation] = ()
    """Those that the value may have come from. Empty if the weights are not known."""
    is_of_training: bool = False
    """The value came from training, so it describes the model as it is now."""


@dataclasses.dataclass(frozen=True)
class Now:
    steps: int
    phase: int
    is_closing: bool
    """The script is ending, so what it has just shown may be a summary."""
    known: Callable[[], Known]


def _phases_of(number: float, tolerance: float, known: Known) -> set[int]:
    return {
        phase
        for held, phase, _ in known
        if abs(held - number) <= tolerance or abs(100 * held - number) <= tolerance
    }


def _choose_among(candidates: list[Evaluation], value: Value, now: Now) -> list[Evaluation]:
    if len(candidates) == 1 or not all(each.is_distinct for each in candidates):
        return candidates
    phases = _phases_of(value.number, value.tolerance, now.known())

    def agreement(evaluation: Evaluation) -> int:
        shown = (_phases_of(other, value.tolerance, now.known()) for other in value.others)
        return sum(evaluation.phase in phases for phases in shown)

    sources = [each for each in candidates if each.phase in phases]
    return [max(sources, key=agreement)] if sources else candidates


class History:
    """The evaluations since the one that the latest epoch came from."""

    def __init__(self) -> None:
        self.unclaimed: list[Evaluation] = []
        self.skipped_at: int | None = None
        """The step of the latest call that was taken for training, and so not recorded."""
        self._usual_path: tuple[Any, ...] | None = None  # Of the latest epoch's evaluation.

    def add(self, evaluation: Evaluation) -> None:
        self.unclaimed.append(evaluation)
        del self.unclaimed[:-_MOST_UNCLAIMED]

    def latest(self) -> list[Evaluation]:
        return self.unclaimed[-_MOST_IN_A_ROUND:]

    def round_at(self, steps: int) -> list[Evaluation]:
        return [each for each in self.latest() if each.steps == steps]

    def claim(self, steps: int) -> None:
        """Notes that the round at `steps` has given an epoch, and forgets it and earlier ones."""
        if claimed := self.round_at(steps):
            self._usual_path = claimed[0].path
        self.unclaimed = [each for each in self.unclaimed if each.steps > steps]
        if self.skipped_at is not None and self.skipped_at <= steps:
            self.skipped_at = None

    def trace(self, values: Sequence[Value], now: Now) -> list[Origin]:
        origins = [self._origin_of(value, now, is_alone=len(values) == 1) for value in values]
        if self._is_first_untrained(values, origins, now):
            self.unclaimed = [each for each in self.unclaimed if each.steps]
            return [Origin(0), *self.trace(values[1:], now)]
        # Values that come late or all at once, and cannot be traced, are given the rounds in order.
        rounds = {each.steps for each in self.unclaimed if each.steps}
        if all(value.is_timely for value in values) and not (now.is_closing and len(values) > 1):
            rounds = set()
        elif not all(value.is_timely for value in values) and len(rounds) < len(values):
            rounds = set(range(max(1, now.steps - len(values) + 1), now.steps))
        left = sorted(rounds - {each.steps for each in origins if each})
        return [each or Origin(left.pop(0) if left else now.steps) for each in origins]

    def _is_first_untrained(
        self, values: Sequence[Value], origins: Sequence[Origin | None], now: Now
    ) -> bool:
        """Whether the first value came late, and only a round before training is left for it."""
        if not values or origins[0] or values[0].is_timely or not values[0].of_validation:
            return False
        left = {each.steps for each in self.unclaimed} - {each.steps for each in origins if each}
        trained = sum(each.steps in left for each in self.unclaimed if each.steps)
        if 0 not in left or self.skipped_at is not None or origins.count(None) <= trained:
            return False
        # A variable that has it from that round would have traced it, so any other is a later one.
        return not _phases_of(values[0].number, values[0].tolerance, now.known())

    def _may_be_derived(self, value: Value, now: Now) -> bool:
        """Whether it may be computed from several evaluations, as a mean over folds is."""
        latest = self.round_at(now.steps)
        if not latest or (self._usual_path is not None and not now.is_closing):
            return False
        if not any(
            each.path == latest[0].path and 0 < each.steps < now.steps for each in self.unclaimed
        ):
            return False
        phases = _phases_of(value.number, value.tolerance, now.known())
        if any(each.phase in phases and each.steps < now.steps for each in self.unclaimed):
            return False
        reassigned = [each for each in now.known() if each.is_reassigned]
        return not _phases_of(value.number, value.tolerance, reassigned)

    def _origin_of(self, value: Value, now: Now, *, is_alone: bool) -> Origin | None:
        if self._may_be_derived(value, now):
            return None
        latest = self.round_at(now.steps)
        # A line that is shown as soon as a model has been evaluated is about that. So is anything
        # else, if there has been no other evaluation that it could be about.
        rounds = {each.steps for each in self.unclaimed if each.steps or not value.is_timely}
        is_prompt = value.is_timely and not now.is_closing
        is_usual = self.skipped_at is None or (bool(latest) and latest[0].path == self._usual_path)
        is_only = len(rounds) <= 1 and is_usual and (value.is_timely or is_alone)
        if not latest or not (is_prompt or is_only):
            return self._origin_by_variable(value, now)
        if not is_only:  # It may be a summary of evaluations whose values were never shown.
            phases = _phases_of(value.number, value.tolerance, now.known())
            is_old = bool(phases) and max(phases) < latest[0].phase
            if is_old and any(each.phase in phases for each in self.unclaimed):
                return self._origin_by_variable(value, now)
            if is_old and self.skipped_at is not None and value.of_validation:
                return None
        if value.is_repeated:
            phases = _phases_of(value.number, value.tolerance, now.known())
            is_fresh = any(phase >= latest[0].phase for phase in phases)
            if latest[0].path != self._usual_path and (now.is_closing or not is_fresh):
                return Origin(None)
            if phases and not is_fresh:  # It may be the best so far, or a tie.
                return Origin(now.steps)
        return Origin(now.steps, _choose_among(latest, value, now))

    def _origin_by_variable(self, value: Value, now: Now) -> Origin | None:
        phases = _phases_of(value.number, value.tolerance, now.known())
        if sources := [each for each in self.unclaimed if each.phase in phases]:
            # A summary may have computed a new number from an old one, so it takes the earliest.
            source = sources[0 if now.is_closing or not value.is_timely else -1]
            candidates = [each for each in self.unclaimed if each.steps == source.steps]
            return Origin(source.steps, _choose_among(candidates, value, now))
        is_new = now.phase in phases
        is_stale = value.is_repeated and not is_new and (now.is_closing or not self.unclaimed)
        if is_stale and (phases or self._usual_path):
            return Origin(None)
        if (
            value.of_validation
            and phases
            and not is_new
            and not self.unclaimed
            and not now.is_closing
        ):
            return Origin(None)  # A placeholder, on a line about training.
        if not value.is_timely or self.skipped_at == now.steps:
            return None
        if self.unclaimed or self.skipped_at is not None:
            is_sure = value.of_training or (is_new and not value.of_validation)
        else:
            is_sure = is_new or not phases or not now.is_closing
        return Origin(now.steps, is_of_training=True) if is_sure else None
