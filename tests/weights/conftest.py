import pytest


@pytest.fixture
def source(tmp_path):
    return tmp_path / "in.pt"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out.pt"
