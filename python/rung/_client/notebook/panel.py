"""A sweep's progress and its best trials, as HTML and as text. Only JSON is read."""

from __future__ import annotations

import collections
import html
import json
from pathlib import Path
from typing import Any

from ..._base.config import by_dotted_name
from ..._base.text import printable, shortened
from ..program import look_up

_MOST_ROWS = 10
_MOST_METRICS = 4
_MOST_ERRORS = 3
_MOST_FAILURES_READ = 200
_LONGEST_CELL = 40

# Text takes the notebook's own colour, so that both of its themes work.
_ACCENT, _ALARM, _TRACK = "#5b76ee", "#d9486b", "rgba(128,128,128,.25)"
_FAINT = "opacity:.65"


class Panel:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._status = look_up("status", folder)
        self._leaders = look_up("best", folder, top=_MOST_ROWS) if self._status["best"] else []
        self._errors = self._read_errors() if self._status["states"]["failed"] else []

    def bundle(self) -> dict[str, str]:
        """For IPython's display()."""
        return {"text/html": self.html(), "text/plain": self._text()}

    def html(self) -> str:
        status = self._status
        colour = _ALARM if status["state"] == "failed" else _ACCENT
        share = 1 if status["state"] == "finished" else status["done"]
        parts = [
            f"<div><b>{_escaped(status['name'])}</b> {_escaped(self._state())} "
            f'<span style="{_FAINT}">in {_escaped(self._place())}</span></div>',
            f'<div role="progressbar" aria-valuenow="{share * 100:.0f}" style="height:6px;'
            f'max-width:36em;margin:6px 0;border-radius:3px;background:{_TRACK}">'
            f'<div style="height:6px;width:{share:.1%};border-radius:3px;background:{colour}">'
            "</div></div>",
            f"<div>{_escaped(self._counts())}</div>",
            *(f'<div style="color:{_ALARM}">{_escaped(line)}</div>' for line in self._errors),
        ]
        if rows := self._rows():
            head = "".join(f"<th>{_escaped(name)}</th>" for name in rows[0])
            body = "".join(
                ('<tr style="font-weight:600">' if index == 0 else "<tr>")
                + "".join(f"<td>{_escaped(cell)}</td>" for cell in row)
                + "</tr>"
                for index, row in enumerate(rows[1:])
            )
            parts.append(
                '<div style="overflow-x:auto;margin-top:6px"><table style="margin:0">'
                f"<thead><tr>{head}</tr></thead><tbody>{body}</tbody></table></div>"
            )
        # The classes keep MathJax from taking a user's dollar signs for formulae.
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'

    def _text(self) -> str:
        rows = self._rows()
        widths = [max(map(len, column)) for column in zip(*rows)]
        table = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
        heading = f"{self._status['name']} {self._state()} in {self._place()}"
        return "\n".join(map(printable, [heading, self._counts(), *self._errors, *table]))

    def _read_errors(self) -> list[str]:
        failed = look_up("trials", self._folder, where="state=failed", limit=_MOST_FAILURES_READ)
        trials = collections.defaultdict(list)
        for trial in failed:
            trials[shortened(trial["error"].partition("\n")[0], 200)].append(trial["trial"])
        lines = []
        for error, ids in sorted(trials.items(), key=lambda pair: -len(pair[1]))[:_MOST_ERRORS]:
            others = f" and {len(ids) - 1} more" if len(ids) > 1 else ""
            lines.append(f"Trial {ids[0]}{others}: {error}")
        return lines

    def _place(self) -> str:
        here = Path.cwd()
        return str(self._folder.relative_to(here) if here in self._folder.parents else self._folder)

    def _state(self) -> str:
        status = self._status
        if status["state"] == "running":
            left = status["seconds_left"]
            outlook = "" if left is None else f", about {_duration(left)} left"
            return f"is running ({_duration(status['elapsed'])} so far{outlook})"
        words = {"finished": "finished", "interrupted": "was interrupted"}
        note = (status["note"] or "").partition("\n")[0]
        return words.get(status["state"], "stopped") + (
            f" ({shortened(note, 200)})" if note else ""
        )

    def _counts(self) -> str:
        states = {name: count for name, count in self._status["states"].items() if count}
        started = sum(states.values())
        counts = ", ".join(f"{count:,} {name}" for name, count in states.items())
        return f"{started:,} of {max(started, self._status['trials']):,} trials" + (
            f": {counts}" if counts else ""
        )

    def _rows(self) -> list[list[str]]:
        """The headings, and then the best trials. A wide table omits the values that all share."""
        if not self._leaders:
            return []
        means = [each.get("repeats", {}).get("mean") or each["metrics"] for each in self._leaders]
        configs = [dict(by_dotted_name(each["config"])) for each in self._leaders]
        metrics = list(dict.fromkeys([self._status["metric"], *means[0]]))[:_MOST_METRICS]
        names = list(dict.fromkeys(name for config in configs for name in config))
        if len(names) > _MOST_ROWS and len(configs) > 1:
            names = [name for name in names if _varies(name, configs)]
        prefix = "mean " if "repeats" in self._leaders[0] else ""
        rows = [["trial", "epoch", *(prefix + name for name in metrics), *names]]
        for leader, values, config in zip(self._leaders, means, configs):
            cells = [
                *(values.get(name, "") for name in metrics),
                *(config.get(n, "") for n in names),
            ]
            rows.append([_cell(each) for each in (leader["trial"], leader["epoch"], *cells)])
        return rows


def _varies(name: str, configs: list[dict[str, Any]]) -> bool:
    return any(config.get(name) != configs[0].get(name) for config in configs)


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.0f}" if value.is_integer() and abs(value) < 1e9 else f"{value:.4g}"
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return shortened(text, _LONGEST_CELL)


def _duration(seconds: float) -> str:
    minutes, hours = int(seconds // 60), int(seconds // 3600)
    if hours:
        return f"{hours}h {minutes % 60:02}m"
    return f"{minutes}m {int(seconds % 60):02}s" if minutes else f"{seconds:.0f} s"


def _escaped(text: str) -> str:
    return html.escape(printable(text))
