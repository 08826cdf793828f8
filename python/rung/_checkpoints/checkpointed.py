"""Saves and restores the objects that trial.epochs() was given."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Callable, Protocol

from .._base.errors import RungError
from .._base.pytorch import has_process_group, is_module
from .in_place import keeping_tensors
from .inheritance import inherited, settings_in
from .snapshot import Snapshot, size_of
from .state_files import (
    back_on_devices,
    devices_in,
    has_state,
    read_state,
    reading_init_weights,
    write_state,
)
from .writer import Writer

_LAYOUT = "rung.layout"  # In state.pt, beside the objects, whose names are Python's identifiers.
_BUILT_WITH = "rung.built_with"
_DEVICES = "rung.devices"
_BUFFERS = "rung.buffers"
_RANK_STATE = "state.rank{}"


class Stateful(Protocol):
    def state_dict(self) -> Any: ...

    def load_state_dict(self, state: Any, /) -> Any: ...


class Checkpointed:
    """The model and the other objects of a trial, and the files that they go in.

    weights.pt has the model as it was measured, and state.pt the other objects. If the model is
    different by the end of the epoch, live_weights.pt has what training goes on from.
    """

    on_all_ranks = False
    """Whether every rank has something to save, and not only rank 0."""

    def __init__(
        self, objects: Mapping[str, Stateful | None], inheritable: bool, writer: Writer
    ) -> None:
        """`inheritable` says that another trial may resume from these files, as under PBT."""
        self.others = {name: thing for name, thing in objects.items() if thing is not None}
        for name, thing in self.others.items():
            if not (hasattr(thing, "state_dict") and hasattr(thing, "load_state_dict")):
                raise RungError(
                    f"trial.epochs({name}=...) got a {type(thing).__name__}, which lacks "
                    "state_dict and load_state_dict. Data loaders go in loaders=[...]; save "
                    "anything else with trial.report(..., save=...)."
                )
        model: Any = self.others.pop(self._model_name(), None)
        self.model = model
        self._all = {"model": model, **self.others}
        self._has_modules = any(map(is_module, self._all.values()))
        self._saved: Snapshot | None = None  # What weights.pt holds, until the epoch ends.
        self._latest: Snapshot | None = None
        self._latest_others: Snapshot | None = None
        self._writer = writer
        self._built_with = {
            name: _settings_of(thing)
            for name, thing in self.others.items()
            if inheritable and not is_module(thing)
        }

    def _model_name(self) -> str:
        modules = [name for name, thing in self.others.items() if is_module(thing)]
        if "model" in self.others or not modules:
            return "model"
        if len(modules) == 1:
            return modules[0]
        raise RungError(
            f"trial.epochs() got the modules {', '.join(modules)}. Pass the one whose weights "
            "you want as model=, or all of them as model=torch.nn.ModuleDict(...)."
        )

    def validating(self) -> contextlib.AbstractContextManager[Any]:
        from .modules import validating

        return validating(self.model)

    def before_report(self) -> None:
        """Called on every rank, before they wait for each other's metrics."""

    def snapshot(self) -> Snapshot:
        """The model as it is now. It overwrites the one that the previous call gave."""
        self._writer.wait()
        self._latest = Snapshot(state_of(self.model), recycled=self._latest)
        return self._latest

    def save_weights(self, folder: Path, measured: Snapshot | None) -> None:
        """Writes `measured`, or else the model as it is now."""
        if self.model is not None:
            self._saved = saved = measured or self.snapshot()
            spares = self._writer.spare_files() if self._has_much_frozen() else None
            self._writer.submit(
                lambda: write_state(saved.state, folder, "weights", spares), saved.size
            )

    def _has_much_frozen(self) -> bool:
        if not (is_module(self.model) and self._saved and self._writer.defers(self._saved.size)):
            return False
        frozen = [each for each in self.model.parameters() if not each.requires_grad]
        return self._writer.defers(size_of([*frozen, *self.model.buffers()]))

    def save_live_weights(self, folder: Path) -> None:
        """Writes the model if it is no longer as in weights.pt. A second call does nothing."""
        if self._saved is not None:
            live = state_of(self.model)
            if not self._saved.matches(live):
                size = self._saved.size
                live = Snapshot(live).state if self._writer.defers(size) else live
                self._writer.submit(lambda: write_state(live, folder, "live_weights"), size)
            self._saved = None

    def gather(self, warn: Callable[[str], None]) -> dict[str, Any]:
        """The objects to save, with sharded state brought to rank 0. Every rank must call it."""
        objects = dict(self.others)
        for name, thing in self.others.items():
            if hasattr(thing, "consolidate_state_dict"):
                from .layout import bare_optimizer

                # Fabric's wrapper would gather again in state_dict(), where rank 0 is alone.
                objects[name] = bare = bare_optimizer(thing)
                if hasattr(bare, "process_group") and not has_process_group():
                    del objects[name]
                    warn(
                        f"'{name}' is sharded and could not be saved after the process group was "
                        "destroyed, so the trial cannot be trained further. Leave "
                        "destroy_process_group() to rung."
                    )
                else:
                    bare.consolidate_state_dict()
        return objects

    def save_others(self, folder: Path, gathered: Mapping[str, Any]) -> None:
        states = {name: state_of(thing) for name, thing in gathered.items()}
        states.update(self._about_the_objects())
        size = size_of(states)
        if self._writer.defers(size):
            states[_DEVICES] = devices_in(states)
            self._latest_others = Snapshot(states, recycled=self._latest_others)
            states = self._latest_others.state
        if states:
            self._writer.submit(lambda: write_state(states, folder, "state"), size)

    def save_rank_state(self, folder: Path, rank: int, from_rank_0: Callable[[Any], Any]) -> None:
        """Writes what this rank holds that rank 0 does not. Every rank must call it."""
        from .digests import digest_of

        states = self._states_that_may_differ_by_rank()
        digests = {name: digest_of(state, rough=True).hex() for name, state in states.items()}
        of_rank_0 = from_rank_0(digests)
        if own := {name: states[name] for name in states if digests[name] != of_rank_0.get(name)}:
            write_state(own, folder, _RANK_STATE.format(rank))

    def _states_that_may_differ_by_rank(self) -> dict[str, Any]:
        """All but the model's parameters and their optimizers, of which the ranks hold copies."""
        states, copies = {}, set()
        if is_module(self.model):
            copies = set(map(id, self.model.parameters()))
            with _bare(self.model) as bare:
                saved = bare.state_dict().keys()
                states[_BUFFERS] = {n: each for n, each in bare.named_buffers() if n in saved}
        for name, thing in self.others.items():
            trained = {id(p) for g in getattr(thing, "param_groups", ()) for p in g["params"]}
            # ZeRO, and Lightning's Trainer, give their state to rank 0 alone.
            gathers = hasattr(thing, "consolidate_state_dict") or hasattr(thing, "saved_parts")
            if not gathers and not (trained and trained <= copies):
                states[name] = state_of(thing)
        return states

    def _about_the_objects(self) -> dict[str, Any]:
        notes: dict[str, Any] = {}
        if self._has_modules:
            from .layout import layout_of

            notes[_LAYOUT] = layout_of(self._all)
        if self._built_with:
            notes[_BUILT_WITH] = self._built_with
        return notes

    def load_init_weights(self, weights: Path) -> None:
        if self.model is not None:
            load_init_weights(self.model, weights)

    def restore(self, folder: Path, device: str, rank: int) -> None:
        self._restore_model(folder, {}, device)
        wanted = self.others or (self._has_modules and has_state(folder, "state"))
        states = read_state(folder, "state", device) if wanted else {}
        states = back_on_devices(states, states.get(_DEVICES), device)
        if has_state(folder, own := _RANK_STATE.format(rank)):
            states.update(read_state(folder, own, device))
        if _BUFFERS in states:
            with _bare(self.model) as bare:
                bare.load_state_dict(states[_BUFFERS], strict=False)
        self._restore_modules(states, folder)
        self._restore_the_rest(states)

    def _restore_model(self, folder: Path, states: Mapping[str, Any], device: str) -> None:
        if self.model is not None:
            # A module copies values into its own tensors, so none need pass through the GPU.
            restore_live_weights(self.model, folder, "cpu" if is_module(self.model) else device)

    def _restore_modules(self, states: Mapping[str, Any], folder: Path) -> None:
        for name in self.others.keys() - states.keys():
            raise RungError(
                f"the checkpoint in {folder} holds no '{name}'; give trial.epochs() the same "
                "names as when it was saved"
            )
        for name, thing in self.others.items():
            if is_module(thing):
                load_into(thing, states[name])
        if _LAYOUT in states and self._has_modules:
            from .layout import restore_layout

            restore_layout(self._all, states[_LAYOUT])

    def _restore_the_rest(self, states: Mapping[str, Any]) -> None:
        for name, thing in self.others.items():
            if not is_module(thing):
                ours = self._built_with.get(name)
                theirs = states.get(_BUILT_WITH, {}).get(name, ours) if ours else ours
                load_into(thing, inherited(states[name], theirs, ours))


def restore_live_weights(model: Stateful, folder: Path, device: str = "cpu") -> None:
    if (folder / "weights" / "__0.metadata").exists():
        raise RungError(
            f"the checkpoint in {folder} is that of a sharded model. Shard the model with any "
            "number of ranks, one included, or start a new sweep with `init_weights`."
        )
    stem = "live_weights" if has_state(folder, "live_weights") else "weights"
    load_into(model, read_state(folder, stem, device))


def load_init_weights(model: Stateful, weights: Path) -> None:
    with reading_init_weights(weights) as state:
        load_into(model, state)


def state_of(thing: Stateful) -> Any:
    with _bare(thing) as bare:
        return bare.state_dict()


def _settings_of(thing: Any) -> Any:
    if hasattr(thing, "settings_for_children"):
        return thing.settings_for_children()
    if hasattr(thing, "consolidate_state_dict"):  # It has no state dict until that is called.
        return {"param_groups": settings_in(thing.param_groups)}
    return settings_in(thing.state_dict())


def _bare(thing: Any) -> contextlib.AbstractContextManager[Any]:
    if not is_module(thing):
        return contextlib.nullcontext(thing)
    from .modules import unwrapped

    return unwrapped(thing)


def load_into(thing: Stateful, state: Any) -> None:
    with _bare(thing) as bare, keeping_tensors(bare):
        if is_module(bare):
            from .layout import restore_pruning

            restore_pruning(bare, state)
        if getattr(bare, "strict_loading", True):
            bare.load_state_dict(state)
        else:  # A LightningModule that keeps frozen layers out of its state dict.
            bare.load_state_dict(state, strict=False)
