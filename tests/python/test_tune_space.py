"""rung.tune's search spaces, and what it refuses."""

import importlib
import math
import random
from pathlib import Path

import numpy as np
import pytest

from rung import tune
from rung.tune.schedulers import ASHAScheduler, MedianStoppingRule, PopulationBasedTraining
from rung.tune.search import BasicVariantGenerator, ConcurrencyLimiter
from rung.tune.search.hyperopt import HyperOptSearch
from rung.tune.search.optuna import OptunaSearch

pytestmark = pytest.mark.usefixtures("project")

BY_ITERATION = {"time_attr": "training_iteration"}

# What Ray's documentation says that each gives.
VALUES = {
    "randint": (tune.randint(1, 4), {1, 2, 3}),
    "qrandint": (tune.qrandint(1, 10, 3), {3, 6, 9}),
    "qrandint_inclusive": (tune.qrandint(0, 10, 5), {0, 5, 10}),
    "qrandint_1": (tune.qrandint(1, 4, 1), {1, 2, 3}),
    "lograndint": (tune.lograndint(1, 4), {1, 2, 3}),
    "qlograndint": (tune.qlograndint(1, 6, 2), {2, 4, 6}),
    "quniform": (tune.quniform(0.2, 0.4, 0.1), {0.2, 0.3, 0.4}),
    "qloguniform": (tune.qloguniform(2, 6, 2), {2.0, 4.0, 6.0}),
    "qrandn": (tune.qrandn(5, 0.01, 1), {5.0}),
    "choice": (tune.choice(["a", None, (1, 2)]), {"a", None, (1, 2)}),
}


def fit(space, function=lambda config: 0, **settings):
    tuner = tune.Tuner(
        function,
        param_space=space,
        tune_config=tune.TuneConfig(**settings),
        run_config=tune.RunConfig(storage_path="runs"),
    )
    results = tuner.fit()
    assert results.errors == []
    return results


def configs(space, **settings):
    return [result.config for result in fit(space, **settings)]


@pytest.mark.parametrize("drawn_in_python", [{}, {"other": tune.sample_from(lambda: 1)}])
def test_every_domain_has_rays_bounds(drawn_in_python):
    space = {name: domain for name, (domain, _) in VALUES.items()}
    space |= {"u": tune.uniform(-1, 0), "log": tune.loguniform(1e-6, 1), "n": tune.randn(9, 0.1)}
    searcher = BasicVariantGenerator(random_state=1)
    drawn = configs(space | drawn_in_python, num_samples=80, search_alg=searcher)
    for name, (_, values) in VALUES.items():
        assert {(type(each[name]), each[name]) for each in drawn} == {(type(v), v) for v in values}
    assert all(-1 <= each["u"] <= 0 and 8 < each["n"] < 10 for each in drawn)
    assert -4 < np.mean([math.log10(each["log"]) for each in drawn]) < -2


def test_a_grid_is_repeated_in_rays_order_with_fresh_draws():
    space = {
        "b": {"size": tune.grid_search([1, 2]), "x": tune.uniform(0, 1)},
        "a": {"grid_search": [abs, min]},
    }
    drawn = configs(space, num_samples=2)
    grid = [(abs, 1), (min, 1), (abs, 2), (min, 2)]
    assert [(each["a"], each["b"]["size"]) for each in drawn] == grid * 2
    assert len({each["b"]["x"] for each in drawn}) == 8


def test_a_repeated_grid_may_be_too_large_to_list():
    space = {name: tune.grid_search(range(100)) for name in "bac"} | {"x": tune.uniform(0, 1)}
    searcher = BasicVariantGenerator([{"a": 7, "b": 8, "c": 9}], max_concurrent=1)
    failures = tune.FailureConfig(fail_fast=True)
    results = tune.Tuner(
        lambda config: 1 / (config["a"] - 2),
        param_space=space,
        tune_config=tune.TuneConfig(num_samples=3, search_alg=searcher),
        run_config=tune.RunConfig(storage_path="runs", failure_config=failures),
    ).fit()
    walked = [tuple(result.config[name] for name in "abc") for result in results]
    assert walked[:4] == [(7, 8, 9), (0, 0, 0), (1, 0, 0), (2, 0, 0)]
    assert results.sweep.status()["trials"] == 1 + 2 * 100**3


def test_the_function_gets_the_shapes_and_objects_of_param_space():
    space = {
        "layers": [tune.randint(1, 2), {"width": tune.grid_search([8])}],
        "pair": (tune.choice([int]), 2),
        "value": {"choice": "not a distribution", "empty": {}},
        "optimizer": tune.choice([{"name": "sgd", "momentum": tune.qrandint(2, 2, 2)}]),
        "a.b": float("inf"),
        "data": list(range(500)),
    }
    wanted = {**space, "layers": [1, {"width": 8}], "pair": (int, 2)}
    wanted["optimizer"] = {"name": "sgd", "momentum": 2}
    [result] = fit(space, lambda config: {"same": config == wanted and type(config) is dict})
    assert result.metrics["same"] is True and result.config == wanted


def test_sample_from_sees_the_other_values_in_both_styles():
    counter = iter(range(100))
    space = {
        "last": tune.sample_from(lambda config: [config["double"], config["net"]["x"]]),
        "double": tune.sample_from(lambda spec: np.float64(spec.config.net.x * 2)),
        "net": {"x": tune.uniform(0, 1)},
        "count": tune.sample_from(lambda _: {"n": next(counter)}),
    }
    drawn = configs(space, num_samples=15)
    assert all(each["last"] == [each["net"]["x"] * 2, each["net"]["x"]] for each in drawn)
    assert [each["count"]["n"] for each in drawn] == list(range(15))


def test_what_sample_from_returns_may_hold_domains_and_grids():
    space = {
        "depth": tune.grid_search([1, 2]),
        "frozen": tune.sample_from(lambda config: tune.grid_search(range(config["depth"]))),
        "total": tune.sample_from(lambda config: sum(each["width"] for each in config["layers"])),
        "layers": tune.sample_from(
            lambda config: [{"width": tune.choice([8, 16]), "act": abs}] * config["depth"]
        ),
        "inner": tune.sample_from(lambda: (tune.sample_from(lambda config: config["depth"]),)),
        "option": tune.choice([{"x": tune.grid_search([7])}]),
    }
    drawn = configs(space, num_samples=10)
    assert [(each["depth"], each["frozen"]) for each in drawn] == [(1, 0), (2, 0), (2, 1)] * 10
    for each in drawn:
        assert [layer["act"] for layer in each["layers"]] == [abs] * each["depth"]
        assert each["total"] == sum(layer["width"] for layer in each["layers"])
        assert (each["inner"], each["option"]) == ((each["depth"],), {"x": 7})
    assert {each["total"] for each in drawn} >= {8, 16, 24}


def test_constant_grid_search_calls_sample_from_once_for_a_grid():
    space = {
        "a": tune.grid_search([1, 2]),
        "b": tune.sample_from(lambda: random.random()),
        "c": tune.sample_from(lambda config: -config["a"]),
    }
    searcher = BasicVariantGenerator(constant_grid_search=True)
    drawn = configs(space, search_alg=searcher, num_samples=2)
    assert drawn[0]["b"] == drawn[1]["b"] != drawn[2]["b"] == drawn[3]["b"]
    assert [each["c"] for each in drawn] == [-1, -2] * 2


@pytest.mark.parametrize(("grid", "trials"), [({}, 3), ({"g": tune.grid_search([1, 2])}, 6)])
def test_every_point_is_evaluated_however_few_the_samples(grid, trials):
    searcher = BasicVariantGenerator([{"x": 0.25}, {"x": 0.5}, {"x": 0.75}])
    drawn = configs({"x": tune.uniform(0, 1), **grid}, search_alg=searcher)
    assert len(drawn) == trials and {each["x"] for each in drawn} == {0.25, 0.5, 0.75}


def test_a_point_may_give_any_value_for_any_part_of_the_space():
    space = {
        "x": tune.uniform(0, 1),
        "sizes": [tune.choice([1]), 2],
        "net": {"act": abs, "f": tune.sample_from(lambda config: config["x"])},
    }
    point = {"x": 7, "sizes": [4, 2], "net": {"act": min, "f": "given"}}
    drawn = configs(space, search_alg=BasicVariantGenerator([point]), num_samples=12)
    assert drawn[0] == point
    for each in drawn[1:]:
        assert each["x"] <= 1 and each["sizes"] == [1, 2]
        assert each["net"] == {"act": abs, "f": each["x"]}


def test_under_pbt_what_starts_as_an_integer_stays_one():
    def train(config):
        Path("saved").mkdir(exist_ok=True)
        while True:
            tune.report({"size": config["size"]}, checkpoint=tune.Checkpoint("saved"))

    mutations = {"size": tune.uniform(10, 99)}
    pbt = PopulationBasedTraining(
        perturbation_interval=1, hyperparam_mutations=mutations, **BY_ITERATION
    )
    settings = {"metric": "size", "mode": "max", "stop": {"training_iteration": 3}}
    analysis = tune.run(
        train, config={"size": 33}, num_samples=2, scheduler=pbt, storage_path="runs", **settings
    )
    sizes = [trial["config"]["size"] for trial in analysis.sweep.trials()]
    assert len(sizes) == 4 and {type(size) for size in sizes} == {int}


def test_draws_differ_from_run_to_run_unless_numpy_is_seeded():
    def draw(seed):
        np.random.seed(seed)
        return configs({"x": tune.uniform(0, 1)})

    assert draw(1) == draw(1) != draw(2)


@pytest.mark.parametrize("searcher", [OptunaSearch, HyperOptSearch])
def test_rays_searchers_stand_for_rungs_and_start_from_given_points(searcher):
    seed = {"seed" if searcher is OptunaSearch else "random_state_seed": 0}
    limited = ConcurrencyLimiter(searcher(points_to_evaluate=[{"x": 9.0}], **seed), 1)
    space, settings = {"x": tune.uniform(-10, 10)}, {"mode": "min", "num_samples": 40}
    results = fit(space, lambda config: config["x"] ** 2, search_alg=limited, **settings)
    assert results[0].config == {"x": 9}
    assert np.median([abs(result.config["x"]) for result in list(results)[20:]]) < 3
    assert len({result.metrics["pid"] for result in results}) == 1


def test_a_domain_can_be_sampled():
    random.seed(0)
    assert set(tune.randint(0, 2).sample(size=50)) == {0, 1}


def fit_with(**settings):
    return lambda: fit({"x": tune.grid_search([1])}, **settings)


@pytest.mark.parametrize(
    ("call", "complaint"),
    [
        (lambda: tune.Trainable, "tune.Trainable. Write a function"),
        (
            lambda: importlib.import_module("rung.tune.search.bayesopt"),
            "bayesopt. Use OptunaSearch",
        ),
        (lambda: exec("from rung.tune.schedulers import PB2"), "schedulers.PB2. Use ASHAScheduler"),
        (lambda: exec("from rung.tune.stopper import Stopper"), "stopper. Give `stop` a dict"),
        (lambda: exec("from rung import train"), "ray.train. Take report"),
        (lambda: tune.TuneConfig(chdir_to_trial_dir=False), "RAY_CHDIR_TO_TRIAL_DIR"),
        (lambda: tune.Tuner(dict), r"a class as the trainable \(dict\)"),
        (lambda: tune.Tuner(lambda config, data: 0), "with_parameters"),
        (lambda: tune.RunConfig(stop=lambda *_: True), "a function as `stop`"),
        (lambda: tune.RunConfig(callbacks=[object()]), r"RunConfig\(callbacks=...\). Read"),
        (lambda: tune.CheckpointConfig(checkpoint_at_end=True), "checkpoint_at_end"),
        (lambda: tune.run(abs, storage_path="s3://bucket"), "remote storage"),
        (lambda: tune.run(abs, restore="path"), r"tune.run\(restore=...\)"),
        (lambda: tune.with_resources(abs, {"cpu": 1, "memory": 9}), "the resource 'memory'"),
        (lambda: ASHAScheduler(brackets=3), "brackets=3"),
        (lambda: ASHAScheduler(reduction_factor=2.5), "whole number"),
        (lambda: MedianStoppingRule(), "time_total_s.*Give time_attr='training_iteration'"),
        (lambda: PopulationBasedTraining(custom_explore_fn=abs, **BY_ITERATION), "explore_fn"),
        (lambda: OptunaSearch(sampler=object()), "sampler"),
        (lambda: OptunaSearch(space=lambda trial: None), "define-by-run"),
        (lambda: type("Mine", (tune.search.Searcher,), {}), "a searcher written in Python"),
        (lambda: tune.quniform(0.25, 0.5, 0.1), "bounds that q divides"),
        (lambda: tune.randint(1, 1), "no value"),
        (fit_with(scheduler=ASHAScheduler()), "needs to know what is better"),
        (fit_with(metric="a", mode="min", scheduler=ASHAScheduler(metric="b")), "another metric"),
        (fit_with(mode="min", search_alg=OptunaSearch()), "grid_search or sample_from under"),
        (fit_with(num_samples=-1), "num_samples=-1"),
        (
            fit_with(search_alg=BasicVariantGenerator([{"y": 1}])),
            "gives y, which param_space lacks",
        ),
        (
            lambda: fit(
                {"x": 1}, mode="min", search_alg=OptunaSearch(points_to_evaluate=[{"x": 2}])
            ),
            "outside the space under OptunaSearch. Widen the domain of x",
        ),
        (lambda: fit({"x": {"eval": "1 + 1"}}), "Use tune.sample_from"),
    ],
)
def test_what_is_not_there_is_named_with_its_alternative(call, complaint):
    with pytest.raises((tune.TuneError, AttributeError, ImportError), match=complaint):
        call()
