"""Takes a Hugging Face model's weights, and puts them back, as save_pretrained has them.

That is with tied weights once, and of a PEFT model only an adapter.
"""

from __future__ import annotations

from typing import Any

_MOST_NAMED = 5


def has_adapter(model: Any) -> bool:
    return hasattr(model, "get_base_model")


def weights_of(model: Any, adapter: str | None = None) -> dict[str, Any]:
    """Of a PEFT model, those of `adapter`, or else of the active one."""
    if not has_adapter(model):
        return dict(model.state_dict())
    import peft

    return dict(peft.get_peft_model_state_dict(model, adapter_name=adapter or model.active_adapter))


def load_weights(model: Any, state: dict[str, Any], adapter: str | None = None) -> None:
    """Raises RuntimeError if they do not fit."""
    if has_adapter(model):
        return _load_adapter(model, state, adapter or model.active_adapter)
    present = model.state_dict(keep_vars=True)
    given = {id(present[name]): value for name, value in state.items() if name in present}
    tied = {name: given[id(each)] for name, each in present.items() if id(each) in given}
    model.load_state_dict(tied | state)


def _load_adapter(model: Any, state: dict[str, Any], adapter: str) -> None:
    import peft

    if differing := sorted(weights_of(model, adapter).keys() ^ state.keys()):
        raise RuntimeError(
            "a PEFT model takes only its adapter's weights, and just one of the two has "
            f"{', '.join(differing[:_MOST_NAMED])}. Load the base model with from_pretrained."
        )
    # A copy, since PEFT renames the keys of modules_to_save in the dict that it is given.
    peft.set_peft_model_state_dict(model, dict(state), adapter_name=adapter)
