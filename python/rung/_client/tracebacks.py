"""Failed trials' tracebacks, taken from their logs."""

from __future__ import annotations

from pathlib import Path

from .._base.errors import RungError
from .._base.text import printable
from .program import look_up

_MOST_SHOWN = 3
_MOST_READ = 20
_MOST_LINES = 80
_HEADING = "Traceback (most recent call last):"


def traceback_of(sweep: Path, trial: int) -> str:
    """The last attempt's traceback with its causes, or else the end of its output."""
    attempt = look_up("logs", sweep, trial)[-1]
    output = next((text for text in attempt["output"] if _HEADING in text), None)
    if output is None:
        return str(attempt["log_tail"] or "")
    start = output.rindex(_HEADING)
    while output.endswith(("exception occurred:\n\n", "following exception:\n\n"), 0, start):
        if (cause := output.rfind(_HEADING, 0, start)) < 0:
            break
        start = cause
    return str(output[start:])


class Tracebacks:
    """Gives a traceback only once for all the trials that fail at one place."""

    def __init__(self) -> None:
        self._errors: set[str] = set()
        self._places: set[tuple[str, ...]] = set()

    def if_new(self, sweep: Path, trial: int, error: str) -> str:
        error = "".join(each for each in error if not each.isdigit())
        if error in self._errors or len(self._errors) == _MOST_READ:
            return ""
        self._errors.add(error)
        try:
            traceback = traceback_of(sweep, trial)
        except RungError:
            return ""  # Failing to show it must not end the sweep.
        lines = traceback.splitlines()
        place = tuple(line for line in lines if line.lstrip().startswith('File "'))
        if place in self._places or len(self._places) == _MOST_SHOWN:
            return ""
        self._places.add(place)
        if len(lines) > _MOST_LINES:
            lines[_MOST_LINES // 2 : -_MOST_LINES // 2] = ["  ..."]
        return printable("\n".join(lines), keep="\n\t")
