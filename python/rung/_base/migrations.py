"""Reads what earlier releases stored in sweep folders. No other module knows of their formats.

It also serves as the `pickle_module` of torch.load, which looks for `Unpickler` here.
"""

from __future__ import annotations

import pickle
from typing import Any, Callable

# Where the classes and functions that a stored function or checkpoint can name are today.
_MOVED = {
    "rung._config": "rung._base.config",
    "rung._distributions": "rung._client.distributions",
    "rung._errors": "rung._base.errors",
    "rung._main": "rung._runtime.main",
    "rung._objects": "rung._function.objects",
    "rung._result": "rung._client.result",
    "rung._run": "rung._client.run",
    "rung._sampler": "rung._runtime.sampler",
    "rung._sweep": "rung._client.sweep",
    "rung._trial": "rung._runtime.trial",
    "rung.tune.schedulers._schedulers": "rung.tune.schedulers",
    "rung.tune.search._searchers": "rung.tune.search",
}


class Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        return super().find_class(_MOVED.get(module, module), name)


def upgrade_lightning(checkpoint: dict[str, Any], warn: Callable[[str], None]) -> None:
    """Completes the part that rung adds to Lightning's checkpoint."""
    if "rung" not in checkpoint:
        checkpoint["rung"] = {
            **dict.fromkeys(["should_stop", "has_val_loader"], False),
            "layout": None,
            **{name: {} for name in ("metrics", "validation_metrics", "tuned", "rewound")},
            "weights": {"state_dict": "live"},
            "train_loader_epoch": 0,
        }
        if "averaging_state" in checkpoint:
            warn(
                "the checkpoint is from a version of rung that did not keep WeightAveraging's "
                "average, which therefore starts again from the current weights."
            )
    checkpoint["rung"].setdefault("loaders", [])
    for position in checkpoint["rung"].setdefault("positions", None) or ():
        position.setdefault("totals", {"logged": {}, "metrics": {}})


def upgrade_huggingface(state: dict[str, Any]) -> None:
    """Completes the file that rung adds to the Trainer's checkpoint."""
    state.setdefault("parts", {})


def upgrade_tune(rules: dict[str, Any]) -> dict[str, Any]:
    """The fields of rung.tune's Rules. Retries and concurrency are now among the sweep's limits."""
    kept = {name: value for name, value in rules.items() if name not in ("max_failures", "cpus")}
    return {"judges": True, **kept}
