from pathlib import Path

import pytest

from cluster.conftest import network, slurm  # noqa: F401
from harness import ROOT
from installing import run_tool


@pytest.fixture(autouse=True)
def outside_the_checkout(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def wheel(tmp_path_factory):
    return Path(run_tool(ROOT / "dev", "wheel", tmp_path_factory.mktemp("dist")))
