import pytest

from cluster.conftest import network, slurm  # noqa: F401


@pytest.fixture(autouse=True)
def outside_the_checkout(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
