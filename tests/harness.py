"""Runs the built `rung` as a user would."""

import contextlib
import json
import subprocess
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
SHARED = ROOT.parent / "shared"


def rung(*arguments, status=0, timeout=240, **options):
    """Runs a command, checks its exit status (unless None) and returns the finished process."""
    command = ["rung", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=timeout, **options)
    assert status in (None, done.returncode), f"{command}: {done.returncode}\n{done.stderr}"
    return done


def rung_json(*arguments, **options):
    return json.loads(rung(*arguments, "--json", **options).stdout)


def wait_until(condition, timeout=60):
    """Returns the first true value of condition()."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)
    return value


@contextlib.contextmanager
def tmpfs(folder, options="defaults"):
    """Makes `folder` a disk of its own, and yields a function that changes its options."""

    def mount(options):
        subprocess.run(["mount", "-t", "tmpfs", "-o", options, "tmpfs", folder], check=True)

    folder.mkdir()
    mount(options)
    try:
        yield lambda options: mount(f"remount,{options}")
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)
