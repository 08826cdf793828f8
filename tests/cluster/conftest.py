import contextlib

import pytest

from cluster.invited import ThisHost
from cluster.network import Network
from cluster.slurm import Slurm


@pytest.fixture(autouse=True)
def own_state_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))


@pytest.fixture
def this_host(tmp_path):
    with contextlib.closing(ThisHost(tmp_path)) as host:
        yield host


@pytest.fixture
def network(tmp_path_factory):
    with contextlib.closing(Network(tmp_path_factory.mktemp("network"))) as network:
        yield network


@pytest.fixture
def slurm(network, tmp_path_factory):
    return Slurm(network, tmp_path_factory.mktemp("slurm"))
