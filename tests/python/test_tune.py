"""Programs written for Ray Tune, and what their results mean."""

import functools
import json
import os
import signal
import subprocess
import sys
import tempfile
import textwrap
import time
from pathlib import Path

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


@pytest.mark.parametrize("every", [2, 3, 0])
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
    if every:  # The trial that started at 0 has been replaced by one with the leader's height.
        assert min(result.metrics["height"] for result in results) > 6
        assert all(read(result.checkpoint)[0] == 10 // every * every for result in results)


def test_a_limit_on_concurrent_trials_is_refused_with_other_hosts():
    tuner = tune.Tuner(
        climber(1),
        tune_config=tune.TuneConfig(max_concurrent_trials=1),
        run_config=tune.RunConfig(storage_path="runs"),
    )
    with pytest.raises(tune.TuneError, match="limit on concurrent trials"):
        tuner.fit(listen="127.0.0.1:0", invite="invitation")


def test_max_failures_goes_on_from_the_last_checkpoint():
    def outcome(max_failures):
        failures = {"failure_config": tune.FailureConfig(max_failures=max_failures)}
        return fit(climber(every=2, steps=6, fail_at=(4, 6)), {"rate": 1}, failures)[0]

    recovered, failed = outcome(2), outcome(1)
    assert list(recovered.metrics_dataframe["height"]) == [1, 2, 3, 4, 5, 6]
    assert recovered.error is None and recovered.metrics["iterations_since_restore"] == 2
    assert isinstance(failed.error, ValueError) and "slipped at 6" in str(failed.error)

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
