"""Keeps an integration from a framework that is older than any it was tested with."""

from __future__ import annotations

import sys

from packaging.version import Version  # Each of the frameworks needs it.

from .._base.errors import RungError


def refuse_older(package: str, oldest: str, user: str) -> None:
    """`package` has been imported."""
    found = sys.modules[package].__version__
    if Version(found).release < Version(oldest).release:
        raise RungError(
            f"{user} needs {package} {oldest} or later, and this Python has {found}. Upgrade it."
        )
