"""A trial's values."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from typing import Any


def merged(defaults: Mapping[str, Any], values: Mapping[str, Any]) -> dict[str, Any]:
    """`values` over a copy of `defaults`, so that no trial can change those of the next."""
    result = copy.deepcopy(dict(defaults)) if defaults else {}
    for name, value in values.items():
        both_nest = isinstance(value, Mapping) and isinstance(result.get(name), Mapping)
        result[name] = merged(result[name], value) if both_nest else value
    return result
