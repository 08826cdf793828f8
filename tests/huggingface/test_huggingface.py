"""Runs the check_*.py of this folder in the environment that has Hugging Face's packages."""

import os
import subprocess
from pathlib import Path

import pytest

from installing import from_environment_script

HERE = Path(__file__).parent


@pytest.mark.system
def test_the_checks_pass_in_their_own_environment():
    programs = Path(from_environment_script("environment_for", HERE / "environment.yml"), "bin")
    variables = {
        "PATH": f"{programs}{os.pathsep}{os.environ['PATH']}",
        "HF_HUB_OFFLINE": "1",
        "OMP_NUM_THREADS": "1",
    }
    # The suite's own options and fixtures need packages that are not there.
    options = ["--noconftest", "--override-ini=addopts=--import-mode=importlib", "--tb=short"]
    done = subprocess.run(
        [programs / "python", "-m", "pytest", *options, *sorted(HERE.glob("check_*.py"))],
        env={**os.environ, **variables},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
