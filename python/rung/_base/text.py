"""Makes users' text safe and short enough to print."""

from __future__ import annotations


def printable(text: str, keep: str = "") -> str:
    """Names often come from data, such as a class's label, and may hold escape codes."""
    return "".join(
        each if each.isprintable() or each in keep else ascii(each)[1:-1] for each in text
    )


def shortened(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most - 3]}..."
