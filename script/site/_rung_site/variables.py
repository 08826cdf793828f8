"""Notes when each number in the script's variables first appeared.

A printed value says nothing of where it came from. But if a variable holds it, and that same
object first appeared during some evaluation, then it came from that evaluation.
"""

from __future__ import annotations

import collections
import itertools
import sys
import weakref
from collections.abc import Iterable, Iterator
from types import FrameType, FunctionType, ModuleType
from typing import Any

import torch
from torch.nn import Module

from .evaluations import VariableValue

_DEEPEST = 3
_MOST_REMEMBERED = 20_000
_CO_OPTIMIZED = 1
_OWN_REFERENCES = 3  # The frame's, a variable's and an argument's.
_LEAST_TIMESTAMP = 1e9
_TYPES_TO_SKIP = (str, int, type, type(None), bytes, ModuleType, FunctionType, Module)


def _locals_of(frame: FrameType) -> list[tuple[str, object]]:
    if sys.version_info >= (3, 13):
        return list(frame.f_locals.items())
    # Before that, it is the same dict that locals() gives, and asking for it fills it anew.
    if "locals" in frame.f_code.co_names:
        return []
    names = frame.f_locals
    found = list(names.items())
    if sys.getrefcount(names) <= _OWN_REFERENCES:
        names.clear()  # It would keep tensors alive.
    return found


def named_values(*starts: FrameType | None) -> list[tuple[str, object]]:
    """The variables of these frames and their callers, innermost first, and then the globals."""
    found: list[tuple[str, object]] = []
    frames = set()
    modules = {id(names): names for names in [vars(sys.modules["__main__"])]}
    for frame in starts:
        while frame is not None and frame not in frames:
            frames.add(frame)
            if not frame.f_code.co_flags & _CO_OPTIMIZED:
                modules[id(frame.f_globals)] = frame.f_globals
            elif frame.f_globals.get("__package__") != __package__:
                found += _locals_of(frame)
            frame = frame.f_back
    return found + [entry for names in modules.values() for entry in list(names.items())]


def _contents(thing: Any, kind: type, most: int) -> Iterable[object]:
    """Runs none of the script's own code. Lists grow at their ends, so those come first."""
    if issubclass(kind, dict):
        return list(itertools.islice(reversed(dict.values(thing)), 8 * most))
    if kind in (list, tuple, collections.deque):
        return list(itertools.islice(reversed(thing), most))
    if kind.__dictoffset__ and not kind.__module__.startswith(("torch.", "argparse", "logging")):
        return _contents(object.__getattribute__(thing, "__dict__"), dict, most)
    return ()


def _numbers_in(values: list[tuple[str, object]], most: int) -> Iterator[tuple[str, Any]]:
    """Each number, with the name of the variable that leads to it."""
    level: list[tuple[str, Any]] = [each for each in values if not str(each[0]).startswith("__")]
    for depth in range(_DEEPEST + 1):
        candidates = [each for each in level if not issubclass(type(each[1]), _TYPES_TO_SKIP)]
        level = []
        for name, thing in candidates[: 128 * most]:
            kind = type(thing)
            if kind is torch.Tensor:
                if thing.numel() == 1:
                    yield name, thing
            elif issubclass(kind, float) or kind.__name__ == "float32":
                if not abs(thing) > _LEAST_TIMESTAMP:
                    yield name, thing
            elif depth < _DEEPEST:
                level += [(name, inner) for inner in _contents(thing, kind, most)]


class NumberPhases:
    """The phase in which each number appeared. A phase is a stretch of training or evaluation."""

    def __init__(self) -> None:
        self._seen: dict[int, tuple[object, int]] = {}
        self._first_phases: dict[str, int] = {}  # By variable, the phase of its first number.

    def _phase_of(self, number: object) -> int | None:
        held, phase = self._seen.get(id(number), (None, None))
        is_same = held is number or (isinstance(held, weakref.ref) and held() is number)
        return phase if is_same else None

    def note(self, values: list[tuple[str, object]], phase: int) -> bool:
        """Assigns `phase` to the numbers not seen before, and returns whether there were any."""
        new = [each for each in _numbers_in(values, 8) if self._phase_of(each[1]) is None]
        for name, number in new:
            self._first_phases.setdefault(name, phase)
            # A tensor may hold a whole graph. A float is kept so that no other takes its address.
            held = weakref.ref(number) if isinstance(number, torch.Tensor) else number
            self._seen[id(number)] = (held, phase)
        if len(self._seen) > 2 * _MOST_REMEMBERED:
            self._seen = dict(list(self._seen.items())[-_MOST_REMEMBERED:])
        return bool(new)

    def known(self, values: list[tuple[str, object]]) -> list[VariableValue]:
        """Every number that the variables hold now."""
        return [
            VariableValue(as_float(number), phase, self._first_phases.get(name, phase) < phase)
            for name, number in _numbers_in(values, 2000)
            if (phase := self._phase_of(number)) is not None
        ]


def as_float(number: Any) -> float:
    """NaN for what is no single real number."""
    try:
        return float(number.detach() if isinstance(number, torch.Tensor) else number)
    except (TypeError, ValueError, RuntimeError):
        return float("nan")
