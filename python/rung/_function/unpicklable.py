"""Finds the one object that keeps a function from being pickled, and says how it is reached."""

from __future__ import annotations

import contextlib
import functools
import io
import itertools
from collections.abc import Iterator, Mapping
from types import CodeType, FunctionType, MethodType
from typing import Any

from .._base.errors import RungError
from .pickler import Pickler

_MOST_PARTS = 1_000  # Of one container, to try one by one.
_DEEPEST = 30


def unpicklable_error(thing: Any, name: str, cause: Exception) -> RungError:
    user, path, culprit = _search(thing, "", name, set(), _DEEPEST) or ("", name, thing)
    kind = type(culprit)
    what = f"{kind.__module__}.{kind.__qualname__}".removeprefix("builtins.")
    subject = f"{user}() uses `{path}`" if user else f"the sweep needs `{path}`"
    subject = f"{subject}, a {what}," if path else f"{user}() uses something"
    return RungError(
        f"{subject} which cannot be pickled ({cause}). Trials run in other processes, "
        "so make or open it inside the function."
    )


def _search(
    thing: Any, user: str, path: str, seen: set[int], depth: int
) -> tuple[str, str, Any] | None:
    """The function, the path from it, and the object. None if it fails only through a cycle."""
    seen.add(id(thing))
    if isinstance(thing, FunctionType):
        user, path = thing.__name__, ""
    is_to_blame = True
    for step, part in itertools.islice(_parts(thing), _MOST_PARTS if depth else 0):
        if _can_be_pickled(part):
            continue
        is_to_blame = False
        if id(part) not in seen and (found := _search(part, user, path + step, seen, depth - 1)):
            return found
    return (user, path, thing) if is_to_blame else None


def _can_be_pickled(thing: Any) -> bool:
    try:
        with Pickler(io.BytesIO(), lambda buffer: False) as pickler:
            pickler.dump(thing)
    except Exception:
        return False
    return True


def _parts(thing: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(thing, FunctionType):
        yield from _names_used_by(thing)
    elif isinstance(thing, MethodType):
        yield from [(".__self__", thing.__self__), ("", thing.__func__)]
    elif isinstance(thing, functools.partial):
        yield from [("", thing.func), (".args", thing.args), (".keywords", thing.keywords)]
    elif isinstance(thing, Mapping):
        yield from ((f"[{key!r}]", value) for key, value in thing.items())
    elif isinstance(thing, (list, tuple)):
        yield from ((f"[{index}]", item) for index, item in enumerate(thing))
    else:
        if type(thing).__module__ == "__main__":
            yield ".__class__", type(thing)
        for name, value in getattr(thing, "__dict__", {}).items():
            if name not in ("__dict__", "__weakref__", "_abc_impl"):
                yield f".{name}", value


def _names_used_by(function: FunctionType) -> Iterator[tuple[str, Any]]:
    code = function.__code__
    for name, cell in zip(code.co_freevars, function.__closure__ or ()):
        with contextlib.suppress(ValueError):  # Not assigned yet.
            yield name, cell.cell_contents
    for name in dict.fromkeys(_global_names(code)):
        if name in function.__globals__:
            yield name, function.__globals__[name]
    arguments = code.co_varnames[: code.co_argcount]
    yield from zip(reversed(arguments), reversed(function.__defaults__ or ()))
    yield from (function.__kwdefaults__ or {}).items()


def _global_names(code: CodeType) -> Iterator[str]:
    import dis

    # Not co_names, which also has the names of attributes.
    steps = dis.get_instructions(code)
    yield from (step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME"))
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _global_names(constant)
