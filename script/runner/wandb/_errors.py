"""What the stand-in raises."""

from __future__ import annotations

from typing import Any

NEEDS_THE_SERVER = "it needs W&B's server, and nothing leaves this machine"


class Error(Exception):
    """The base of wandb's errors."""


class UsageError(Error):
    pass


class CommError(Error):
    """Never raised here, but scripts name it in `except`."""


class Refused(Error):
    """A call whose result the trial depends on, so that doing nothing would mislead."""

    def __init__(self, message: str, reason: str = "") -> None:
        super().__init__(f"{message} cannot work under rung: {reason}." if reason else message)


class NotInRung(AttributeError):
    def __init__(self, name: str) -> None:
        super().__init__(f"{name} is not part of rung's stand-in for wandb")


def refused(name: str, reason: str) -> type:
    """Something to import and subclass freely, which raises once it is called."""

    def refuse(*_arguments: Any, **_options: Any) -> None:
        raise Refused(name, reason)

    return type(name.rpartition(".")[2], (), {"__init__": refuse})
