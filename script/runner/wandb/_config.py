"""wandb.config: the script's defaults, under the trial's values."""

from __future__ import annotations

import importlib
import json
import os
from collections.abc import Iterator, Mapping
from typing import Any

from ._errors import Refused

DEFAULTS_FILE = "config-defaults.yaml"


def _read_config_file(path: str) -> dict[str, Any]:
    try:
        yaml = importlib.import_module("yaml")
    except ImportError:
        raise Refused(f"reading {path} into wandb.config", "PyYAML is not installed") from None
    with open(path, "rb") as file:
        entries = yaml.safe_load(file) or {}
    return {name: entry["value"] for name, entry in entries.items() if name != "wandb_version"}


def as_dict(settings: Any) -> dict[str, Any]:
    """Takes what wandb does: a mapping, a file's name, absl's flags or an object's attributes."""
    if settings is None:
        return {}
    if isinstance(settings, str):
        return _read_config_file(settings)
    if hasattr(type(settings), "flag_values_dict"):
        return dict(settings.flag_values_dict())
    if not isinstance(settings, (Mapping, Config)):
        settings = vars(settings)
    # docopt's keys begin with dashes.
    return {str(name).strip("-"): value for name, value in settings.items()}


def _merged(default: Any, chosen: Any) -> Any:
    if not (isinstance(default, Mapping) and isinstance(chosen, dict)):
        return chosen
    return {**default, **{name: _merged(default.get(name), chosen[name]) for name in chosen}}


def _trial_values() -> dict[str, Any]:
    path = os.environ.get("RUNG_TRIAL_CONFIG")
    if path is None:
        return {}
    with open(path, "rb") as file:
        return dict(json.load(file))


class Config:
    """Read and written by item or attribute. A write to one of the trial's values is ignored."""

    _items: dict[str, Any]
    _locked: frozenset[str]

    def __init__(self, defaults: Any = None) -> None:
        items = _read_config_file(DEFAULTS_FILE) if os.path.exists(DEFAULTS_FILE) else {}
        items.update(as_dict(defaults))
        chosen = as_dict(_trial_values())
        vars(self).update(_items=_merged(items, chosen), _locked=frozenset(chosen))

    def __getitem__(self, name: str) -> Any:
        return self._items[name]

    def __setitem__(self, name: str, value: Any) -> None:
        if name not in self._locked:
            self._items[name] = value

    __setattr__ = __setitem__

    def __getattr__(self, name: str) -> Any:
        # Through vars, as copy and pickle look up attributes before there are any.
        try:
            return vars(self)["_items"][name]
        except KeyError:
            raise AttributeError(f"wandb.config has no {name!r}") from None

    def __contains__(self, name: object) -> bool:
        return name in self._items

    def __iter__(self) -> Iterator[str]:
        return iter(self._items)

    def __repr__(self) -> str:
        return repr(self.as_dict())

    def keys(self) -> list[str]:
        return [name for name in self._items if not name.startswith("_")]

    def items(self) -> list[tuple[str, Any]]:
        return [(name, self[name]) for name in self.keys()]

    def get(self, name: str, default: Any = None) -> Any:
        return self._items.get(name, default)

    def as_dict(self) -> dict[str, Any]:
        return dict(self.items())

    def _as_dict(self) -> dict[str, Any]:
        return self._items

    def update(self, d: Any, allow_val_change: bool | None = None) -> None:
        for name, value in as_dict(d).items():
            self[name] = value

    def setdefaults(self, d: Any) -> None:
        for name, value in as_dict(d).items():
            self._items.setdefault(name, value)

    def persist(self) -> None:
        """Does nothing, since there is no server."""
