"""The crash tests again, with the sweep folder on FUSE: the nearest thing to a network file system
that one machine has."""

import subprocess

import pytest

from sweeps import test_chaos
from sweeps.test_crashes import (  # noqa: F401
    test_a_group_is_replaced_and_the_trial_goes_on_from_its_checkpoint,
    test_a_worker_that_dies_or_freezes_is_replaced,
    test_no_rank_nor_a_child_of_one_outlives_a_kill,
    test_retries_run_out,
)

pytestmark = pytest.mark.system


@pytest.fixture
def tmp_path(tmp_path_factory):
    disk, mount = tmp_path_factory.mktemp("disk"), tmp_path_factory.mktemp("mount")
    subprocess.run(["bindfs", disk, mount], check=True)
    yield mount
    subprocess.run(["umount", "--lazy", mount], check=True)


def test_a_killed_sweep_ends_as_an_undisturbed_one(tmp_path, monkeypatch):
    monkeypatch.setattr(test_chaos, "KILLS", test_chaos.KILLS // 2)
    keys = {**test_chaos.TOY, "trials": 12}
    test_chaos.test_killed_sweeps_end_as_an_undisturbed_one(tmp_path, keys)
