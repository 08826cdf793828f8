"""Values that trials ask for as they run, in real sweeps."""

import json
import os
import signal
from fractions import Fraction
from pathlib import Path

import pytest

import rung
from harness import rung as rung_program
from harness import wait_until

pytestmark = pytest.mark.usefixtures("project")


@pytest.fixture
def network():
    def network(trial):
        depth = trial.suggest_int("depth", 1, 3)
        widths = [trial.suggest_int(f"width{i}", 4, 128, log=True) for i in range(depth)]
        trial.note(widths=widths)
        return abs(depth - 2) + abs(widths[0] - 40) / 128

    return network


def rows(sweep):
    return sweep.trials(sort="trial")


def test_the_values_are_the_trials_config_everywhere(network):
    sweep = rung.run(network, cpus=1)
    assert len(rows(sweep)) == 32  # As many as with a declared space.
    for row in rows(sweep):
        widths = {f"width{i}": width for i, width in enumerate(row["notes"]["widths"])}
        assert row["config"] == {"depth": len(widths), **widths}
        saved = sweep.folder / "trials" / f"{row['trial']:06}" / "config.json"
        assert json.loads(saved.read_text()) == row["config"]
    assert sweep.best().config["depth"] == 2
    assert {row["config"]["depth"] for row in sweep.trials(where="width2>0")} == {3}
    assert sweep.verify()["problems"] == []


def test_optunas_arguments_beside_a_declared_space():
    def objective(trial):
        values = {
            "declared": trial.suggest_float("declared", 100, 200),
            "step": trial.suggest_float("step", 0, 1, step=0.25),
            "even": trial.suggest_int("even", 2, 9, step=2),
            "fixed": trial.suggest_float("fixed", 3, 3),
            "flag": trial.suggest_categorical("flag", (None, True, 1.5)),
            "opt": trial.suggest_categorical("opt", ["a"]),
            "opt.lr": trial.suggest_float("opt.lr", 1e-3, 1, log=True),
        }
        assert isinstance(trial.suggest_categorical("part", [Fraction(1, 2), Fraction()]), Fraction)
        assert trial.suggest_float("step", 5, 6) == values["step"]
        assert values.items() <= trial.config.items()
        trial.note(values=json.dumps(values))
        return values["step"]

    sweep = rung.run(objective, space={"declared": rung.uniform(0, 1)}, trials=30, cpus=1)
    got = [json.loads(row["notes"]["values"]) for row in rows(sweep)]
    assert all(values.items() <= row["config"].items() for values, row in zip(got, rows(sweep)))
    assert all(values["declared"] <= 1 and values["fixed"] == 3 for values in got)
    assert {values["step"] for values in got} <= {0, 0.25, 0.5, 0.75, 1}
    assert {values["even"] for values in got} == {2, 4, 6, 8}
    assert {values["flag"] for values in got} == {None, True, 1.5}


@pytest.mark.parametrize(
    ("kind", "arguments", "words"),
    [
        ("float", ("lr", 2, 1), r"lr.*2.*1"),
        ("float", ("lr", 0, float("inf")), "finite ends"),
        ("categorical", ("act", []), "act.*one value or more"),
        ("categorical", ("act", {"a", "b"}), "list or a tuple"),
        ("int", (3, 0, 1), "must be a string"),
    ],
)
def test_a_bad_ask_fails_the_trial_with_the_cause(kind, arguments, words):
    with pytest.raises(rung.RungError, match=words):
        rung.run(lambda trial: getattr(trial, f"suggest_{kind}")(*arguments), trials=1, cpus=1)


def test_a_kill_of_the_scheduler_or_the_trial_changes_no_value(project):
    def objective(trial):
        x = trial.suggest_float("x", 0, 1)
        with open(project / "seen", "a") as seen:
            print(trial.id, x, file=seen)
        if (trial.id, trial.attempt) == (1, 1):
            os.kill(os.getpid(), signal.SIGKILL)
        while trial.id == 3 and not (project / "gate").exists():
            (project / "waiting").touch()
        return x + trial.suggest_float("y", 0, 1)

    sweep = rung.run(objective, trials=6, cpus=1, wait=False)
    wait_until((project / "waiting").exists)
    os.kill(sweep._running._process.pid, signal.SIGKILL)
    sweep = rung.Sweep(sweep.folder)
    wait_until(lambda: sweep.status()["state"] != "running")
    (project / "gate").touch()
    sweep.resume(cpus=1)
    seen = [line.split() for line in (project / "seen").read_text().splitlines()]
    assert [int(trial) for trial, _ in seen] == [0, 1, 1, 2, 3, 3, 4, 5]
    assert all(rows(sweep)[int(trial)]["config"]["x"] == float(x) for trial, x in seen)


def test_every_rank_and_every_promotion_gets_the_same_values(run_script):
    script = """
        def train(trial):
            x = trial.suggest_float("x", 0, 1)
            for epoch in trial.epochs():
                late = trial.suggest_float("late", 0, 1) if epoch > 1 else 0
                trial.report({"val_loss": x, "late": late}, save=lambda to: (to / "w").touch())
        """
    scheduler = {"max_epochs": 4, "reduction_factor": 2}
    sweep = run_script(script, cpus=2, trials=6, resources={"ranks": 2}, scheduler=scheduler)
    assert any(len(row["attempts"]) > 1 for row in rows(sweep))
    for report in sweep.metrics():  # A mean over the ranks.
        config = rows(sweep)[report["trial"]]["config"]
        late = config["late"] if report["epoch"] > 1 else 0
        assert report["metrics"] == {"val_loss": config["x"], "late": late}


def test_repeats_and_reruns_share_a_configurations_values(network):
    sweep = rung.run(network, trials=3, repeats=2, cpus=2)
    configs = {}
    for row in rows(sweep):
        assert configs.setdefault(row["configuration"], row["config"]) == row["config"]
        assert row["notes"]["widths"][0] == row["config"]["width0"]
    again = sweep.rerun(2)
    assert [row["config"] for row in rows(again)] == [sweep.best().config] * 2


def test_a_variation_keeps_the_values_that_it_still_asks_for(network):
    given = {"depth": 3, "width0": 500, "width1": 6, "width2": 7}
    sweep = rung.run(network, trials=0, add=[given], cpus=1)
    sweep.add(from_trial=0, depth=2)
    sweep.add(from_trial=1, width1=8)  # Which has not started.
    sweep.add(width0=9)
    sweep.resume(cpus=1)
    first, varied, twice, other = (row["config"] for row in rows(sweep))
    assert (first, varied) == (given, {"depth": 2, "width0": 500, "width1": 6})
    assert (twice, other["width0"]) == ({**varied, "width1": 8}, 9)
    with pytest.raises(rung.RungError, match="number"):
        sweep.add(width0="much")
    with pytest.raises(rung.RungError, match="width0"):
        sweep.add(widht0=9)


def test_a_baseline_must_have_all_that_is_asked_for(network):
    sweep = rung.run(network, trials=2, baseline={"depth": 1, "width0": 40}, cpus=1)
    assert rows(sweep)[0]["notes"]["widths"] == [40]
    with pytest.raises(rung.RungError, match="baseline lacks width0"):
        rung.run(network, trials=2, baseline={"depth": 1}, cpus=1)


def test_learning_from_an_older_sweep(network):
    older = rung.run(network, trials=40, cpus=1)
    newer = rung.run(network, trials=6, learn_from=older.folder, seed=5, cpus=1)
    assert newer.best().metrics["val_loss"] < 0.02  # One random draw in a hundred is that good.


def test_children_inherit_what_their_parents_asked_for():
    def objective(trial):
        size = trial.suggest_int("size", 1, 1000)
        for _ in trial.epochs():
            trial.report(
                {"val_loss": size * trial.config["lr"]}, save=lambda to: (to / "w").touch()
            )

    scheduler = {"type": "pbt", "population": 4, "max_epochs": 3, "mutate": ["lr"]}
    space = {"lr": rung.uniform(0.1, 1)}
    trials = rows(rung.run(objective, space=space, scheduler=scheduler, search="random", cpus=1))
    children = [row for row in trials if row["parent"] is not None]
    assert children
    assert all(row["config"]["size"] == trials[row["parent"]]["config"]["size"] for row in children)


def test_a_grid_is_refused_by_name(network):
    with pytest.raises(rung.RungError, match=r"a grid must know every parameter.*'depth'"):
        rung.run(network, search="grid", space={"x": rung.choice([1, 2])}, cpus=1)


def test_an_invited_worker_asks_too(network, tmp_path_factory):
    invitation = tmp_path_factory.mktemp("outside") / "invitation"
    sweep = rung.run(network, trials=3, cpus=0, listen="127.0.0.1:0", invite=invitation, wait=False)
    wait_until(invitation.exists)
    rung_program("worker", "--invite", invitation, "--cpus=1", "--wait=1s", cwd=invitation.parent)
    for row in rows(sweep.wait()):
        assert row["notes"]["widths"][0] == row["config"]["width0"]
        saved = Path(sweep.folder, "trials", f"{row['trial']:06}", "config.json")
        assert json.loads(saved.read_text()) == row["config"]
