"""Reads what earlier releases stored in sweep folders. No other module knows of their formats.

It also serves as the `pickle_module` of torch.load, which looks for `Unpickler` here.
"""

from __future__ import annotations

import pickle
from typing import Any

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
}


class Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        return super().find_class(_MOVED.get(module, module), name)
