"""Runs the check_*.py of this folder in the environment that has Hugging Face's packages."""

from pathlib import Path

import pytest

from installing import run_pytest_in

HERE = Path(__file__).parent


@pytest.mark.system
def test_the_checks_pass_in_their_own_environment():
    run_pytest_in(HERE / "environment.yml", *sorted(HERE.glob("check_*.py")))
