"""Finds the loop that running code is in, and waits for a later run to reach the same one.

It goes by the bytecode, since a function from a notebook has no source.
"""

from __future__ import annotations

import dis
import functools
import os
import sys
from collections.abc import Callable, Iterable, Mapping
from types import CodeType, FrameType
from typing import Any, NamedTuple

from .._base.errors import PACKAGE_FOLDER

_JUMPS = {*dis.hasjrel, *dis.hasjabs}
_NEVER_GO_ON = (
    "RETURN_VALUE",
    "RETURN_CONST",
    "RAISE",
    "RERAISE",
    "JUMP_ABS",
    "JUMP_BACK",
    "JUMP_FOR",
)


class Loop(NamedTuple):
    """Names a loop without a line number or a folder, which an edit or a move would change."""

    file: str
    function: str
    number: int
    """Among the function's loops, in order and the outer first."""


def users_frames(caller: CodeType) -> list[FrameType]:
    """Those between `caller` and here that are not rung's, outermost first."""
    frames = []
    frame: FrameType | None = sys._getframe()
    while frame is not None and frame.f_code is not caller:
        if not frame.f_code.co_filename.startswith(PACKAGE_FOLDER):
            frames.append(frame)
        frame = frame.f_back
    return frames[::-1]


def training_loop(frames: Iterable[FrameType], loading: Mapping[CodeType, int]) -> Loop | None:
    """The outermost loop that the frames are in, except for one that also holds the set-up.

    That is a loop around the `loading` of the checkpoint, such as one over folds or over retries.
    """
    found = [
        (
            loading.get(code, 0) in lines[1:],
            Loop(os.path.basename(code.co_filename), code.co_name, n),
        )
        for code, line in ((frame.f_code, frame.f_lineno) for frame in frames)
        for n, lines in enumerate(_lines_of_loops(code))
        if line in lines
    ]
    return min(found, key=lambda each: each[0])[1] if found else None


def call_on_reaching(loop: Loop, action: Callable[[], None]) -> Callable[[], None]:
    """Calls `action` as the loop begins, unless the function that this returns is called first."""
    earlier = sys.gettrace()

    def on_call(frame: FrameType, *_: object) -> Any:
        code = frame.f_code
        is_it = code.co_name == loop.function and os.path.basename(code.co_filename) == loop.file
        return on_line if is_it and loop.number < len(_lines_of_loops(code)) else None

    def on_line(frame: FrameType, *_: object) -> Any:
        if frame.f_lineno not in _lines_of_loops(frame.f_code)[loop.number]:
            return on_line
        frame.f_trace = None
        return action()

    sys.settrace(on_call)
    return lambda: sys.settrace(earlier)


@functools.lru_cache(maxsize=64)
def _lines_of_loops(code: CodeType) -> list[range]:
    """A jump back is no proof of a loop, since handlers of exceptions end in one too."""
    instructions = list(dis.get_instructions(code))
    leads_to: dict[int, list[int]] = {each.offset: [] for each in instructions}
    for each, following in zip(instructions, instructions[1:]):
        if not each.opname.startswith(_NEVER_GO_ON):
            leads_to[each.offset].append(following.offset)
    jumps = [(each.offset, each.argval) for each in instructions if each.opcode in _JUMPS]
    for source, target in jumps:
        leads_to[source].append(target)

    starts = [(offset, line) for offset, line in dis.findlinestarts(code) if line]
    ends: dict[int, int] = {}  # By each loop's first line.
    for source, target in jumps:
        if target <= source and source in _reached_from(target, leads_to):
            lines = [line for offset, line in starts if target <= offset <= source]
            lines += [line for offset, line in starts if offset <= target][-1:]
            ends[min(lines)] = max(ends.get(min(lines), 0), *lines)
    return [range(first, last + 1) for first, last in sorted(ends.items())]


def _reached_from(start: int, leads_to: Mapping[int, list[int]]) -> set[int]:
    reached, waiting = {start}, [start]
    while waiting:
        new = set(leads_to[waiting.pop()]) - reached
        reached |= new
        waiting += new
    return reached
