"""checkpoints.max_size, and the warning that the disk will fill."""

import shutil

from harness import rung
from sweeps.toy import RANDOM_X, Sweep, epochs


def held_bytes(sweep):
    return sum(file.stat().st_size for folder in sweep.checkpoints() for file in folder.iterdir())


def test_the_least_promising_go_first_and_the_best_never(tmp_path):
    keys = {"trials": 12, "space": {"size": 100_000, **RANDOM_X}, "scheduler": epochs(9)}
    sweep = Sweep(tmp_path, checkpoints={"max_size": "0.85 MB"}, **keys)
    sweep.run(cpus=1)
    has_weights = [bool(result["weights"]) for result in sweep.best("--top", 12)]
    assert has_weights[:3] == [True] * 3 and sum(has_weights) <= 4
    assert 600_000 < held_bytes(sweep) <= 850_000

    output = sweep.resume("--trials", 13, "--set", "checkpoints.max_size=1kB").stderr
    assert output.count("over checkpoints.max_size") == 1
    assert [str(folder) for folder in sweep.checkpoints()] == [sweep.best()["checkpoint"]]
    rung("verify", sweep.dir)


def test_a_sweep_that_would_fill_the_disk_says_so_after_one_checkpoint(tmp_path):
    size = 1_000_000
    trials = 2 * shutil.disk_usage(tmp_path).free // size
    keys = {"trials": trials, "space": {"size": size}, "limits": {"total_epochs": 2}}
    assert Sweep(tmp_path, **keys).run().stderr.count("on course to fill the disk") == 1
    bounded = Sweep(tmp_path, "bounded", checkpoints={"max_size": "10MB"}, **keys)
    assert "fill the disk" not in bounded.run().stderr
