"""Builds rung's packages, and runs programs as on a machine that has none of our tools."""

import functools
import importlib.metadata
import json
import os
import subprocess
import sys
import zipfile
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
    script = 'root=$1 && source "$root/tools/environment.sh" && shift && "$@"'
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


@functools.cache
def offline():
    """pip's options for no index. It then finds rung's dependency as a wheel of our own copy."""
    installed = importlib.metadata.distribution("cloudpickle")
    wheel = BUILD / "wheels" / f"cloudpickle-{installed.version}-py3-none-any.whl"
    wheel.parent.mkdir(exist_ok=True)
    draft = wheel.with_suffix(f".{os.getpid()}")
    with zipfile.ZipFile(draft, "w") as archive:
        for file in installed.files:
            if file.suffix == ".py" or file.name in ("METADATA", "WHEEL", "RECORD"):
                archive.write(file.locate(), file)
    draft.replace(wheel)
    return ["--no-index", "--find-links", wheel.parent]


def install(wheel, folder, python=sys.executable):
    run(*pip(bare_environment(folder, python)), "install", *offline(), wheel)
    return folder


def run_a_function(python, wrapper=(), **options):
    """In rung's way and in Ray's."""
    script = """
import rung
from rung import tune
space = {"f": rung.choice([abs, float])}
sweep = rung.run(lambda trial: trial.config["f"](-2), space=space, search="grid")
grid = {"x": tune.grid_search([3, 1])}
analysis = tune.run(lambda config: config["x"], config=grid, mode="min", storage_path="runs")
print(sweep.best().config["f"].__name__, analysis.best_config)
"""
    assert run(*wrapper, python, "-c", script, **options).stdout == "float {'x': 1}\n"


def run_the_starter_sweep(rung, wrapper=(), **options):
    """`rung init`, and the commands that it suggests, in the current folder."""
    run(*wrapper, rung, "init", **options)
    run(*wrapper, rung, "run", "sweep.yaml", "--cpus=2", **options)
    best = json.loads(run(*wrapper, rung, "best", "runs/sweep", "--json", **options).stdout)
    assert best["metrics"]["val_loss"] < 0.05


def run_pytest_in(environment_file, *arguments):
    """Runs tests with the Python of another environment, and fails if they do."""
    programs = Path(from_environment_script("environment_for", environment_file), "bin")
    variables = {
        "PATH": f"{programs}{os.pathsep}{os.environ['PATH']}",
        "HF_HUB_OFFLINE": "1",
        "OMP_NUM_THREADS": "1",
    }
    # The suite's own options and its top conftest.py need packages that are not there.
    options = [
        f"--confcutdir={ROOT}/tests/python",
        "--override-ini=addopts=--import-mode=importlib",
    ]
    done = subprocess.run(
        [programs / "python", "-m", "pytest", *options, "--tb=short", *arguments],
        env={**os.environ, **variables},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
