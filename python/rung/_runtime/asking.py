"""Values that a trial asks for as it runs, with the arguments of Optuna's suggest methods."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from typing import Any

from .._base.errors import RungError
from .._base.stand_ins import is_json, unboxed, unused_stand_in
from .attempt import Attempt


def range_of(low: Any, high: Any, step: Any, log: bool, *, integers: bool) -> dict[str, Any]:
    """As a space would have it."""
    kind = int if integers else float
    key = "int" if integers else "loguniform" if log else "uniform"
    distribution: dict[str, Any] = {key: [kind(low), kind(high)]}
    if step is not None and low < high and low + step > high:  # As in Optuna, only `low` is left.
        distribution[key] = [kind(low)] * 2
    elif step is not None and low < high and not (integers and step == 1):
        distribution["step"] = kind(step)
    if integers and log:
        distribution["log"] = True
    return distribution


def labels_of(choices: Iterable[Any]) -> list[Any]:
    """What the sweep records for each choice. A mapping would be taken for a part of the space."""
    choices = [unboxed(each) for each in choices]
    is_plain = [is_json(each) and not isinstance(each, Mapping) for each in choices]
    labels = [each if plain else None for each, plain in zip(choices, is_plain)]
    for index, choice in enumerate(choices):
        if not is_plain[index]:
            labels[index] = unused_stand_in(
                json.dumps(choice) if is_json(choice) else choice, labels
            )
    return labels


def ask_number(attempt: Attempt, name: str, distribution: dict[str, Any]) -> Any:
    value = attempt.ask(name, distribution)
    is_integer = "int" in distribution
    if type(value) not in (int, float) or (is_integer and value != int(value)):
        wanted = "an integer" if is_integer else "a number"
        raise RungError(f"the trial asks for {name} as {wanted}, but it is {value!r}")
    attempt.config[name] = value = int(value) if is_integer else float(value)
    return value


def ask_choice(attempt: Attempt, name: str, choices: Iterable[Any]) -> Any:
    # A set's order differs between processes.
    if isinstance(choices, (str, bytes, set, frozenset)):
        raise RungError(f"the choices for {name} must be a list or a tuple, not {choices!r}")
    choices = list(choices)
    labels = labels_of(choices)
    value = attempt.ask(name, {"choice": labels})
    # To Python, True is 1. A value that the user gave may be none of the choices.
    alike = [index for index, label in enumerate(labels) if label == value]
    same = [index for index in alike if type(labels[index]) is type(value)]
    attempt.config[name] = value = choices[(same or alike)[0]] if alike else value
    return value
