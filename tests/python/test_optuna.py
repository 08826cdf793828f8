"""rung.optuna.optimize(), with real studies and real sweeps."""

import math
import os
import pickle
import shutil
import signal
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import optuna
import pytest
from optuna import pruners, samplers
from optuna.trial import TrialState

import rung
from harness import wait_until
from rung.optuna import optimize

pytestmark = [pytest.mark.usefixtures("project"), pytest.mark.filterwarnings("ignore")]

STORAGE = "sqlite:///study.db"


@pytest.fixture
def bowl():
    def bowl(trial):
        x = trial.suggest_float("x", -5, 5)
        y = trial.suggest_int("y", 0, 3) if trial.suggest_categorical("two", [False, True]) else 1
        trial.set_user_attr("seen", [trial.number, trial.params])
        return (x - 2) ** 2 + y

    return bowl


@pytest.fixture
def curve():
    def curve(trial):
        x = trial.suggest_float("x", 0, 1)
        for step in range(12):
            trial.report(x + 1 / (step + 1), step)
            if trial.should_prune():
                raise optuna.TrialPruned
        return x - 10

    return curve


def states(study):
    return [trial.state.name for trial in study.trials]


@pytest.mark.parametrize("storage", [None, STORAGE])
def test_the_study_has_each_trial_as_optuna_would_have_run_it(bowl, storage, capfd):
    study, called = optuna.create_study(storage=storage), []
    sweep = optimize(study, bowl, 30, callbacks=[lambda _, trial: called.append(trial)], cpus=2)
    assert "`auto` stands in for the study's TPESampler and MedianPruner" in capfd.readouterr().err
    assert states(study) == ["COMPLETE"] * 30
    assert sorted(trial.number for trial in called) == list(range(30))
    for trial in study.trials:
        assert trial.value == bowl(optuna.trial.FixedTrial(trial.params))
        assert trial.user_attrs == {"seen": [trial.number, trial.params]}
        assert trial.distributions["x"] == optuna.distributions.FloatDistribution(-5, 5)
        assert trial.datetime_start <= trial.datetime_complete
    assert (sweep.best().config, sweep.best().trial) == (study.best_params, study.best_trial.number)
    assert study.best_value < 1.1
    study.optimize(bowl, 1)
    assert len(study.trials) == 31


def test_it_goes_on_from_the_studys_trials_and_its_queue(bowl):
    study = optuna.create_study(sampler=samplers.TPESampler(seed=0))
    study.optimize(bowl, 25)
    study.enqueue_trial({"x": -4, "two": False}, user_attrs={"why": "mine"})
    study.enqueue_trial({"two": True})
    optimize(study, bowl, 7)
    assert states(study) == ["COMPLETE"] * 32
    mine, half, *drawn = study.trials[25:]
    assert (mine.params, mine.value, mine.user_attrs["why"]) == (
        {"x": -4, "two": False},
        37,
        "mine",
    )
    assert half.params.keys() == {"x", "two", "y"}
    assert sorted(abs(trial.params["x"] - 2) for trial in drawn)[2] < 0.7
    assert all(trial.user_attrs["seen"][0] == trial.number for trial in study.trials)


def test_a_trials_value_is_what_it_returns_and_pruning_waits_for_the_warm_up(curve):
    study = optuna.create_study(pruner=pruners.MedianPruner(n_warmup_steps=3))
    sweep = optimize(study, curve, 24, cpus=1)
    assert set(states(study)) == {"COMPLETE", "PRUNED"}
    for trial in study.trials:
        x, steps = trial.params["x"], len(trial.intermediate_values)
        assert trial.intermediate_values == {step: x + 1 / (step + 1) for step in range(steps)}
        assert steps > 3
        assert trial.state == TrialState.PRUNED or trial.value == x - 10
    assert sweep.best().config == study.best_params


def test_several_of_many_long_trials_finish():
    def objective(trial):
        for step in range(100):
            trial.report(trial.suggest_float("x", 0, 1), step)
            if trial.should_prune():
                raise optuna.TrialPruned
        return 0

    study = optuna.create_study(sampler=samplers.RandomSampler(seed=0))
    optimize(study, objective, 60, cpus=1)
    assert 5 <= states(study).count("COMPLETE") <= 20


def test_nothing_is_pruned_without_a_pruner_or_without_asking(curve):
    study = optuna.create_study(pruner=pruners.NopPruner())
    optimize(study, curve, 12)

    def only_reports(trial):
        for step in range(5):
            trial.report(trial.suggest_float("x", 0, 1), step)
        return -trial.params["x"]

    other = optuna.create_study()
    sweep = optimize(other, only_reports, 16, cpus=1)
    assert states(study) + states(other) == ["COMPLETE"] * 28
    assert sweep.best().config == other.best_params


def test_the_best_is_never_a_pruned_trial():
    def objective(trial):
        x = trial.suggest_float("x", 0, 1)
        trial.report(-100, 0)
        if trial.number % 2:
            raise optuna.TrialPruned
        return x

    study = optuna.create_study()
    assert optimize(study, objective, 8, cpus=1).best().config == study.best_params


def test_several_directions_and_constraints():
    def objective(trial):
        x = trial.suggest_float("x", 0, 1)
        return x, x - (x > 0.5)

    sampler = samplers.NSGAIISampler(constraints_func=lambda trial: [0.1 - trial.params["x"]])
    study = optuna.create_study(directions=["minimize", "maximize"], sampler=sampler)
    front = optimize(study, objective, 20).pareto()
    assert {each.trial for each in front} == {trial.number for trial in study.best_trials}
    assert all(0.1 <= trial.params["x"] <= 0.5 for trial in study.best_trials)


@pytest.mark.parametrize("sampler", [samplers.RandomSampler, samplers.TPESampler])
def test_a_seed_gives_the_same_trials(bowl, sampler):
    def params(seed):
        study = optuna.create_study(sampler=sampler(seed=seed))
        optimize(study, bowl, 14, cpus=2)
        return [trial.params for trial in study.trials]

    assert params(1) == params(1) != params(2)


def test_a_grid_is_run_once_over_two_calls(bowl):
    grid = {"x": [0, 1, 2], "two": [True], "y": [0, 3]}
    study = optuna.create_study(sampler=samplers.GridSampler(grid))
    optimize(study, bowl, 2)
    optimize(study, bowl)
    points = sorted((trial.params["x"], trial.params["y"]) for trial in study.trials)
    assert points == [(x, y) for x in range(3) for y in (0, 3)]


def test_errors_are_caught_or_raised_as_optuna_does():
    def objective(trial):
        trial.suggest_float("x", 0, 1)
        if trial.number == 8:
            raise KeyError("eight")
        return math.nan if trial.number == 0 else 1 / (trial.number > 6)

    study = optuna.create_study()
    with pytest.raises(KeyError, match="eight") as raised:
        optimize(study, objective, 20, catch=[ZeroDivisionError], cpus=1)
    assert 'raise KeyError("eight")' in str(raised.value.__cause__)
    assert states(study) == ["FAIL"] * 7 + ["COMPLETE", "FAIL"]
    assert all("x" in trial.params for trial in study.trials)


@pytest.mark.parametrize("by", ["timeout", "callback", "objective"])
def test_a_stop_lets_the_trials_under_way_finish(by):
    def objective(trial):
        time.sleep(0.1)
        if by == "objective":
            trial.study.stop()
        return trial.suggest_float("x", 0, 1)

    study = optuna.create_study()
    callbacks = [optuna.study.MaxTrialsCallback(3)] if by == "callback" else []
    optimize(study, objective, timeout=2 if by == "timeout" else None, callbacks=callbacks)
    assert set(states(study)) == {"COMPLETE"}


def test_each_trial_is_written_once_across_a_kill(project):
    program = """
        import os, pathlib, sys, time
        import optuna, rung.optuna

        def objective(trial):
            x = trial.suggest_float("x", 0, 1)
            while trial.number == 3 and not os.path.exists("gate"):
                pathlib.Path("waiting").write_text(repr(x))
                time.sleep(0.2)
            return x + trial.number

        study = optuna.create_study(storage=sys.argv[1], study_name="s", load_if_exists=True)
        rung.optuna.optimize(study, objective, 5, cpus=1)
        """
    Path("search.py").write_text(textwrap.dedent(program))
    command = [sys.executable, "search.py", STORAGE]
    with subprocess.Popen(command, start_new_session=True) as first:
        waiting = project / "waiting"
        x = float(wait_until(lambda: waiting.exists() and waiting.read_text()))
        os.killpg(first.pid, signal.SIGKILL)
    wait_until(lambda: rung.Sweep("runs/objective").status()["state"] != "running")
    (project / "gate").touch()
    subprocess.run(command, check=True)
    study = optuna.load_study(storage=STORAGE, study_name="s")
    assert states(study) == ["COMPLETE"] * 8
    assert all(trial.value == trial.params["x"] + trial.number for trial in study.trials)
    assert study.trials[3].params == {"x": x}


def test_a_resumed_sweeps_trials_reach_the_study(bowl):
    study = optuna.create_study()
    optimize(study, bowl, 2).resume(trials=4)
    assert optimize(study, bowl, 0) is None
    assert states(study) == ["COMPLETE"] * 4


def test_no_trial_comes_from_another_studys_sweep(bowl):
    first, second = optuna.create_study(), optuna.create_study()
    optimize(first, bowl, 1, dir="d")
    with pytest.raises(rung.RungError, match="holds a sweep already"):
        optimize(second, bowl, 3, dir="d")
    shutil.rmtree("d")
    optimize(second, bowl, 3, dir="d")
    optimize(first, bowl, 0)
    assert (len(first.trials), len(second.trials)) == (1, 3)


def test_an_interruption_within_a_write_doubles_nothing(bowl, monkeypatch):
    study = optuna.create_study(storage=STORAGE)
    number_of = study._storage.get_trial_number_from_id

    def interrupt(_):
        monkeypatch.setattr(study._storage, "get_trial_number_from_id", number_of)
        raise KeyboardInterrupt

    monkeypatch.setattr(study._storage, "get_trial_number_from_id", interrupt)
    with pytest.raises(KeyboardInterrupt):
        optimize(study, bowl, 5, cpus=1)
    done = study.get_trials(states=[TrialState.COMPLETE])
    assert done and all(trial.user_attrs["seen"][0] == trial.number for trial in done)


def test_a_trial_that_others_add_is_neither_overwritten_nor_the_cause_of_a_loss(bowl):
    study = optuna.create_study()
    enqueue = lambda study, trial: trial.number or study.enqueue_trial({"x": 5})  # noqa: E731
    with pytest.raises(rung.RungError, match="Enqueue trials between calls"):
        optimize(study, bowl, 3, n_jobs=1, callbacks=[enqueue], dir="d")
    optimize(study, bowl, 1)
    ran = [row["config"]["x"] for row in rung.Sweep("d").trials(sort="trial")]
    assert [trial.params["x"] for trial in study.trials] == [ran[0], 5, *ran[1:]]


def test_a_trial_that_the_storage_refuses_does_not_block_the_study(bowl):
    study = optuna.create_study(storage=STORAGE)
    with pytest.raises(rung.RungError, match=r"refuses trial 0.*JSON"):
        optimize(study, lambda trial: trial.set_user_attr("a", {1}) or 1, 1)
    optimize(study, bowl, 1)
    assert states(study) == ["FAIL", "COMPLETE"]


def test_it_is_no_error_that_no_trial_has_a_value():
    study = optuna.create_study()
    optimize(study, lambda trial: math.nan, 2)
    assert states(study) == ["FAIL"] * 2


def test_a_stop_leaves_the_rest_of_the_queue_waiting():
    study = optuna.create_study()
    for x in range(3):
        study.enqueue_trial({"x": x})
    objective = lambda trial: trial.study.stop() or trial.suggest_int("x", 0, 9)  # noqa: E731
    optimize(study, objective, 5, n_jobs=1, limits={"time": "1h"}, cpus=2)
    assert states(study) == ["COMPLETE", "WAITING", "WAITING"]


def test_running_out_of_memory_alone_ends_an_endless_call():
    def objective(trial):
        time.sleep(0.05)
        if trial.number == 1:
            raise RuntimeError("CUDA out of memory")
        return 0

    with pytest.raises(RuntimeError, match="out of memory"):
        optimize(optuna.create_study(), objective, cpus=1)


def test_what_would_change_the_results_is_refused_by_name(bowl):
    class Mine(samplers.RandomSampler):
        pass

    with pytest.raises(rung.RungError, match="sampler is a Mine"):
        optimize(optuna.create_study(sampler=Mine()), bowl, 1)
    with pytest.raises(rung.RungError, match="pruner is a WilcoxonPruner"):
        optimize(optuna.create_study(pruner=pruners.WilcoxonPruner()), bowl, 1)
    study = optuna.create_study()
    with pytest.raises(rung.RungError, match="uses the study, as `study`"):
        optimize(study, lambda trial: len(study.trials), 1)
    with pytest.raises(rung.RungError, match=r"uses trial\.study"):
        optimize(study, lambda trial: trial.study.best_value, 1)
    scores = list(range(5000))
    with pytest.raises(rung.RungError, match="changes scores"):
        optimize(study, lambda trial: scores.append(1) or 1, 1)

    class Keeper:
        def __call__(self, trial):
            self.best = 1
            return 1

    with pytest.raises(rung.RungError, match=r"changes self\.best"):
        optimize(study, Keeper(), 1)
    with pytest.raises(pickle.PicklingError, match="ddp_spawn"):
        optimize(study, lambda trial: len(pickle.dumps(trial)), 1)


def test_an_attribute_is_not_taken_for_the_global_of_its_name(monkeypatch):
    study = optuna.create_study(study_name="four")
    monkeypatch.setitem(globals(), "study", study)
    optimize(study, lambda trial: len(trial.study.study_name), 1)
    assert study.best_value == 4


def test_a_continuous_ranges_ends_are_never_given():
    study = optuna.create_study()
    optimize(study, lambda trial: math.log(trial.suggest_float("share", 0, 1)), 30, cpus=1)
    assert study.best_params["share"] < 1e-3
