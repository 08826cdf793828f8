"""The error that rung.tune raises."""

from __future__ import annotations

from .._base.errors import RungError


class TuneError(RungError):
    """A feature of Ray Tune that rung lacks, a misuse, or trials that failed."""


def unsupported(what: str, instead: str) -> TuneError:
    return TuneError(f"rung.tune does not support {what}. {instead}")
