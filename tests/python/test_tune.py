"""Programs written for Ray Tune, and what their results mean."""

import functools
import json
import os
import random
import signal
import subprocess
import sys
import tempfile
import textwrap
import time
from pathlib import Path

import numpy as np
import pytest

import rung
from harness import rung_json, wait_until
from rung import tune
from rung.tune import schedulers
from rung.tune.search.optuna import OptunaSearch

pytestmark = pytest.mark.usefixtures("project")

BY_ITERATION = {"time_attr": "training_iteration"}


def read(checkpoint):
    with checkpoint.as_directory() as folder:
        return json.loads(Path(folder, "model/state.json").read_text())


def climber(every, steps=None, fail_at=()):
    """Adds its `rate` to a height at each step, and saves both every so many steps."""

    def climb(config):
        checkpoint = tune.get_checkpoint()
        step, height = 0, 0
        if checkpoint:
            step, height = json.loads(Path(checkpoint.path, "model/state.json").read_text())
        while step != steps:
            step, height = step + 1, height + config["rate"]
            if step in fail_at and not os.path.exists(f"failed-{step}"):
                Path(f"failed-{step}").touch()
                raise ValueError(f"slipped at {step}")
            with tempfile.TemporaryDirectory() as folder:
                Path(folder, "model").mkdir()
                Path(folder, "model/state.json").write_text(json.dumps([step, height]))
                saved = (
                    tune.Checkpoint.from_directory(folder) if every and not step % every else None
                )
                tune.report({"height": height, "step": step}, checkpoint=saved)

    return climb


def fit(function, space, run=None, **settings):
    return tune.Tuner(
        function,
        param_space=space,
        tune_config=tune.TuneConfig(**settings),
        run_config=tune.RunConfig(storage_path="runs", name="test", **(run or {})),
    ).fit()


def rates(*values):
    return {"rate": tune.grid_search(values)}


def test_results_mean_what_they_mean_in_ray():
    def train(config, curves):
        for index, loss in enumerate(curves[config["curve"]]):
            with tempfile.TemporaryDirectory() as folder:
                Path(folder, "weights.pt").write_text(str(loss))
                metrics = {"loss": loss, "index": index, "word": "x", "eval": {"gain": -loss}}
                tune.report(metrics, checkpoint=tune.Checkpoint.from_directory(folder))
        if config["curve"] == 2:
            raise KeyError("late")
        Path("artifact").write_text(tune.get_context().get_trial_id())

    curves = [[3, 1, 9], [6, 5, 4], [8], [float("nan")]]
    function = tune.with_resources(tune.with_parameters(train, curves=curves), {"CPU": 0.5})
    results = fit(function, {"curve": tune.grid_search(range(4))}, metric="loss", mode="min")

    assert (len(results), results.num_terminated, results.num_errors) == (4, 3, 1)
    assert results.get_best_result() is results[1]
    assert (
        results.get_best_result(scope="all") is results.get_best_result(scope="avg") is results[0]
    )
    assert results.get_best_result("eval/gain", "min") is results[0]
    last = results[0].metrics
    assert (last["index"], type(last["index"]), last["word"], last["eval"]) == (
        2,
        int,
        "x",
        {"gain": -9},
    )
    assert (last["training_iteration"], last["done"], last["config"]) == (3, True, {"curve": 0})
    assert Path(results[0].path, "artifact").read_text() == last["trial_id"]
    assert list(results[0].metrics_dataframe["eval/gain"]) == [-3, -1, -9]
    assert list(results.get_dataframe()["loss"][:3]) == [9, 4, 8]
    assert list(results.get_dataframe("loss")["loss"][:3]) == [9, 4, 8]
    assert list(results.get_dataframe("loss", "min")["config/curve"]) == [0, 1, 2, 3]
    assert list(results.get_dataframe("loss", "min")["loss"][:3]) == [1, 4, 8]
    [error] = results.errors
    assert isinstance(error, KeyError) and "raise KeyError" in str(error)
    assert results[2].metrics["done"] is False

    assert rung_json("best", results.experiment_path)["trial"] == 1
    results.sweep.prune(1)
    assert results.sweep.verify()["problems"] == []
    kept = [Path(each.path, "weights.pt").read_text() for each, _ in results[0].best_checkpoints]
    assert kept == ["3", "1", "9"]
    assert results[0].checkpoint == results[0].best_checkpoints[2][0]
    assert results[0].get_best_checkpoint("loss", "min") == results[0].best_checkpoints[1][0]
    assert os.listdir(results[0].checkpoint.to_directory("copy")) == ["weights.pt"]


def test_the_best_checkpoints_are_kept_and_the_latest_too():
    keep = tune.CheckpointConfig(2, "height", checkpoint_score_order="min")
    [result] = fit(climber(every=1, steps=5), {"rate": 1}, {"checkpoint_config": keep})
    assert [read(each) for each, _ in result.best_checkpoints] == [[2, 2], [1, 1]]
    assert read(result.checkpoint) == [5, 5]
    assert len(list(Path(result.path).glob("checkpoint_*"))) == 3


def test_a_function_may_return_yield_or_say_nothing():
    def generate(config):
        yield from ({"score": score} for score in (1, 2))

    assert fit(generate, {})[0].metrics["score"] == 2
    assert fit(lambda config: 3, {})[0].metrics["_metric"] == 3
    assert fit(lambda config: None, {}, metric="score", mode="max").num_terminated == 1
    assert fit(lambda config: {"loss": 1}, {}, mode="min").errors == []
    [error] = fit(lambda config: {"los": 1}, {}, metric="loss", mode="min").errors
    assert "lacks 'loss'" in str(error)


def test_stop_ends_each_trial_at_the_first_limit_that_it_meets():
    results = fit(climber(every=0), rates(1, 4), {"stop": {"height": 7, "training_iteration": 5}})
    assert [result.metrics["step"] for result in results] == [5, 2]
    assert results[0].checkpoint is None


@pytest.mark.filterwarnings("ignore:rung runs HyperBandScheduler")
@pytest.mark.parametrize(
    ("make", "steps"),
    [
        (functools.partial(schedulers.ASHAScheduler, max_t=9, grace_period=2), [9, 2, 2, 2, 9]),
        (functools.partial(schedulers.HyperBandScheduler, max_t=9), [9, 1, 1, 1, 9]),
        (
            functools.partial(schedulers.MedianStoppingRule, grace_period=3, **BY_ITERATION),
            [12, 12, 12, 3, 12],
        ),
        (schedulers.FIFOScheduler, [12] * 5),
    ],
)
def test_schedulers_stop_functions_that_never_checkpoint(make, steps):
    settings = {"metric": "height", "mode": "max", "max_concurrent_trials": 1}
    results = fit(climber(every=0, steps=12), rates(5, 4, 3, 1, 6), scheduler=make(), **settings)
    assert [result.metrics["step"] for result in results] == steps
    assert all(len(trial["attempts"]) == 1 for trial in results.sweep.trials())


@pytest.mark.parametrize("every", [2, 3, 5])
def test_a_population_inherits_however_rarely_it_checkpoints(every):
    pbt = schedulers.PopulationBasedTraining(
        perturbation_interval=4, hyperparam_mutations={"rate": tune.uniform(1, 2)}, **BY_ITERATION
    )
    settings = {"metric": "height", "mode": "max", "scheduler": pbt}
    results = fit(
        climber(every), rates(0.0, 0.5, 2.0), {"stop": {"training_iteration": 10}}, **settings
    )
    assert len(results) == results.num_terminated == 3
    assert len(results.sweep.trials()) == 5
    for result in results:
        assert list(result.metrics_dataframe["step"]) == list(range(1, 11))
    # The trial that started at 0 has been replaced by one with the leader's height.
    assert min(result.metrics["height"] for result in results) > 6
    assert all(read(result.checkpoint)[0] == 10 // every * every for result in results)


def population(function, interval, last):
    pbt = schedulers.PopulationBasedTraining(
        perturbation_interval=interval,
        hyperparam_mutations={"rate": tune.uniform(1, 2)},
        **BY_ITERATION,
    )
    stop = {"stop": {"training_iteration": last}}
    return fit(function, rates(1.0, 2.0), stop, metric="height", mode="max", scheduler=pbt)


def test_a_population_that_saves_nothing_is_never_paused(capsys):
    results = population(climber(every=0), interval=2, last=7)
    assert [list(result.metrics_dataframe["step"]) for result in results] == [[*range(1, 8)]] * 2
    assert [result.metrics["height"] for result in results] == [7, 14]
    assert [len(trial["attempts"]) for trial in results.sweep.trials()] == [1, 1]
    assert "saved no checkpoint" in capsys.readouterr().err


@pytest.mark.parametrize("every", [1, 3])
def test_each_round_of_a_population_has_random_numbers_of_its_own(every):
    def train(config):
        split = random.random()
        checkpoint = tune.get_checkpoint()
        assert checkpoint is None or os.listdir(checkpoint) == [".metadata.json"]
        for step in range(checkpoint.get_metadata()["step"] + 1 if checkpoint else 0, 99):
            metrics = {"height": config["rate"], "a": random.random(), "b": np.random.rand()}
            with tempfile.TemporaryDirectory() as folder:
                tune.Checkpoint(folder).set_metadata({"step": step})
                saved = None if step % every else tune.Checkpoint(folder)
                tune.report(
                    {**metrics, "split": split, "training_iteration": step}, checkpoint=saved
                )

    results = population(train, interval=2, last=6)
    for result in results:
        assert [len(set(result.metrics_dataframe[name])) for name in "ab"] == [7, 7]
    assert any(len(set(result.metrics_dataframe["split"])) == 1 for result in results)


def test_a_population_counts_in_the_iterations_that_it_reports():
    def train(config):
        checkpoint = tune.get_checkpoint()
        state = checkpoint.get_metadata() if checkpoint else {"training_iteration": 0, "height": 0}
        assert checkpoint is None or os.listdir(checkpoint) == [".metadata.json"]
        while True:
            state["training_iteration"] += 10
            state["height"] += config["rate"]
            with tempfile.TemporaryDirectory() as folder:
                tune.Checkpoint(folder).set_metadata(state)
                tune.report(state, checkpoint=tune.Checkpoint(folder))

    results = population(train, interval=25, last=70)
    assert len(results.sweep.trials()) == 4
    for result in results:
        history = result.metrics_dataframe
        assert list(history["training_iteration"]) == list(range(10, 80, 10))
        assert list(history["height"][:3]) == [2, 4, 6]
        assert result.metrics["iterations_since_restore"] == 2
        for checkpoint, metrics in result.best_checkpoints:
            assert checkpoint.get_metadata().items() <= metrics.items()


def counter(iterations, measures_every=1):
    """Reports these iterations, or for None leaves them to be counted."""

    def count(config):
        for step, iteration in enumerate(iterations, 1):
            own = {} if iteration is None else {"training_iteration": iteration}
            height = {} if step % measures_every else {"height": config["rate"] * step}
            tune.report({"step": step, **own, **height})

    return count


def asha(grace_period, max_t):
    return {"scheduler": schedulers.ASHAScheduler(grace_period=grace_period, max_t=max_t)}


MEDIAN = schedulers.MedianStoppingRule(grace_period=20, min_samples_required=1, **BY_ITERATION)


# The steps are those at which Ray 2.54 ends the same trials.
@pytest.mark.parametrize(
    ("function", "stop", "settings", "steps"),
    [
        (counter(range(9)), 3, {}, [4, 4, 4]),
        (counter([1, 1, 2, 2, 3, 3]), 3, {}, [5, 5, 5]),
        (counter(range(0, 10**10, 10**9)), 2 * 10**9, {}, [3, 3, 3]),
        (counter(range(20)), 99, asha(2, 8), [9, 3, 9]),
        (counter(range(10, 200, 10)), 99, asha(25, 85), [9, 3, 9]),
        (counter(range(10, 70, 10)), 99, {"scheduler": MEDIAN}, [6, 2, 6]),
        (counter([None] * 20, measures_every=3), 99, asha(2, 10), [12, 3, 12]),
        (counter([None] * 20, measures_every=3), 7, asha(2, 10), [7, 3, 7]),
        (counter([None] * 7, measures_every=3), 99, {}, [7, 7, 7]),
    ],
)
def test_trials_are_judged_at_the_first_result_with_the_metric_and_the_iteration(
    function, stop, settings, steps, monkeypatch
):
    monkeypatch.setenv("TUNE_DISABLE_STRICT_METRIC_CHECKING", "1")
    settings = {"metric": "height", "mode": "max", "max_concurrent_trials": 1, **settings}
    results = fit(function, rates(5, 1, 6), {"stop": {"training_iteration": stop}}, **settings)
    for result, last in zip(results, steps, strict=True):
        assert list(result.metrics_dataframe["step"]) == list(range(1, last + 1))
    assert results.get_best_result() is results[2]
    assert rung_json("best", results.experiment_path)["trial"] == 2


def test_a_checkpoint_without_the_metric_is_gone_on_from(monkeypatch):
    def train(config):
        checkpoint = tune.get_checkpoint()
        for step in range(checkpoint.get_metadata()["step"] + 1 if checkpoint else 1, 5):
            if step == 3 and not checkpoint:
                raise ValueError
            with tempfile.TemporaryDirectory() as folder:
                tune.Checkpoint(folder).set_metadata({"step": step})
                tune.report({"step": step}, checkpoint=tune.Checkpoint(folder))
            tune.report({"loss": 1 / step})
        return {"test_loss": 9}

    monkeypatch.setenv("TUNE_DISABLE_STRICT_METRIC_CHECKING", "1")
    failures = {"failure_config": tune.FailureConfig(max_failures=1)}
    [result] = fit(train, {}, failures, metric="loss", mode="min")
    assert result.error is None and "loss" not in result.metrics
    assert (result.metrics["test_loss"], result.metrics["iterations_since_restore"]) == (9, 5)
    assert [metrics["step"] for _, metrics in result.best_checkpoints] == [1, 2, 3, 4]


def test_totals_add_up_what_is_reported_of_each_iteration():
    def train(config):
        while True:
            yield {"timesteps_this_iter": 10, "time_this_iter_s": 2.5}
            yield

    [result] = fit(train, {}, {"stop": {"timesteps_total": 30}})
    assert (result.metrics["training_iteration"], result.metrics["time_total_s"]) == (3, 7.5)


def test_a_trial_that_ends_in_numpys_nan_is_not_the_best():
    def train(config):
        yield {"height": np.float32(config["rate"])}
        yield {"height": np.float32("nan" if config["rate"] == 2 else 1)}

    results = fit(train, rates(2, 1), metric="height", mode="max")
    assert results.get_best_result() is results[1]


@pytest.mark.parametrize(("saves", "splits"), [(False, 3), (True, 1)])
def test_a_retry_does_not_repeat_the_draws_that_failed(saves, splits):
    def train(config):
        Path(f"split-{random.random()}").touch()
        for _ in range(1 if tune.get_checkpoint() or not saves else 2):
            if not tune.get_checkpoint() and saves:
                Path("saved").mkdir()
                Path("saved/state").touch()
                tune.report({"draw": random.random()}, checkpoint=tune.Checkpoint("saved"))
                continue
            Path(f"draw-{random.random()}").touch()
            if len(list(Path().glob("draw-*"))) < 3:
                raise ValueError

    [result] = fit(train, {}, {"failure_config": tune.FailureConfig(max_failures=2)})
    assert result.error is None and len(list(Path(result.path).glob("split-*"))) == splits


def test_a_limit_on_concurrent_trials_holds_with_other_hosts():
    def train(config):
        began = time.time()
        time.sleep(0.2)
        return {"began": began, "ended": time.time()}

    first, second = tune.Tuner(
        train,
        tune_config=tune.TuneConfig(num_samples=2, max_concurrent_trials=1),
        run_config=tune.RunConfig(storage_path="runs"),
    ).fit(listen="127.0.0.1:0", invite="invitation")
    assert first.metrics["ended"] <= second.metrics["began"]


def test_max_failures_goes_on_from_the_last_checkpoint():
    def outcome(max_failures):
        failures = {"failure_config": tune.FailureConfig(max_failures=max_failures)}
        return fit(climber(every=2, steps=6, fail_at=(4, 6)), {"rate": 1}, failures)[0]

    recovered, failed = outcome(2), outcome(1)
    assert list(recovered.metrics_dataframe["height"]) == [1, 2, 3, 4, 5, 6]
    assert recovered.error is None and recovered.metrics["iterations_since_restore"] == 2
    assert isinstance(failed.error, ValueError) and "slipped at 6" in str(failed.error)
    [trial] = rung.Sweep("runs/test-2").trials()
    assert [attempt["cause"] for attempt in trial["attempts"]] == ["error", "error"]

    # Its name was taken, so it is in another folder, which is the one that the name now restores.
    assert Path(failed.path).parents[2].name == "test-2"
    fixed = tune.Tuner.restore("runs/test", climber(every=2, steps=7), resume_errored=True).fit()
    assert (fixed[0].path, fixed[0].metrics["height"], fixed.errors) == (failed.path, 7, [])


def test_fail_fast_and_a_time_budget_end_the_experiment():
    def fails_first(config):
        time.sleep(600 * config["rate"])
        raise ValueError

    fast = {"failure_config": tune.FailureConfig(fail_fast=True)}
    assert fit(fails_first, rates(0, 1, 1), fast).num_errors == 1
    results = fit(lambda config: time.sleep(0.05) or 1, {}, num_samples=-1, time_budget_s=0.5)
    assert results.num_terminated == len(results)
    assert results.sweep.status()["state"] == "limited"


def test_a_killed_experiment_is_restored():
    script = """
        import os, sys, tempfile, time
        from rung import tune

        def train(config):
            checkpoint = tune.get_checkpoint()
            start = checkpoint.get_metadata()["step"] if checkpoint else 0
            for step in range(start + 1, 5):
                if step == 4 and config["kind"] is float and sys.argv[1] == "hang":
                    time.sleep(600)
                with tempfile.TemporaryDirectory() as folder:
                    checkpoint = tune.Checkpoint.from_directory(folder)
                    checkpoint.set_metadata({"step": step})
                    tune.report({"step": step}, checkpoint=checkpoint if step == 2 else None)

        if tune.Tuner.can_restore("runs/test"):
            tuner = tune.Tuner.restore("runs/test", train)
        else:
            tuner = tune.Tuner(
                train,
                param_space={"kind": tune.grid_search([int, float])},
                run_config=tune.RunConfig(name="test", storage_path="runs"),
            )
        for result in tuner.fit():
            metrics = result.metrics
            print(result.config["kind"](1), metrics["step"], metrics["iterations_since_restore"])
    """
    Path("program.py").write_text(textwrap.dedent(script))
    with subprocess.Popen([sys.executable, "program.py", "hang"], start_new_session=True) as first:
        wait_until(lambda: tune.Tuner.can_restore("runs/test"))
        sweep = rung.Sweep("runs/test")
        wait_until(lambda: sweep.status()["states"]["completed"] and len(sweep.metrics()) == 7)
        os.killpg(first.pid, signal.SIGKILL)
    output = subprocess.check_output([sys.executable, "program.py", "finish"], text=True)
    assert output == "1 4 4\n1.0 4 2\n"


def test_several_objectives_through_optuna_search():
    searcher = OptunaSearch(metric=["low", "high"], mode=["min", "max"])
    both = lambda config: {"low": config["x"], "high": config["x"]}  # noqa: E731
    results = fit(both, {"x": tune.uniform(0, 1)}, search_alg=searcher, num_samples=4)
    assert len(results.sweep.pareto()) == 4
    assert results.get_best_result("low", "min") is not results.get_best_result("high", "max")


def test_the_older_forms():
    def train(config, checkpoint_dir=None):
        start = int(Path(checkpoint_dir, "step").read_text()) if checkpoint_dir else 0
        for step in range(start + 1, 4):
            with tune.checkpoint_dir(step=step) as folder:
                Path(folder, "step").write_text(str(step))
            if step == 3 and config["scale"] == 1 and not start:
                raise RuntimeError("once")
            tune.report(loss=[2, 1, 3][step - 1] * config["scale"], resumed_from=start)

    run = functools.partial(
        tune.run, train, config={"scale": tune.grid_search([2, 1])}, local_dir="runs", name="old"
    )
    with pytest.raises(tune.TuneError, match=r"trial_00001.*RuntimeError: once"):
        run(metric="loss", mode="min", progress_reporter=tune.CLIReporter(["loss"]))
    analysis = run(resume="AUTO+ERRORED", resources_per_trial={"cpu": 1})
    assert analysis.best_config == analysis.get_best_config("loss", "min", "all") == {"scale": 1}
    assert (analysis.best_result["loss"], analysis.best_result["resumed_from"]) == (3, 2)
    assert Path(analysis.best_checkpoint, "step").read_text() == "2"
    assert Path(analysis.best_trial.checkpoint.path, "step").read_text() == "3"
    assert list(analysis.results_df["config/scale"]) == [2, 1]
    assert [list(frame["loss"]) for frame in analysis.trial_dataframes.values()] == [
        [4, 2, 6],
        [2, 1, 3],
    ]
    assert tune.ExperimentAnalysis("runs/old").best_logdir == analysis.best_trial.path


def test_the_function_can_be_called_outside_a_trial():
    with pytest.warns(UserWarning, match="outside a trial"):
        climber(every=1, steps=1)({"rate": 1})
    assert tune.get_context().get_trial_id() is None
