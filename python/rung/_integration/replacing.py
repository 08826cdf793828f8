"""Lets an integration stand in for a part of its framework."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any


@contextlib.contextmanager
def replaced(owner: Any, name: str, value: Any) -> Iterator[None]:
    """Gives one object another attribute or method for a while."""
    own = vars(owner)
    before = {name: own[name]} if name in own else {}
    own[name] = value
    try:
        yield
    finally:
        del own[name]
        own.update(before)


def hooked(
    owner: Any, method: str, hook: Callable[..., Any]
) -> contextlib.AbstractContextManager[None]:
    """For a while, `hook` stands in for the method, and is given it as its first argument."""
    return replaced(owner, method, functools.partial(hook, getattr(owner, method)))
