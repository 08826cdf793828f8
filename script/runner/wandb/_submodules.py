"""wandb's many modules, made on demand: libraries import the same few names from all over it."""

from __future__ import annotations

import enum
import importlib
import importlib.abc
import importlib.machinery
import os
import sys
import types
from collections.abc import Sequence
from typing import Any

from . import _errors
from ._config import Config
from ._inert import Artifact, Inert, Settings, Table, do_nothing
from ._run import Run, Summary

_MEDIA = (
    *("Image", "Video", "Audio", "Html", "Histogram", "Plotly", "Object3D", "Molecule", "Graph"),
    *("Classes", "BoundingBoxes2D", "ImageMask", "JoinedTable", "Media", "WBValue", "CustomChart"),
)
# Everything in these only draws.
_CHARTS = ("plot", "plots", "sklearn", "gym")
_MODULES = (
    *_CHARTS,
    *("sdk", "lib", "wandb_run", "wandb_config", "wandb_settings", "config_util", "runid"),
    *("errors", "term", "util", "data_types", "apis", "public", "integration", "tensorboard"),
    *("keras", "xgboost", "lightgbm", "catboost", "fastai", "sb3", "sacred"),
)


class AlertLevel(enum.Enum):
    INFO = "INFO"
    WARN = "WARN"
    ERROR = "ERROR"


def generate_id(length: int = 8) -> str:
    # Not from `random`, whose sequence the script may rely on.
    return os.urandom(length).hex()[:length]


_MEMBERS: dict[str, Any] = {
    **{name: type(name, (Inert,), {"__module__": "wandb"}) for name in _MEDIA},
    **{kind.__name__: kind for kind in (Run, Summary, Config, Settings, Table, Artifact)},
    **{kind.__name__: kind for kind in (AlertLevel, _errors.Error, _errors.UsageError)},
    **dict.fromkeys(("CommError", "AuthenticationError", "ConfigError"), _errors.CommError),
    **dict.fromkeys(("plot_table", "box3d", "visualize"), Inert),
    **dict.fromkeys(("ensure_configured", "unpatch"), do_nothing),
    "Api": _errors.refused("wandb.Api", _errors.NEEDS_THE_SERVER),
    "RunDisabled": Run,
    "api": Settings(),
    "generate_id": generate_id,
}


def member(module: str, name: str) -> Any:
    """What `module` has under that name, or None."""
    if name.startswith("_"):
        return None
    path = module.split(".")
    if name in _MODULES:
        return importlib.import_module(f"{module}.{name}")
    if name in _MEMBERS:
        return _MEMBERS[name]
    if any(part in _CHARTS for part in path):
        return Inert
    if name in ("termlog", "termwarn", "termerror"):
        return getattr(sys.modules["wandb"], name)
    if "integration" in path or name.lower().startswith("wandb"):
        reason = "only wandb.log reaches rung, so call that in place of the integration"
        return _errors.refused(f"{module}.{name}", reason)
    if path[-1] == "tensorboard" and name == "patch":
        stand_in = sys.modules["wandb"]
        return lambda *_arguments, **_options: stand_in.forward_scalars(stand_in.log)
    return None


class _Importer(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    def find_spec(
        self, fullname: str, path: Sequence[str] | None, target: types.ModuleType | None = None
    ) -> importlib.machinery.ModuleSpec | None:
        if not fullname.startswith("wandb.") or fullname.startswith("wandb._"):
            return None
        # `from wandb import Thing` looks for a module too, and must fail for an unknown class.
        if not fullname.islower():
            return None
        return importlib.machinery.ModuleSpec(fullname, self, is_package=True)

    def exec_module(self, module: types.ModuleType) -> None:
        def look_up(name: str) -> Any:
            found = member(module.__name__, name)
            if found is None:
                raise _errors.NotInRung(f"{module.__name__}.{name}")
            return found

        vars(module)["__getattr__"] = look_up


def install() -> None:
    # First: an editable install of the real package has a finder that would answer for these.
    sys.meta_path.insert(0, _Importer())
