"""Builds rung's packages, and runs programs as on a machine that has none of our tools."""

import json
import os
import subprocess
import sys
from pathlib import Path

from harness import ROOT

BUILD = Path(os.environ.get("RUNG_BUILD", ROOT / "build"))
CACHE = Path(os.environ["CONDA_PREFIX"]).parent
SYSTEM_PATH = "/usr/bin:/bin"
SMALL_SWEEP = ["--set=trials=1", "--set=scheduler={type: none, max_epochs: 1}"]


def run(*command, status=0, path=SYSTEM_PATH, cwd=None, **variables):
    """Nothing of the development environment is passed on."""
    words = list(map(str, command))
    environment = {"PATH": str(path), **{name: str(value) for name, value in variables.items()}}
    done = subprocess.run(words, env=environment, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == status, f"{words}: {done.returncode}\n{done.stdout}\n{done.stderr}"
    return done


def run_tool(*command):
    """In the development environment. Returns what it printed."""
    return subprocess.check_output(list(map(str, command)), text=True).strip()


def from_environment_script(*words):
    script = 'root=$1 && source "$root/scripts/environment.sh" && shift && "$@"'
    return run_tool("bash", "-c", script, "bash", ROOT, *words)


def hiding(*folders):
    """Words that mount an empty folder over each of these, for the command that follows alone."""
    mounts = "".join(f'mount -t tmpfs none "{folder}" && ' for folder in folders)
    return ["unshare", "--mount", "--map-root-user", "sh", "-c", f'{mounts}exec "$@"', "sh"]


def bare_environment(folder, python=sys.executable):
    run(python, "-m", "venv", "--without-pip", folder)
    return folder


def pip(environment):
    """The words that run pip on a virtual environment that has none."""
    options = ["--isolated", "--quiet", "--no-cache-dir", "--disable-pip-version-check"]
    return [sys.executable, "-I", "-m", "pip", *options, "--python", environment / "bin/python"]


def run_the_starter_sweep(rung, wrapper=(), **options):
    """`rung init`, and the commands that it suggests, in the current folder."""
    run(*wrapper, rung, "init", **options)
    run(*wrapper, rung, "run", "sweep.yaml", "--cpus=2", **options)
    best = json.loads(run(*wrapper, rung, "best", "runs/sweep", "--json", **options).stdout)
    assert best["metrics"]["val_loss"] < 0.05
