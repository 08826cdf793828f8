"""Saves and restores the objects that trial.epochs() was given."""

from __future__ import annotations

import contextlib
import copy
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Protocol

from ._errors import RungError


class Stateful(Protocol):
    def state_dict(self) -> Any: ...

    def load_state_dict(self, state: Any, /) -> Any: ...


def is_module(thing: object) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(thing, torch.nn.Module)


class Checkpointed:
    """The model, which goes in weights.pt, and the other objects, which share state.pt.

    In a process without PyTorch, the files are pickles named weights.pkl and state.pkl.
    """

    def __init__(self, objects: Mapping[str, Stateful | None]) -> None:
        self._others = {name: thing for name, thing in objects.items() if thing is not None}
        for name, thing in self._others.items():
            if not (hasattr(thing, "state_dict") and hasattr(thing, "load_state_dict")):
                raise RungError(
                    f"trial.epochs({name}=...) got a {type(thing).__name__}, which lacks "
                    "state_dict and load_state_dict. Data loaders go in loaders=[...]; save "
                    "anything else with trial.report(..., save=...)."
                )
        model: Any = self._others.pop(self._model_name(), None)
        self.model = model
        if is_module(self.model):
            from ._modules import refuse_sharded

            refuse_sharded(self.model)

    def _model_name(self) -> str:
        modules = [name for name, thing in self._others.items() if is_module(thing)]
        if "model" in self._others or not modules:
            return "model"
        if len(modules) == 1:
            return modules[0]
        raise RungError(
            f"trial.epochs() got the modules {', '.join(modules)}. Pass the one whose weights "
            "you want as model=, or all of them as model=torch.nn.ModuleDict(...)."
        )

    def save_weights(self, folder: Path) -> None:
        if self.model is not None:
            _write(_on_cpu(_state_of(self.model)), folder, "weights")

    def save_others(self, folder: Path) -> None:
        if self._others:
            states = {name: _state_of(thing) for name, thing in self._others.items()}
            _write(states, folder, "state")

    def restore(self, folder: Path) -> None:
        if self.model is not None:
            _load_into(self.model, _read(folder, "weights"))
        states = _read(folder, "state") if self._others else {}
        for name, thing in self._others.items():
            if name not in states:
                raise RungError(
                    f"the checkpoint in {folder} holds no '{name}'; give trial.epochs() the same "
                    "names as when it was saved"
                )
            _load_into(thing, states[name])

    def start_from(self, weights: Path) -> None:
        if self.model is None:
            return
        import torch

        state = torch.load(weights, map_location="cpu", weights_only=True)
        try:
            _load_into(self.model, state)
        except RuntimeError as error:
            raise RungError(f"init_weights ({weights}) does not fit the model: {error}") from None


def _bare(thing: Any) -> contextlib.AbstractContextManager[Any]:
    if not is_module(thing):
        return contextlib.nullcontext(thing)
    from ._modules import unwrapped

    return unwrapped(thing)


def _state_of(thing: Stateful) -> Any:
    with _bare(thing) as bare:
        return bare.state_dict()


def _load_into(thing: Stateful, state: Any) -> None:
    with _bare(thing) as bare:
        bare.load_state_dict(state)


def _on_cpu(state: Any) -> Any:
    if not isinstance(state, dict):
        return state.cpu() if hasattr(state, "cpu") else state
    moved = copy.copy(state)  # Keeps the layers' versions, which are an attribute.
    moved.update({key: _on_cpu(value) for key, value in state.items()})
    return moved


def _write(state: Any, folder: Path, stem: str) -> None:
    torch = sys.modules.get("torch")
    # Given a path instead of a file, torch.save would not say why a write failed.
    with open(folder / f"{stem}.{'pt' if torch else 'pkl'}", "wb") as file:
        if torch:
            torch.save(state, file)
        else:
            import pickle

            pickle.dump(state, file)


def _read(folder: Path, stem: str) -> Any:
    # The trial itself wrote these files, and its state may hold objects of any class.
    if (path := folder / f"{stem}.pt").exists():
        import torch

        return torch.load(path, map_location="cpu", weights_only=False)
    if (path := folder / f"{stem}.pkl").exists():
        import pickle

        return pickle.loads(path.read_bytes())
    raise RungError(
        f"the checkpoint in {folder} has no {stem}.pt; give trial.epochs() the same objects as "
        "when it was saved"
    )
