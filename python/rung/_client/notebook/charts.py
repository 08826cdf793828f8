"""The dashboard inside a cell's output."""

from __future__ import annotations

import html
import tempfile
import urllib.parse
from pathlib import Path
from typing import Literal, get_args

from ..._base.errors import RungError
from ..program import output_of

View = Literal[
    "overview", "parameters", "timeline", "trials", "compare", "trade-offs", "repeats", "ancestry"
]
_VIEWS = get_args(View)


class Charts:
    """A report in a frame. It needs no server, so it also works in a saved or exported notebook."""

    def __init__(self, sweep: Path, view: str, where: str, height: int, logs: bool) -> None:
        if view not in _VIEWS:
            raise RungError(f"there is no view '{view}'; choose from {', '.join(_VIEWS)}")
        with tempfile.TemporaryDirectory(prefix="rung-") as scratch:
            output_of("report", sweep, out=f"{scratch}/report.html", logs=logs)
            self._page = Path(scratch, "report.html").read_text("utf-8")
        self._sweep = sweep
        self._address = "#" + urllib.parse.urlencode({"view": view, "where": where})
        self._height = int(height)

    def __repr__(self) -> str:
        return f"<the charts of {self._sweep}; outside a notebook, use `rung dashboard`>"

    def _repr_html_(self) -> str:
        # The sandbox keeps the page's scripts away from the notebook, and so from its kernel.
        return (
            f'<iframe title="Charts of the sweep" name="{html.escape(self._address)}" '
            f'sandbox="allow-scripts" style="width:100%;height:{self._height}px;border:0" '
            f'srcdoc="{html.escape(self._page)}"></iframe>'
        )
