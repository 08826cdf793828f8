"""A catalog that has fallen behind its folder, files that cannot be read, and code that changed."""

import shutil
import sys

import pytest

from harness import rung, rung_json
from sweeps.toy import RANDOM_X, TRAINER, Sweep, epochs


def weights_in(folder):
    paths = folder.glob("**/checkpoints/*/weights.pt")
    return {path.read_bytes() for path in paths if path.parent.suffix != ".partial"}


@pytest.mark.parametrize(
    "spoil", [lambda log: log.unlink(), lambda log: log.write_bytes(b"?" * 9999)]
)
def test_nothing_is_lost_with_the_write_ahead_log(tmp_path, spoil):
    keys = {"space": {**RANDOM_X, "sleep": 0.03}, "trials": 4, "scheduler": epochs(9)}
    sweep, calm = Sweep(tmp_path, **keys), Sweep(tmp_path, "calm", **keys)
    with sweep.running(cpus=1):
        sweep.wait_for_epochs(20)
    spoil(sweep.dir / "catalog.db-wal")
    (sweep.dir / "catalog.db-shm").unlink()
    saved = weights_in(sweep.dir)
    assert len(saved) >= 3
    assert "behind the sweep folder" in rung("best", sweep.dir, status=None).stderr

    assert "Nothing was deleted" in sweep.resume(cpus=1).stderr
    assert saved <= weights_in(sweep.dir)
    assert "failed" not in sweep.states()
    calm.run()
    assert sweep.best()["metrics"] == calm.best()["metrics"]
    rung("verify", sweep.dir)


@pytest.mark.parametrize("command", [["resume"], ["verify", "--repair"], ["prune", "--keep", 1]])
def test_an_older_catalog_costs_no_checkpoint(tmp_path, command):
    sweep = Sweep(tmp_path, space=RANDOM_X, trials=3, scheduler=epochs(9))
    sweep.run("--set", "limits.total_epochs=11", cpus=1)
    older = (sweep.dir / "catalog.db").read_bytes()
    sweep.resume("--set", "limits.total_epochs=99")
    saved = weights_in(sweep.dir)
    (sweep.dir / "catalog.db").write_bytes(older)
    rung(*command, sweep.dir, status=None)
    assert len(saved) == 6 and len(saved - weights_in(sweep.dir)) <= (
        2 if "prune" in command else 0
    )


def test_the_file_of_a_killed_disk_probe_goes_when_its_trial_goes_on(tmp_path):
    sweep = Sweep(tmp_path, scheduler=epochs(2))
    sweep.run()
    (sweep.dir / "trials/000000/.probe").touch()
    sweep.resume("--trial", 0, "--epochs", 3)
    rung("verify", sweep.dir)


def test_a_read_error_condemns_no_checkpoint(tmp_path):
    sweep = Sweep(tmp_path, scheduler=epochs(2), limits={"retries": 0})
    sweep.run()
    state = sweep.checkpoints()[0] / "state.pt"
    kept = state.rename(tmp_path / "state.pt")
    state.symlink_to("/proc/self/mem")  # Reading its first bytes fails with EIO.
    assert "Input/output error" in sweep.resume("--trial", 0, "--epochs", 3, status=1).stderr
    problems = rung_json("verify", sweep.dir, "--repair", status=1)["problems"]
    assert problems == [{"kind": "unreadable", "path": str(state)}]
    kept.replace(state)
    sweep.resume("--trial", 0, "--epochs", 3)
    assert sweep.trials()[0]["attempts"][-1]["from_epoch"] == 2


def test_resume_names_the_code_that_changed(tmp_path):
    shutil.copy(TRAINER, tmp_path / "toy.py")
    (tmp_path / "models").mkdir()
    sources = {
        "train.py": "from models import net\nimport toy\n",
        "models/net.py": "",
        "plot.py": "",
    }
    for name, text in sources.items():
        (tmp_path / name).write_text(text)
    sweep = Sweep(tmp_path, command=[sys.executable, "-B", "train.py"], scheduler=epochs(1))
    sweep.run()
    (tmp_path / "plot.py").write_text("x = 1\n")
    assert "changed" not in sweep.resume("--trials", 2).stderr
    (tmp_path / "models/net.py").write_text("x = 1\n")
    assert "models/net.py changed" in sweep.resume("--trials", 3).stderr
    assert "changed" not in sweep.resume().stderr


def test_best_pt_is_kept_when_it_is_all_that_is_left(tmp_path):
    sweep = Sweep(tmp_path, scheduler=epochs(2))
    sweep.run()
    weights = (sweep.dir / "trials/000000/best.pt").read_bytes()
    shutil.rmtree(sweep.checkpoints()[0])
    sweep.resume("--trial", 0, "--epochs", 3)
    assert (sweep.dir / "lost+found/000000/best.pt").read_bytes() == weights
