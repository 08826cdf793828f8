"""The user's function, with what with_parameters and with_resources attach to it."""

from __future__ import annotations

import dataclasses
import inspect
import math
from collections.abc import Mapping
from typing import Any, Callable

from ._missing import FUNCTION, RESOURCES
from .error import TuneError, unsupported


@dataclasses.dataclass(frozen=True)
class Trainable:
    func: Callable[..., object]  # Named as in functools.partial, through which rung finds a name.
    parameters: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    cpus: float = 1
    gpus: float = 0

    def __call__(self, config: dict[str, Any], **named: Any) -> object:
        return self.func(config, **self.parameters, **named)

    @property
    def takes_checkpoint_dir(self) -> bool:
        """As in the older `def train(config, checkpoint_dir=None)`."""
        names = inspect.signature(self.func).parameters.keys() - self.parameters.keys()
        return "checkpoint_dir" in names - getattr(self.func, "keywords", {}).keys()

    def resources(self) -> dict[str, float]:
        """As a sweep file has them, where a trial has at least one whole CPU."""
        return {"cpus": max(1, math.ceil(self.cpus)), "gpus": self.gpus}

    def refuse_unfit(self) -> None:
        older = {"checkpoint_dir": None} if self.takes_checkpoint_dir else {}
        try:
            inspect.signature(self.func).bind({}, **self.parameters, **older)
        except TypeError as error:
            raise TuneError(
                f"the function must take `config` and nothing else ({error}). Give it more with "
                "tune.with_parameters."
            ) from None


def as_trainable(function: object) -> Trainable:
    if isinstance(function, Trainable):
        return function
    if isinstance(function, type):
        raise unsupported(f"a class as the trainable ({function.__name__})", FUNCTION)
    if not callable(function) or inspect.iscoroutinefunction(function):
        raise unsupported(f"{function!r} as the trainable", FUNCTION)
    return Trainable(function)


def with_parameters(trainable: Callable[..., object], **parameters: Any) -> Trainable:
    """Passes these to the function as keywords. Large arrays are stored once, and mapped."""
    known = as_trainable(trainable)
    return dataclasses.replace(known, parameters={**known.parameters, **parameters})


def with_resources(trainable: Callable[..., object], resources: Mapping[str, float]) -> Trainable:
    """Gives each trial so many `cpu` and `gpu`."""
    if not isinstance(resources, Mapping):
        raise unsupported(f"a {type(resources).__name__} as resources", RESOURCES)
    amounts = {name.lower(): amount for name, amount in resources.items()}
    for name in (name for name in amounts if name not in ("cpu", "gpu") and amounts[name]):
        raise unsupported(f"the resource '{name}'", RESOURCES)
    cpus, gpus = amounts.get("cpu", 1), amounts.get("gpu", 0)
    return dataclasses.replace(as_trainable(trainable), cpus=cpus, gpus=gpus)
