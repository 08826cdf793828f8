"""Shows a running sweep's progress and failures, in a terminal or in a notebook."""

from __future__ import annotations

import collections
import sys
from typing import TYPE_CHECKING, Callable

from .._base.errors import RungError
from .._base.notebook import in_notebook, without_traceback
from .running import Event, Running
from .tracebacks import Tracebacks

if TYPE_CHECKING:
    from .notebook.progress import LivePanel

_SECONDS_BETWEEN_LOOKS = 0.1
_LINES_IN_AN_ERROR = 20
_FAILED, _REFUSED, _INTERRUPTED = 1, 2, 130


class TrialsFailed(RungError):
    """The sweep ran, but failures left it without a result or stopped it. Its folder is intact."""


def follow(
    running: Running,
    *,
    stop_at_failure: bool = False,
    quiet: bool = False,
    on_look: Callable[[list[Event]], None] = lambda events: None,
) -> None:
    """Returns once the command has succeeded. Ctrl-C stops it, unless it is in the background.

    While it runs, `on_look` is called several times a second, with the events since the last call.
    """
    view = _View(running, quiet)
    try:
        while not running.ends_within(_SECONDS_BETWEEN_LOOKS):
            on_look(view.update())
            if stop_at_failure and view.first_failure:
                running.stop()
    except BaseException as interruption:
        if running.background:
            raise
        running.stop(maybe_signalled=True)
        view.update()
        if running.has_folder() and isinstance(interruption, KeyboardInterrupt):
            call = f"rung.Sweep({str(running.folder)!r}).resume()"
            without_traceback(interruption, f"Interrupted. To continue: {call}")
        raise
    view.update()
    if running.status == 0 or (running.status == _INTERRUPTED and running.was_stopped):
        return
    text = "\n".join([f"{running.command} exited with status {running.status}:", *view.notices])
    if running.status == _FAILED and (failure := view.first_failure):
        error: RungError = TrialsFailed(
            text if failure.error in text else f"{text}\n{failure.text}"
        )
    else:
        error = RungError(text)
    raise without_traceback(error, f"RungError: {error}")


def await_start(running: Running) -> None:
    """For a sweep in the background: returns once it is under way, or raises why it is not."""
    if not running.await_event("started"):
        return follow(running)
    # Warnings, and the address at which workers may join.
    for event in running.events():
        if event.type in ("note", "trial_failed"):
            print(event.text, file=sys.stderr, flush=True)
    if in_notebook():
        from .notebook.progress import LivePanel

        LivePanel(running.folder).update_until(running.ends_within)


class _View:
    """Prints through sys.stderr, since a cell does not show what a child process prints."""

    def __init__(self, running: Running, quiet: bool) -> None:
        self.notices: collections.deque[str] = collections.deque(maxlen=_LINES_IN_AN_ERROR)
        self.first_failure: Event | None = None
        self._running = running
        self._tracebacks = Tracebacks()
        self._has_panel = in_notebook() and not quiet
        self._shows_all = not (in_notebook() or quiet)
        self._panel: LivePanel | None = None

    def update(self) -> list[Event]:
        status, news = self._running.status, self._running.events()
        events = [event for event in news if event.text]
        summary = self._running.output.lines()
        if status == _REFUSED:  # They go into the error, and are not printed as well.
            self.notices += [event.text for event in events]
            return news
        if self._has_panel and self._running.has_folder():
            from .notebook.progress import LivePanel

            self._panel = self._panel or LivePanel(self._running.folder)
            self._panel.update(now=status is not None)
        for event in events:
            self._show_event(event)
        for line in summary:
            self._show(line, routine=True)
        return news

    def _show_event(self, event: Event) -> None:
        if event.type == "trial_failed":
            self.first_failure = self.first_failure or event
            traceback = self._tracebacks.if_new(self._running.folder, event.trial, event.error)
            self._show(f"{event.text}\n{traceback}".rstrip(), routine=not traceback)
            if advice := event.text.partition("\n")[2]:
                self.notices.append(advice)
        elif event.type in ("created", "progress", "stopping"):
            self._show(event.text, routine=True)
        else:
            self.notices.append(event.text)
            self._show(event.text, routine=self._running.status == _FAILED)  # The error has it.

    def _show(self, text: str, *, routine: bool) -> None:
        if self._shows_all or not routine:
            print(text, file=sys.stderr, flush=True)
