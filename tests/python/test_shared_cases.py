"""The sweeps in ../shared/cases, each of which checks its own result."""

import shutil
import subprocess

import pytest

from harness import SHARED

CASES = sorted(script.parent for script in SHARED.glob("cases/*/check.sh"))


@pytest.mark.shared
@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_the_case_passes_its_check(case, tmp_path):
    folder = shutil.copytree(case, tmp_path / case.name)
    done = subprocess.run(
        ["bash", "check.sh"], cwd=folder, capture_output=True, text=True, timeout=600
    )
    assert done.returncode == 0, done.stdout + done.stderr
