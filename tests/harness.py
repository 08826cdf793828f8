"""Runs the built `rung` as a user would."""

import contextlib
import json
import os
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


@contextlib.contextmanager
def memory_limit(mib):
    """Yields a function that puts its caller under that limit, in a cgroup within our own."""
    entries = (line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines())
    own = {controllers: name.lstrip("/") for _, controllers, name in entries}
    if "memory" in own:
        parent, swap = Path("/sys/fs/cgroup/memory", own["memory"]), "memory.swappiness"
        limit = "memory.limit_in_bytes"
    else:
        parent, swap, limit = Path("/sys/fs/cgroup", own[""]), "memory.swap.max", "memory.max"
    cgroup = parent / f"rung-test-{os.getpid()}"
    cgroup.mkdir()
    try:
        (cgroup / limit).write_text(str(mib << 20))
        (cgroup / swap).write_text("0")
        yield lambda: (cgroup / "cgroup.procs").write_text("0")
    finally:
        wait_until(lambda: not (cgroup / "cgroup.procs").read_text())
        cgroup.rmdir()
