"""Objectives that define their space as they run. Each returns its regret: 0 at its minimum."""

from __future__ import annotations

import math
import random
from collections.abc import Callable
from typing import Any


def _off(value: float, best: float) -> float:
    """The square of how many factors of ten it is off."""
    return math.log10(value / best) ** 2


def layers(trial: Any) -> float:
    """A width and a dropout for each layer, in a loop. Three layers are best."""
    depth = trial.suggest_int("depth", 1, 4)
    regret = 0.15 * abs(depth - 3) + 0.3 * _off(trial.suggest_float("lr", 1e-5, 1, log=True), 2e-3)
    for layer, (width, dropout) in enumerate([(200, 0.1), (90, 0.3), (30, 0.2), (16, 0.4)][:depth]):
        regret += _off(trial.suggest_int(f"width{layer}", 4, 512, log=True), width) / depth
        regret += 4 * (trial.suggest_float(f"dropout{layer}", 0, 0.6) - dropout) ** 2 / depth
    return float(regret)


def models(trial: Any) -> float:
    """Three kinds of model. The best kind has the most to tune, and is the worst untuned."""
    kind = trial.suggest_categorical("model", ["linear", "forest", "kernel"])
    if kind == "linear":
        return 0.25 + 0.02 * _off(trial.suggest_float("penalty", 1e-4, 1e2, log=True), 0.1)
    if kind == "forest":
        depth = _off(trial.suggest_int("max_depth", 2, 64, log=True), 20)
        return float(0.1 + 0.3 * depth + (trial.suggest_float("features", 0.1, 1) - 0.4) ** 2)
    cost = trial.suggest_float("cost", 1e-3, 1e4, log=True)
    if trial.suggest_categorical("kernel", ["rbf", "poly"]) == "poly":
        degree = trial.suggest_int("degree", 2, 6)
        return float(0.15 + 0.04 * abs(degree - 3) + 0.02 * _off(cost, 1))
    gamma = trial.suggest_float("gamma", 1e-5, 10, log=True)
    return 0.6 * (1 - math.exp(-0.1 * _off(cost, 50) - 0.3 * _off(cost * gamma, 0.2)))


def tree(trial: Any) -> float:
    """Jenatton and others' tree (2017): two branches, each with a shared value and two leaves."""
    branch = trial.suggest_categorical("branch", [0, 1])
    leaf = 2 * branch + trial.suggest_categorical(f"leaf{branch}", [0, 1])
    own = trial.suggest_float(f"x{leaf}", -1, 1)
    return float(own**2 + 0.1 * leaf + trial.suggest_float(f"shared{branch}", 0, 1))


def optimizers(trial: Any) -> float:
    """One rate, whose best value depends on the optimizer and on a momentum that only SGD has."""
    optimizer = trial.suggest_categorical("optimizer", ["adam", "rmsprop", "sgd"])
    rate = trial.suggest_float("lr", 1e-5, 1, log=True)
    if optimizer == "sgd":
        momentum = trial.suggest_float("momentum", 0, 0.99)
        regret = 0.2 * _off(rate / (1 - momentum), 0.3) + 0.3 * (momentum - 0.9) ** 2
    else:
        regret = 0.2 * _off(rate, 1e-3) + (0.05 if optimizer == "adam" else 0.1)
    if trial.suggest_categorical("decays", [False, True]):
        return float(regret + 0.05 * _off(trial.suggest_float("decay", 1e-6, 0.1, log=True), 5e-4))
    return float(regret + 0.06)


def funnel(trial: Any) -> float:
    """Ranges that depend on earlier values: no layer is wider than the one before it."""
    regret, width = 0.0, 1024
    for layer, best in enumerate([400, 150, 100, 20]):
        width = trial.suggest_int(f"width{layer}", 8, width, log=True)
        regret += _off(width, best)
    steps = trial.suggest_int("steps", 100, 10_000, log=True)
    warm_up = trial.suggest_int("warm_up", 1, steps)
    return float(regret + 0.2 * _off(steps, 3000) + (warm_up / steps - 0.1) ** 2)


OBJECTIVES: dict[str, Callable[[Any], float]] = {
    each.__name__: each for each in (layers, models, tree, optimizers, funnel)
}
NOISE = 0.03


def regret_after(search: Callable[[Callable[[Any], float]], object], name: str, seed: int) -> float:
    """The true regret of the trial that looked best. A `name` may begin with "noisy "."""
    noise, results = random.Random(seed), []

    def objective(trial: Any) -> float:
        regret = OBJECTIVES[name.removeprefix("noisy ")](trial)
        results.append((regret + noise.gauss(0, NOISE) * name.startswith("noisy "), regret))
        return results[-1][0]

    search(objective)
    return min(results)[1]
