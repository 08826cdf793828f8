"""Loads a sweep's init_weights into a model of Hugging Face's."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import torch

from ._errors import RungError

_MOST_NAMED = 5


def load_init_weights(model: Any, file: Path) -> None:
    """Takes what save_pretrained writes: tied weights once, and of a PEFT model the adapter."""
    state = torch.load(file, map_location="cpu", weights_only=True)
    try:
        if hasattr(model, "get_base_model"):
            _load_adapter(model, state)
        else:
            _load_model(model, state)
    except RuntimeError as error:
        raise RungError(f"init_weights ({file}) does not fit the model: {error}") from None


def _load_model(model: Any, state: dict[str, Any]) -> None:
    present = model.state_dict(keep_vars=True)
    given = {id(present[name]): value for name, value in state.items() if name in present}
    tied = {name: given[id(each)] for name, each in present.items() if id(each) in given}
    model.load_state_dict(tied | state)


def _load_adapter(model: Any, state: dict[str, Any]) -> None:
    import peft

    wanted = peft.get_peft_model_state_dict(model, adapter_name=model.active_adapter)
    if differing := sorted(wanted.keys() ^ state.keys()):
        raise RuntimeError(
            "a PEFT model takes only its adapter's weights, and just one of the two has "
            f"{', '.join(differing[:_MOST_NAMED])}. Load the base model with from_pretrained."
        )
    peft.set_peft_model_state_dict(model, state, adapter_name=model.active_adapter)
