"""`rung resume` in each of its forms."""

import shutil
import signal

import pytest

from harness import rung, rung_json, wait_until
from sweeps.toy import RANDOM_X, TRAINER, Sweep, epochs, one_each

SLOW = {"trials": 9, "space": {"sleep": 0.03, **RANDOM_X}}


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    sweep = Sweep(tmp_path_factory.mktemp("calm"), **SLOW)
    sweep.run(cpus=1)
    return sweep.outcome()


def test_after_a_kill_nothing_is_running_and_the_decisions_are_the_same(tmp_path, undisturbed):
    sweep = Sweep(tmp_path, **SLOW)
    with sweep.running(cpus=1):
        sweep.wait_for_epochs(3)
    assert "running" not in sweep.states()
    assert rung_json("status", sweep.dir)["state"] == "interrupted"
    sweep.resume(cpus=1)
    assert sweep.outcome() == undisturbed


def test_tpe_resumes_exactly(tmp_path):
    keys = {"trials": 24, "search": "tpe", "space": {"sleep": 0.005, **RANDOM_X}}
    calm, killed = Sweep(tmp_path, "calm", **keys), Sweep(tmp_path, "killed", **keys)
    calm.run(cpus=1)
    with killed.running(cpus=1):
        killed.wait_for_epochs(25)
    killed.resume(cpus=1)
    assert killed.outcome() == calm.outcome()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_cleanly_and_says_how_to_go_on(tmp_path, number):
    fault = {"do": "hang", "epoch": 3, "attempts": 1}
    sweep = Sweep(tmp_path, scheduler=epochs(4), space={"fault": fault}, limits={"retries": 0})
    with sweep.running() as scheduler:
        sweep.wait_for_epochs(2)
        scheduler.send_signal(number)
        assert f"rung resume {sweep.dir}" in scheduler.communicate(timeout=30)[0]
        assert scheduler.returncode == 130
    wait_until(lambda: not sweep.processes())
    assert sweep.states() == ["paused"]
    rung("verify", sweep.dir)
    sweep.resume()
    assert sweep.causes() == ["interrupted", "finished"]


def test_a_second_signal_does_not_wait_for_a_stuck_worker(tmp_path):
    sweep = Sweep(tmp_path, space={"fault": {"do": "hang", "epoch": 2}})
    with sweep.running() as scheduler:
        sweep.wait_for_epochs(1)
        sweep.signal("worker", signal.SIGSTOP)
        scheduler.send_signal(signal.SIGINT)
        next(line for line in scheduler.stdout if "Ctrl-C again" in line)
        scheduler.send_signal(signal.SIGINT)
        assert scheduler.wait(timeout=30) == 130
        assert "Best" not in scheduler.stdout.read()
    wait_until(lambda: not sweep.processes())


def test_extending_draws_the_same_configurations_and_revives_the_stopped(tmp_path):
    extended = Sweep(tmp_path, "extended", trials=30, space=RANDOM_X)
    whole = Sweep(tmp_path, "whole", trials=60, space=RANDOM_X)
    extended.run(cpus=1)
    before = sum(trial["epochs"] for trial in extended.trials())
    extended.resume("--trials", 60, cpus=1)
    whole.run(cpus=1)
    assert extended.outcome() == whole.outcome()
    assert sum(trial["epochs"] for trial in extended.trials()[:30]) > before
    assert "60 have started" in extended.resume("--trials", 59, status=2).stderr


def test_retrying_the_failed(tmp_path):
    faults = [{}, {"do": "raise", "epoch": 2, "attempts": 1}]
    sweep = Sweep(tmp_path, scheduler=epochs(3), **one_each("fault", faults))
    sweep.run()
    sweep.resume()
    assert sweep.states() == ["completed", "failed"]
    sweep.resume("--retry-failed")
    trial = sweep.trials()[1]
    assert (trial["state"], trial["error"]) == ("completed", None)
    assert [attempt["from_epoch"] for attempt in trial["attempts"]] == [0, 1]


def test_worse_epochs_of_a_trial_trained_further_never_displace_its_best(tmp_path):
    sweep = Sweep(tmp_path)
    sweep.run()
    best = sweep.best()
    sweep.resume("--trial", 0, "--epochs", 12)
    assert [row["epoch"] for row in sweep.metrics()] == list(range(1, 13))
    assert sweep.best() == best
    assert "already reached" in sweep.resume("--trial", 0, "--epochs", 12, status=2).stderr
    assert "no trial 5" in sweep.resume("--trial", 5, "--epochs", 20, status=2).stderr
    assert rung_json("status", sweep.dir)["state"] == "finished"


@pytest.mark.parametrize(
    ("limit", "lifted"),
    [({"time": "0.4s"}, "limits.time=1h"), ({"total_epochs": 5}, "limits.total_epochs=99")],
)
def test_a_limit_ends_the_sweep_resumably(tmp_path, undisturbed, limit, lifted):
    sweep = Sweep(tmp_path, limits=limit, **SLOW)
    assert "rung resume" in sweep.run(cpus=1, status=None).stdout
    assert rung_json("status", sweep.dir)["state"] == "limited"
    assert "stopped" not in sweep.states()
    assert "can change only" in sweep.resume("--set", "seed=1", status=2).stderr
    sweep.resume("--set", lifted, cpus=1)
    assert sweep.outcome() == undisturbed


@pytest.mark.parametrize("relocate", [shutil.move, shutil.copytree])
def test_a_moved_or_copied_folder_works(tmp_path, relocate):
    sweep = Sweep(tmp_path, trials=3, space=RANDOM_X)
    sweep.run()
    sweep.dir = relocate(sweep.dir, tmp_path / "it's new? #1 100%")
    assert sweep.best()["weights"].startswith(str(sweep.dir))
    sweep.resume("--trials", 9)
    assert len(sweep.outcome()[0]) == 9


def test_moved_code_is_found_and_changed_data_is_refused(tmp_path):
    project = tmp_path / "project"
    project.mkdir()
    shutil.copy(TRAINER, project / "train.py")
    (project / "data.txt").write_text("1 2 3")
    sweep = Sweep(project, command=["python", "-S", "train.py"], inputs=["data.txt"])
    sweep.run()

    project = project.rename(tmp_path / "moved together")
    sweep.dir = project / "sweep"
    sweep.resume("--trials", 2)

    sweep.dir = sweep.dir.rename(tmp_path / "apart")
    project = project.rename(tmp_path / "moved again")
    assert "--workdir" in sweep.resume("--trials", 3, status=2).stderr
    sweep.resume("--trials", 3, "--workdir", project)

    (project / "data.txt").write_text("1 2 4")
    assert "data has changed" in sweep.resume("--trials", 4, status=2).stderr
    assert len(sweep.trials()) == 3


def test_a_second_scheduler_is_refused(tmp_path):
    sweep = Sweep(tmp_path, space={"fault": {"do": "hang", "epoch": 2}})
    with sweep.running() as scheduler:
        sweep.wait_for_epochs(1)
        assert f"process {scheduler.pid}" in sweep.resume(status=1).stderr
        assert "already running" in rung("prune", sweep.dir, "--keep", 1, status=1).stderr
        assert "already running" in rung("verify", sweep.dir, "--repair", status=1).stderr
        rung("verify", sweep.dir)
        assert sweep.states() == ["running"]


def test_a_resume_in_a_broken_environment_stops_early(tmp_path):
    script = shutil.copy(TRAINER, tmp_path / "train.py")
    sweep = Sweep(tmp_path, command=["python", "-S", "train.py"])
    sweep.run()
    script.write_text("import a_package_that_is_not_installed")
    assert "ModuleNotFoundError" in sweep.resume("--trials", 50, status=1).stderr
    assert len(sweep.trials()) < 15
    script.unlink()
    assert "train.py does not exist" in sweep.resume(status=2).stderr
