"""rung.run(function), with real sweeps."""

import functools
import json
import os
import shutil
import signal
import subprocess
import sys
import textwrap
import threading
import time
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

import rung
from harness import rung as rung_program
from harness import wait_until

pytestmark = pytest.mark.usefixtures("project")

X = {"x": rung.uniform(0, 1)}


def write(name, text):
    Path(name).write_text(textwrap.dedent(text))


def python(*arguments):
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done


def waiting_for(gate, from_trial=0):
    def objective(trial):
        while trial.id >= from_trial and not os.path.exists(gate):
            time.sleep(0.02)
        return trial.config["x"]

    return objective


def completed(folder):
    exists = Path(folder, "catalog.db").exists()
    return rung.Sweep(folder).status()["states"]["completed"] if exists else 0


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    offset = 10

    def objective(trial):
        print("trying", trial.config["x"])
        if trial.config["x"] == 3:
            raise ValueError("three")
        trial.note(parity="odd" if trial.config["x"] % 2 else "even")
        return {"val_loss": offset - trial.config["x"], "size": trial.config["x"], "tags": ["a"]}

    space, folder = {"x": rung.randint(0, 5)}, tmp_path_factory.mktemp("mixed") / "sweep"
    return rung.run(objective, folder, space=space, search="grid", cpus=1)


def test_a_sweep_reaches_the_look_ups(mixed):
    assert mixed.best().config == {"x": 5}
    narrowed = mixed.best(where="x<=3")
    assert (narrowed.metrics["val_loss"], narrowed.notes) == (8, {"parity": "even", "tags": ["a"]})
    assert [each.trial for each in mixed.top(2, where=["x>0", "x<5"])] == [4, 2]
    assert mixed.best(trial=1).config == {"x": 1}
    assert [each["trial"] for each in mixed.trials(sort="size:desc", limit=2)] == [5, 4]
    assert (mixed.status()["state"], mixed.status()["states"]["failed"]) == ("finished", 1)
    assert "trying 3" in mixed.logs(3) and 'raise ValueError("three")' in mixed.logs(3)
    assert mixed.verify()["problems"] == []
    assert "plotly" in mixed.report("report.html").read_text()
    assert list(mixed.export(tensorboard="board").rglob("*tfevents*"))


def test_the_frame_of_trials_has_the_failed_ones_too(mixed):
    frame = mixed.dataframe(per="trial").set_index("trial")
    assert list(frame["config.x"]) == [0, 1, 2, 3, 4, 5]
    assert list(frame.loc[3, ["state", "error"]]) == ["failed", "ValueError: three"]
    assert list(frame.loc[1, ["val_loss", "best_epoch", "notes.parity"]]) == [9, 1, "odd"]
    assert (frame["duration"] > 0).all() and frame["val_loss"].isna().sum() == 1
    with pytest.raises(rung.RungError, match="'epoch' or 'trial'"):
        mixed.dataframe(per="run")


def test_a_script_needs_no_guard_and_each_trial_finds_its_data_untouched():
    write(
        "tune_it.py",
        """
        import functools, json, pickle, sys, rung
        seen = []
        class Model:
            pass
        @functools.cache
        def first_trial():
            return []
        def objective(trial):
            seen.append(pickle.loads(pickle.dumps(Model())))
            first_trial().append(trial.id)
            return {"val_loss": len(seen), "cached": len(first_trial()), "word": int(sys.argv[1])}
        sweep = rung.run(objective, trials=3, cpus=1)
        print(json.dumps(sweep.metrics()[-1]["metrics"]))
        """,
    )
    metrics = json.loads(python("tune_it.py", "7").stdout)
    assert metrics == {"val_loss": 1, "cached": 3, "word": 7}


def test_a_module_that_starts_the_sweep_as_it_is_imported_is_not_imported_again():
    write(
        "experiment.py",
        """
        import rung
        def objective(trial):
            return 4
        best = rung.run(objective).best()
        """,
    )
    assert python("-c", "import experiment; print(experiment.best.metrics)").stdout.endswith(
        "4.0}\n"
    )


def test_only_its_owner_can_read_a_stored_function():
    sweep = rung.run(lambda trial: trial.config["x"], space=X, trials=1)
    assert (sweep.folder / "function").stat().st_mode & 0o077 == 0


def test_large_arrays_are_stored_once_and_mapped():
    import torch

    array, tensor = np.arange(2**18, dtype=np.float64), torch.arange(2**18)
    view, strided = tensor[5:], np.ones((2**9, 2**9))[:, ::2]
    dates = np.arange(2**14).astype("datetime64[D]")

    def objective(trial):
        with open("/proc/self/maps") as maps:
            spans = [line.split()[0].split("-") for line in maps if "function/arrays.bin" in line]
        addresses = [array.ctypes.data, tensor.data_ptr(), strided.ctypes.data, dates.ctypes.data]
        inside = [any(int(a, 16) <= each < int(b, 16) for a, b in spans) for each in addresses]
        assert str(dates[1]) == "1970-01-02"
        # Modules of classes of their own, which cloudpickle finds by these very words.
        assert torch.backends.cudnn.enabled and torch.distributed and not trial.config
        array[1] += 1
        tensor[5] += 1
        return {"val_loss": array[1], "view": view[0], "mapped": sum(inside)}

    sweep = rung.run(objective, trials=2, cpus=1)
    assert [each["metrics"] for each in sweep.metrics()] == [
        {"val_loss": 2, "view": 6, "mapped": 4}
    ] * 2
    stored = sum(file.stat().st_size for file in (sweep.folder / "function").iterdir())
    assert stored < sum(each.nbytes for each in (array, tensor, strided, dates)) + 100_000


def test_what_cannot_be_pickled_is_named_and_leaves_nothing_behind():
    class Store:
        def __init__(self):
            self.guards = {"rows": threading.Lock()}

    store = Store()

    def load():
        return load, store

    with pytest.raises(rung.RungError, match=r"load\(\) uses `store.guards\['rows'\]`, a _thread"):
        rung.run(lambda trial: load())
    with pytest.raises(rung.RungError, match=r"`space\['rows'\]`, a generator"):
        rung.run(lambda trial: 0, space={"rows": (row for row in "ab")})
    assert os.listdir("runs") == []


@pytest.mark.parametrize(
    ("function", "settings", "complaint"),
    [
        (0.5, {}, "takes a function, a sweep file or a dict"),
        (lambda: 0, {}, "must take one argument"),
        (lambda trial: 0, {"command": ["python"]}, "both a function and `command`"),
        (lambda trial: 0, {"trails": 3}, "did you mean 'trials'"),
        (
            lambda trial: 0,
            {"space": {"a": {"lr": rung.loguniform(0, 1)}}},
            "space.a.lr.loguniform:",
        ),
        (lambda trial: 0, {"trials": 0, "wait": False}, "trials: "),
    ],
)
def test_bad_calls_are_refused(function, settings, complaint):
    with pytest.raises(rung.RungError, match=complaint):
        rung.run(function, **settings)


def test_a_space_may_hold_objects_which_only_their_owner_loads():
    half = functools.partial(Fraction, denominator=2)
    space = {
        "make": rung.choice([Fraction, half, lambda x: x * 5, lambda x: x * 7]),
        "nested": {"shape": rung.choice([(1,), (1, 2)]), "weights": {0: 1, 1: 3}},
    }

    def objective(trial):
        nested = trial.config["nested"]
        assert type(nested["shape"]) is tuple
        return float(trial.config["make"](len(nested["shape"]) * nested["weights"][1]))

    sweep = rung.run(objective, space=space, search="grid", start_with=[{"make": half}], cpus=1)
    assert sorted(each["metrics"]["val_loss"] for each in sweep.trials()[1:]) == [
        *(1.5, 3, 3, 6, 15, 21, 30, 42)
    ]
    assert sweep.best().config == {"make": half, "nested": {"shape": (1,), "weights": {0: 1, 1: 3}}}
    assert sweep.best(where="make=Fraction").config["make"] is Fraction
    assert rung.Sweep(sweep.folder, load_objects=True).best().config["make"](1) == 0.5

    (sweep.folder / "function/function.pkl").write_bytes(b"damaged")
    reopened = rung.Sweep(sweep.folder)
    assert reopened.best().config["make"] == "Fraction(denominator=2)"
    assert "&lt;lambda&gt; #2" in reopened._repr_html_()
    with pytest.raises(rung.RungError, match=r"function\.pkl is missing or damaged"):
        reopened.resume()


def test_many_failures_show_one_traceback(capsys):
    def objective(trial):
        return trial.config[f"missing{trial.id}"]

    with pytest.raises(rung.RungError, match="KeyError: 'missing") as raised:
        rung.run(objective, space=X, trials=3, cpus=1)
    shown = capsys.readouterr().err + str(raised.value)
    assert shown.count("Traceback") == shown.count('return trial.config[f"missing') == 1
    assert "rung/_" not in shown


def test_a_killed_sweep_resumes_after_a_move_unless_its_module_is_gone(project):
    Path("old").mkdir()
    write("old/scoring.py", "def score(x):\n    return x\n")
    write(
        "old/start.py",
        f"""
        import os, time, rung, scoring
        def objective(trial):
            while trial.id == 2 and not os.path.exists({str(project / "gate")!r}):
                time.sleep(0.02)
            return scoring.score(trial.id)
        rung.run(objective, "sweep", trials=5, cpus=1)
        """,
    )
    with subprocess.Popen([sys.executable, "start.py"], cwd="old") as owner:
        wait_until(lambda: completed("old/sweep") == 2)
        owner.kill()
    assert rung.Sweep("old/sweep").wait().status()["state"] == "interrupted"
    Path("gate").touch()
    shutil.move("old", "new")
    os.remove("new/start.py")

    shutil.move("new/scoring.py", "aside")
    resume = ["resume", "new/sweep", "--workdir", "new", "--cpus", 1]
    told = rung_program(*resume, status=2).stderr
    assert "cannot load the sweep's function, objective" in told and "'scoring'" in told
    assert rung.Sweep("new/sweep").status()["states"]["failed"] == 0

    write("new/scoring.py", "def score(x):\n    return x * 10\n")
    assert "scoring.py changed" in rung_program(*resume).stderr
    losses = [each["metrics"]["val_loss"] for each in rung.Sweep("new/sweep").trials()]
    assert losses == [0, 1, 20, 30, 40]


def test_another_python_is_refused_until_the_function_is_given_anew():
    sweep = rung.run(lambda trial: 1 / trial.id, trials=2, cpus=1)
    manifest = sweep.folder / "function/function.json"
    manifest.write_text(json.dumps({**json.loads(manifest.read_text()), "python": "cpython 2.7"}))
    with pytest.raises(rung.RungError, match=r"stored by cpython 2\.7.*resume\(function="):
        sweep.resume(trials=3)
    sweep.resume(function=lambda trial: -trial.id, trials=3, retry_failed=True, cpus=1)
    assert [each["metrics"]["val_loss"] for each in sweep.trials()] == [0, 1, -2]


def test_a_sweep_in_the_background_can_be_watched_stopped_and_resumed():
    sweep = rung.run(waiting_for("gate", from_trial=1), space=X, trials=3, cpus=1, wait=False)
    assert sweep.status()["state"] == "running"
    wait_until(lambda: completed(sweep.folder) == 1)
    with pytest.raises(rung.RungError, match="already holds a sweep"):
        rung.run(lambda trial: 0, sweep.folder, wait=False)
    assert sweep.stop().status()["state"] == "interrupted"
    assert sweep.resume(wait=False, cpus=1).status()["state"] == "running"
    assert rung.Sweep(sweep.folder).stop().status()["state"] == "interrupted"
    Path("gate").touch()
    assert completed(sweep.resume(wait=False, cpus=1).wait().folder) == 3
    assert os.listdir("runs") == ["objective"]


def test_an_interruption_of_python_alone_stops_the_sweep_cleanly():
    def interrupt():
        wait_until(lambda: completed("sweep") == 1)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    threading.Thread(target=interrupt).start()
    with pytest.raises(KeyboardInterrupt):
        rung.run(waiting_for("gate", from_trial=1), "sweep", space=X, trials=3, cpus=1)
    assert rung.Sweep("sweep").trials()[1]["attempts"][0]["cause"] == "interrupted"


def test_the_ranks_results_are_averaged_and_one_may_return_alone():
    def objective(trial):
        return trial.rank + 1 if trial.id == 0 or trial.rank == 0 else None

    sweep = rung.run(objective, trials=2, resources={"ranks": 2}, cpus=2)
    assert [each["metrics"]["val_loss"] for each in sweep.trials()] == [1.5, 1]


def test_a_worker_that_joins_later_runs_the_function(capsys, monkeypatch, project):
    monkeypatch.setenv("XDG_STATE_HOME", str(project / "state"))
    sweep = rung.run(lambda trial: 7, listen="127.0.0.1:0", cpus=0, wait=False)
    words = next(
        line for line in capsys.readouterr().err.splitlines() if "--connect" in line
    ).split()
    rung_program("worker", "--connect", words[words.index("--connect") + 1], cwd="/")
    assert sweep.wait().best().metrics == {"val_loss": 7}


def test_the_front_the_repeats_and_a_rerun():
    def objective(trial):
        x = trial.config["kind"].numerator
        return {"error": [4, 2, 3][x] + trial.repeat, "size": x}

    space = {"kind": rung.choice([Fraction(0), Fraction(1), Fraction(2)])}
    objectives = {"error": "min", "size": "min"}
    front = rung.run(objective, space=space, search="grid", objectives=objectives, cpus=1).pareto()
    assert sorted(each.config["kind"] for each in front) == [0, 1]

    sweep = rung.run(objective, space=space, search="grid", metric="error", mode="min", repeats=2)
    assert sweep.best().repeats["mean"]["error"] == 2.5
    assert {"configuration", "repeat"} <= set(sweep.dataframe(per="trial"))
    again = sweep.rerun(3, cpus=1)
    assert again.folder.name == "objective-2-rerun"
    assert (again.best().config, again.best().repeats["count"]) == ({"kind": Fraction(1)}, 3)


def test_a_population_has_parents_and_an_ancestry():
    def train(trial):
        total = float((trial.resume_dir / "total").read_text()) if trial.resume_dir else 0
        for _ in trial.epochs():
            total += trial.config["x"]
            trial.report(
                {"val_loss": -total, "parent": -1 if trial.parent is None else trial.parent},
                save=lambda folder, total=total: (folder / "total").write_text(str(total)),
            )

    scheduler = {"type": "pbt", "population": 2, "every": 1, "max_epochs": 4, "mutate": ["x"]}
    sweep = rung.run(train, space=X, scheduler=scheduler, cpus=1)
    children = sweep.dataframe(per="trial").dropna(subset="parent")
    assert len(children) == 3 and list(children["parent"]) == list(children["metrics.parent"])
    best = sweep.best(trial=len(sweep.trials()) - 1)
    assert len(best.ancestry) > 1 and best.ancestry[-1]["config"] == best.config


def test_the_folders_sweep_file_checks_the_function_for_pauses():
    def forgetful(trial):
        assert os.path.isdir("runs")
        for total, _ in enumerate(trial.epochs()):
            trial.report({"val_loss": total}, save=lambda folder: (folder / "nothing").touch())

    file = rung.run(forgetful, scheduler={"max_epochs": 2}).folder / "sweep.yaml"
    done = rung_program("check", file, "--pause", status=1)
    assert "epoch 2" in done.stdout + done.stderr


def test_importing_rung_loads_none_of_this():
    loaded = python("-c", "import rung, sys; print(*sys.modules)").stdout.split()
    assert not {"cloudpickle", "subprocess", "rung._client.sweep", "rung.tune", "pandas"} & set(
        loaded
    )
