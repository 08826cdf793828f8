"""Standard test functions for searchers. Each returns its regret: 0 at its minimum."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

Config = dict[str, Any]


class Objective(NamedTuple):
    space: dict[str, dict[str, list[Any]]]  # As in a sweep file; only uniform and choice.
    regret: Callable[[Config], float]


# Each of the four wells: its depth, its steepness along each axis, and its centre times 10,000.
HARTMANN_WELLS = [
    (1.0, (10, 3, 17, 3.5, 1.7, 8), (1312, 1696, 5569, 124, 8283, 5886)),
    (1.2, (0.05, 10, 17, 0.1, 8, 14), (2329, 4135, 8307, 3736, 1004, 9991)),
    (3.0, (3, 3.5, 1.7, 10, 17, 8), (2348, 1451, 3522, 2883, 3047, 6650)),
    (3.2, (17, 8, 0.05, 10, 0.1, 14), (4047, 8828, 8732, 5743, 1091, 381)),
]


def hartmann(config: Config) -> float:
    regret = 3.322368
    for depth, steepness, centre in HARTMANN_WELLS:
        distance = sum(steepness[i] * (config[f"x{i}"] - centre[i] / 1e4) ** 2 for i in range(6))
        regret -= depth * math.exp(-distance)
    return regret


def branin(config: Config) -> float:
    x: float = config["x"]
    y: float = config["y"]
    valley = y - 5.1 * x**2 / (4 * math.pi**2) + 5 * x / math.pi - 6
    return valley**2 + 10 * (1 - 1 / (8 * math.pi)) * (math.cos(x) + 1)


# Searchers see only the letters, so the levels have no order for them.
ACKLEY_LEVELS = dict(zip("abcdefghi", (0.5, -1, 0.25, -0.5, 1, 0, -0.75, 0.75, -0.25)))


def mixed_ackley(config: Config) -> float:
    """Ackley's function with three of its six coordinates made categorical."""
    point = [ACKLEY_LEVELS[x] if isinstance(x, str) else x for x in config.values()]
    radius = math.sqrt(sum(x**2 for x in point) / len(point))
    ripple = sum(math.cos(2 * math.pi * x) for x in point) / len(point)
    return 20 + math.e - 20 * math.exp(-0.2 * radius) - math.exp(ripple)


OBJECTIVES = {
    "hartmann": Objective({f"x{i}": {"uniform": [0, 1]} for i in range(6)}, hartmann),
    "branin": Objective({"x": {"uniform": [-5, 10]}, "y": {"uniform": [0, 15]}}, branin),
    "mixed ackley": Objective(
        {f"x{i}": {"uniform": [-1, 1]} for i in range(3)}
        | {f"c{i}": {"choice": list(ACKLEY_LEVELS)} for i in range(3)},
        mixed_ackley,
    ),
}
