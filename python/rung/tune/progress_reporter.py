"""Ray's progress displays. They change no result, so they are accepted, and rung shows its own."""

from __future__ import annotations

from typing import Any


class CLIReporter:
    def __init__(self, *columns: Any, **layout: Any) -> None:
        pass

    def add_metric_column(self, metric: str, representation: str | None = None) -> None:
        pass

    def add_parameter_column(self, parameter: str, representation: str | None = None) -> None:
        pass


class JupyterNotebookReporter(CLIReporter):
    pass
