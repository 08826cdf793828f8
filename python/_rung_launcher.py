"""The `rung` command of the wheel and the conda package: it becomes the program inside them.

This module stands outside the package, and imports next to nothing, because every look-up and every
completion pays for its start.
"""

from __future__ import annotations

import os
import sys

_PACKAGE = os.path.join(os.path.dirname(os.path.abspath(__file__)), "rung")

BUNDLED_PROGRAM = os.path.join(_PACKAGE, "bin", "rung")
"""Absent if the Python package was installed alone."""


def _prefix_has(*names: str) -> bool:
    return any(os.path.exists(os.path.join(sys.prefix, name)) for name in names)


def with_this_python(variables: dict[str, str]) -> dict[str, str]:
    """The environment variables under which a sweep's `python` is the one that runs this."""
    variables = dict(variables)
    if _prefix_has("pyvenv.cfg", "conda-meta"):
        folder = os.path.join(sys.prefix, "bin")  # As activating does, for torchrun and the like.
    elif sys.executable:
        # A system's Python may have no `python` beside it, and /usr/bin must not jump the queue.
        folder = os.path.join(_PACKAGE, "_shims")
        variables["RUNG_PYTHON"] = sys.executable
    else:
        return variables
    path = variables.get("PATH", os.defpath)
    if path.split(os.pathsep)[0] != folder:
        variables["PATH"] = f"{folder}{os.pathsep}{path}"
    return variables


def _is_users_python(variables: dict[str, str]) -> bool:
    if _prefix_has("pipx_metadata.json", "uv-receipt.toml"):
        return False  # An environment made for the command alone.
    if _prefix_has("pyvenv.cfg"):
        return True
    # One rung in ~/.local or in conda's base serves whichever environment the user activates.
    return "VIRTUAL_ENV" not in variables and variables.get("CONDA_DEFAULT_ENV", "base") == "base"


def _variables_at_start() -> dict[str, str]:
    # Not os.environ, to which Python adds LC_CTYPE under the C locale.
    with open("/proc/self/environ", "rb") as file:
        entries = (os.fsdecode(entry).partition("=") for entry in file.read().split(b"\0"))
        return {name: value for name, _, value in entries if name}


def main() -> None:
    import _signal  # The module `signal` would bring enum, and 5 ms.

    # Python ignores these, and a program that it becomes would go on ignoring them.
    for number in (_signal.SIGPIPE, _signal.SIGXFSZ):
        _signal.signal(number, _signal.SIG_DFL)
    variables = _variables_at_start()
    if _is_users_python(variables):
        variables = with_this_python(variables)
    try:
        os.execve(BUNDLED_PROGRAM, [BUNDLED_PROGRAM, *sys.argv[1:]], variables)
    except OSError as error:
        sys.exit(f"rung: cannot start {BUNDLED_PROGRAM}: {error.strerror}; install rung again.")
