"""What an objective can change outside itself, which in another process would be lost."""

from __future__ import annotations

import collections
import contextlib
import dis
import functools
import inspect
import itertools
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

_CONTAINERS = (list, set, dict, collections.deque)
_MOST_ITEMS = 200


def outside_state(objective: Any) -> dict[str, Any]:
    """By name: the globals and closures of it and its module's helpers, and its own attributes."""
    state: dict[str, Any] = {}
    todo, seen = [objective], set()
    while todo:
        thing = todo.pop()
        if id(thing) in seen:
            continue
        seen.add(id(thing))
        if isinstance(thing, functools.partial):
            state.update({f"argument {index + 1}": each for index, each in enumerate(thing.args)})
            state.update(thing.keywords)
            todo.append(thing.func)
        elif isinstance(thing, MethodType):
            attributes = getattr(thing.__self__, "__dict__", {})
            state.update({f"self.{name}": each for name, each in attributes.items()})
            todo.append(thing.__func__)
        elif isinstance(thing, FunctionType):
            found = _variables_of(thing)
            state.update(found)
            todo += [
                each
                for each in found.values()
                if isinstance(each, FunctionType) and each.__module__ == thing.__module__
            ]
        elif inspect.ismethod(thing.__call__):
            todo.append(thing.__call__)
    return state


def _variables_of(function: FunctionType) -> dict[str, Any]:
    variables = {name: function.__globals__.get(name) for name in _globals_in(function.__code__)}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or ()):
        with contextlib.suppress(ValueError):  # It is empty.
            variables[name] = cell.cell_contents
    return variables


@functools.cache
def _globals_in(code: CodeType) -> list[str]:
    names = [each.argval for each in dis.get_instructions(code) if each.opname.endswith("_GLOBAL")]
    inner = [each for each in code.co_consts if isinstance(each, CodeType)]
    return names + [name for each in inner for name in _globals_in(each)]


class Watch:
    """Tells which of those have been assigned to since, or have gained or changed items."""

    def __init__(self, objective: Any) -> None:
        self._objective = objective
        self._before = {name: _parts(each) for name, each in outside_state(objective).items()}

    def changed(self) -> list[str]:
        def differs(name: str, value: Any) -> bool:
            if name not in self._before:
                return name.startswith("self.")
            return [key for key, _ in _parts(value)] != [key for key, _ in self._before[name]]

        now = outside_state(self._objective).items()
        return [name for name, it in now if not isinstance(it, ModuleType) and differs(name, it)]


def _parts(value: Any, depth: int = 2) -> list[tuple[object, Any]]:
    """What identifies each, and the part itself, which keeps its id from being used again."""
    if depth == 0 or not isinstance(value, _CONTAINERS):
        return [(id(value), value)]
    items = value.values() if isinstance(value, dict) else value
    first = itertools.islice(items, _MOST_ITEMS)
    return [
        ((id(value), len(value)), value),
        *(part for it in first for part in _parts(it, depth - 1)),
    ]
