"""Saves and restores the objects of a trial when no rank has all of them.

    weights/          each rank's part of the model as it was measured, and rank 0's buffers
    live_weights/     the parts of those ranks whose own had changed by the end of the epoch
    state/            each rank's part of the other objects' sharded tensors
    state/rank-N.pt   all that is not sharded, as rank N had it

Saving uses no collective, so it can go on beside training, or after the process group has gone.
"""

from __future__ import annotations

import contextlib
import copy
import io
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Callable

import torch
from torch import distributed, nn
from torch.distributed.tensor import DTensor

from ..._base.errors import RungError, writing_checkpoint
from ..._base.pytorch import is_a
from ..checkpointed import Checkpointed, Stateful, load_into, state_of
from ..digests import fingerprint
from ..layout import bare_optimizer
from ..modules import is_sharded, is_zero, reshard, unwrapped
from ..snapshot import Snapshot, same
from ..state_files import has_state, load_torch_file, reading_init_weights
from ..writer import Writer
from . import zero
from .files import (
    SavedShards,
    collect_metadata,
    has_shards,
    write_index_if_complete,
    write_shards,
)
from .tensors import Shards, make_sharded, own_part, require_savable, take_sharded
from .validation import Lockstep

_RANKS = "rung.ranks"  # In a rank's file, beside the objects.
_UNSHARDED = "rung.unsharded"


def sharded(
    objects: Mapping[str, Stateful | None], inheritable: bool, writer: Writer
) -> Checkpointed:
    for name, thing in objects.items():
        _refuse_older_sharding(name, thing)
    model = Checkpointed(objects, False, writer).model
    return (ShardedModel if is_sharded(model) else ShardedState)(objects, inheritable, writer)


class ShardedState(Checkpointed):
    """For sharded objects beside a model that each rank has whole, and that rank 0 saves."""

    on_all_ranks = True

    def __init__(
        self, objects: Mapping[str, Stateful | None], inheritable: bool, writer: Writer
    ) -> None:
        super().__init__(objects, inheritable, writer)
        self._rank, self._ranks = distributed.get_rank(), distributed.get_world_size()
        self._warnings: list[str] = []
        self._zeros = {
            name: bare_optimizer(thing) for name, thing in self.others.items() if is_zero(thing)
        }
        for name, thing in self.others.items():
            if hasattr(thing, "consolidate_state_dict") and name not in self._zeros:
                raise RungError(
                    f"'{name}' can give its state only to one rank, which does not go with other "
                    "sharded objects. Use a plain optimizer, or ZeroRedundancyOptimizer without "
                    "overlap_with_ddp."
                )
        for name, parameter in self._sharded_parameters().items():
            require_savable(name, parameter)

    def snapshot(self) -> Snapshot:
        return super().snapshot() if self._rank == 0 else _Nothing({})

    def save_weights(self, folder: Path, measured: Snapshot | None) -> None:
        if self._rank == 0:
            super().save_weights(folder, measured)

    def gather(self, warn: Callable[[str], None]) -> dict[str, Any]:
        while self._warnings:
            warn(self._warnings.pop())
        return dict(self.others)

    def save_others(self, folder: Path, gathered: Mapping[str, Any]) -> None:
        parameters = self._sharded_parameters()
        states = {
            name: zero.shared_state(self._zeros[name]) if name in self._zeros else state_of(thing)
            for name, thing in gathered.items()
        }
        states, parts = take_sharded(states, parameters)
        for name, optimizer in self._zeros.items():
            for number, state in zero.own_state(optimizer).items():
                parts[f"{name}.state.{number}"] = state
        shards = Shards(parts, with_unsharded=True, recycled=self._latest_others)
        self._latest_others = shards
        rest = io.BytesIO()
        torch.save({**states, **self._about_the_objects(), _RANKS: self._ranks}, rest)

        def write() -> None:
            write_shards(shards, folder / "state", self._rank)
            with writing_checkpoint():
                _rank_file(folder, self._rank).write_bytes(rest.getbuffer())

        self._writer.submit(write, shards.size + rest.tell())

    def restore(self, folder: Path, device: str, rank: int) -> None:
        if not _rank_file(folder, 0).exists():
            if self._sharded_parameters():
                raise _not_sharded(folder)
            return super().restore(folder, device, rank)  # Rank 0 saved a ZeRO optimizer whole.
        states = _read_rank_file(folder, self._rank, device)
        saved_ranks = states[_RANKS]
        if saved_ranks != self._ranks and self._rank == 0:
            self._note_lost_differences(folder, states)
        self._restore_model(folder, states, device)

        saved = SavedShards(folder, ["state"] * saved_ranks)
        states, parts = make_sharded(states, self._sharded_parameters())
        saved.read_into(parts)
        self._restore_modules(states, folder)
        for name, optimizer in self._zeros.items():  # It has all its groups of parameters by now.
            numbers = {f"{name}.state.{each}": each for each in zero.own_parameters(optimizer)}
            own = dict.fromkeys(numbers.keys() & saved.shapes.keys())
            saved.read_into(own)
            states[name]["state"] = {numbers[key]: state for key, state in own.items()}
        self._restore_the_rest(states)

    def _note_lost_differences(self, folder: Path, first: Mapping[str, Any]) -> None:
        differing: set[str] = set()
        for rank in range(1, first[_RANKS]):
            theirs = _read_rank_file(folder, rank, "cpu")
            differing.update(name for name in first if not same(first[name], theirs.get(name)))
        names = [f"'{name}'" for name in self.others if name in differing]
        names += ["the model's buffers"] if _UNSHARDED in differing else []
        if names:
            ranks = f"{self._ranks} rank{'s' * (self._ranks > 1)}"
            self._warnings.append(
                f"a trial goes on with {ranks} instead of {first[_RANKS]}, and "
                f"{', '.join(names)} differed by rank. Each rank keeps its own, a new rank starts "
                "from rank 0's, and those of ranks that are gone are lost."
            )

    def _sharded_parameters(self) -> dict[str, Any]:
        """Those of the modules first, since an optimizer may gain some as it trains."""
        found: dict[str, Any] = {}
        for name, thing in self._all.items():
            if isinstance(thing, nn.Module):
                reshard(thing)
                with unwrapped(thing) as bare:
                    found.update(bare.named_parameters(prefix=name))
        for name, thing in self.others.items():
            if isinstance(thing, torch.optim.Optimizer):
                members = (each for group in thing.param_groups for each in group["params"])
                found.update((f"{name}.params.{n}", each) for n, each in enumerate(members))
        return {name: each for name, each in found.items() if isinstance(each, DTensor)}


class ShardedModel(ShardedState):
    """For a model of DTensors, as fully_shard makes."""

    def __init__(
        self, objects: Mapping[str, Stateful | None], inheritable: bool, writer: Writer
    ) -> None:
        super().__init__(objects, inheritable, writer)
        self._unsharded: dict[str, Any] = {}  # This rank's buffers, as the epoch left them.
        self._lockstep: Lockstep | None = None
        self._has_compared_ranks = False
        spans_hosts = os.environ.get("GROUP_WORLD_SIZE", "1") != "1"
        self._store = distributed.distributed_c10d._get_default_store() if spans_hosts else None

    @contextlib.contextmanager
    def validating(self) -> Iterator[nn.Module]:
        # FSDP leaves each rank its own running statistics, and so must validation.
        own = [(each, each.clone()) for each in self.model.buffers() if self._rank > 0]
        self._lockstep = Lockstep(self.model, self._collective_device())
        # The outermost layers stay gathered after a pass with no backward, and then miss updates.
        reshard(self.model)
        try:
            with super().validating() as module, self._lockstep.kept():
                yield module
        finally:
            self._lockstep = None
            reshard(self.model)
            with torch.no_grad():
                for buffer, values in own:
                    if buffer.layout == torch.strided and not torch.equal(buffer, values):
                        buffer.copy_(values)

    def before_report(self) -> None:
        if self._lockstep:
            self._lockstep.catch_up()
        if not self._has_compared_ranks and distributed.is_initialized():
            self._has_compared_ranks = True
            self._compare_unsharded_parameters()

    def snapshot(self) -> Snapshot:
        self._writer.wait()
        self._latest = self._shards_of(state_of(self.model), recycled=self._latest)
        return self._latest

    def save_weights(self, folder: Path, measured: Snapshot | None) -> None:
        self._saved = shards = measured or self.snapshot()

        def write() -> None:
            assert isinstance(shards, Shards)
            write_shards(shards, folder / "weights", self._rank)
            if self._store is not None:
                collect_metadata(self._store, folder / "weights", self._rank, self._ranks)
            write_index_if_complete(folder / "weights", self._rank, self._ranks)

        self._writer.submit(write, shards.size)

    def save_live_weights(self, folder: Path) -> None:
        if self._saved is None:
            return
        live = state_of(self.model)
        self._unsharded = copy.deepcopy(
            {key: value for key, value in live.items() if not isinstance(value, DTensor)}
        )
        if not self._saved.matches(live):
            shards = self._shards_of(live)
            self._writer.submit(
                lambda: write_shards(shards, folder / "live_weights", self._rank), shards.size
            )
        self._saved = None

    def load_init_weights(self, weights: Path) -> None:
        present = state_of(self.model)
        # Mapped, so that a rank reads only the pages of its own parts.
        with reading_init_weights(weights, mmap=True) as state:
            for key, tensor in present.items():
                if isinstance(tensor, DTensor) and key in state:
                    _require_shape(key, state[key].shape, tensor)
                    tensor.to_local().copy_(own_part(state[key], like=tensor))
                    state[key] = tensor
            load_into(self.model, state)

    def _about_the_objects(self) -> dict[str, Any]:
        return {**super()._about_the_objects(), _UNSHARDED: self._unsharded}

    def _restore_model(self, folder: Path, states: Mapping[str, Any], device: str) -> None:
        if has_state(folder, "weights"):
            raise _not_sharded(folder)
        subfolders = [
            "live_weights" if has_shards(folder / "live_weights", rank) else "weights"
            for rank in range(states[_RANKS])
        ]
        saved, unsharded = SavedShards(folder, subfolders), states[_UNSHARDED]
        state = state_of(self.model)
        parts = {key: value for key, value in state.items() if isinstance(value, DTensor)}
        try:
            for key in parts.keys() ^ (saved.shapes.keys() - unsharded.keys()):
                raise RuntimeError(f"only one of them has a sharded '{key}'")
            for key, tensor in parts.items():
                _require_shape(key, saved.shapes[key], tensor)
        except RuntimeError as error:
            raise RungError(f"the checkpoint in {folder} does not fit the model: {error}") from None
        saved.read_into(parts)  # Into the model's own memory.
        for key in state.keys() - parts.keys():
            del state[key]
        state.update(unsharded)
        load_into(self.model, state)

    def _shards_of(self, state: Mapping[str, Any], recycled: Snapshot | None = None) -> Shards:
        return Shards(state, with_unsharded=self._rank == 0, recycled=recycled)

    def _collective_device(self) -> torch.device:
        """The mesh's device. Offloaded parameters are on another."""
        meshes = (each.device_mesh for each in self._sharded_parameters().values())
        return torch.device(next((mesh.device_type for mesh in meshes), "cpu"))

    def _compare_unsharded_parameters(self) -> None:
        reshard(self.model)
        digest = list(fingerprint(self.model))
        own = torch.tensor(digest, device=self._collective_device())
        extremes = torch.stack([own, -own])
        distributed.all_reduce(extremes, distributed.ReduceOp.MAX)
        if not torch.equal(extremes[0], -extremes[1]):
            raise RungError(
                "the model has parameters that are not sharded and differ by rank, so no one set "
                "of weights was measured. Call fully_shard on the whole model too."
            )


class _Nothing(Snapshot):
    """Stands for the weights on a rank that does not save them."""

    def matches(self, state: Any) -> bool:
        return True


def _refuse_older_sharding(name: str, thing: Any) -> None:
    parts = (*thing.modules(), *thing.parameters()) if isinstance(thing, nn.Module) else ()
    for kind in ("FullyShardedDataParallel", "ShardedTensor"):
        if any(is_a(part, kind) for part in parts):
            raise RungError(
                f"'{name}' is sharded with {kind}, whose state rung cannot save. Shard it with "
                "torch.distributed.fsdp.fully_shard instead."
            )


def _not_sharded(folder: Path) -> RungError:
    return RungError(
        f"the checkpoint in {folder} is not that of a sharded model. Shard the model with any "
        "number of ranks, one included, or start a new sweep with `init_weights`."
    )


def _require_shape(key: str, saved: Any, tensor: torch.Tensor) -> None:
    if saved != tensor.shape:
        raise RuntimeError(f"'{key}' has the shape {list(saved)} instead of {list(tensor.shape)}")


def _rank_file(folder: Path, rank: int) -> Path:
    return folder / "state" / f"rank-{rank}.pt"


def _read_rank_file(folder: Path, rank: int, device: str) -> dict[str, Any]:
    """A rank that the trial did not have gets rank 0's. What was on a GPU goes to `device`."""
    path = _rank_file(folder, rank if _rank_file(folder, rank).exists() else 0)
    return dict(load_torch_file(path, lambda saved: device if saved.startswith("cuda") else saved))
