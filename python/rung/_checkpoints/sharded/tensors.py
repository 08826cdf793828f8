"""Takes a rank's part out of a DTensor, and makes empty ones for the parts to go back into."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple, cast

import torch
from torch import distributed
from torch.distributed.tensor import DTensor

from ..._base.errors import RungError
from ..snapshot import Snapshot, is_plain, with_replaced

_STAND_IN = "rung.sharded"


class Box(NamedTuple):
    """Where a part lies in its whole tensor."""

    offsets: torch.Size
    whole: torch.Size


class Shards(Snapshot):
    """A copy of what this rank writes of a flat dict. Of a DTensor, that is its own part."""

    def __init__(
        self, state: Mapping[str, Any], *, with_unsharded: bool, recycled: Snapshot | None = None
    ) -> None:
        self._with_unsharded = with_unsharded
        own = self._own(state)
        self.boxes = {key: _box_of(state[key]) for key in own if is_plain(own[key])}
        super().__init__(own, recycled)

    def matches(self, state: Any) -> bool:
        return super().matches(self._own(state))

    def _own(self, state: Mapping[str, Any]) -> dict[str, Any]:
        own = {}
        for key, value in state.items():
            if not isinstance(value, DTensor):
                if self._with_unsharded:
                    own[key] = value
            elif _is_first_replica(value):
                require_savable(key, value)
                own[key] = cast(DTensor, value.detach()).to_local()
        return own


def require_savable(name: str, tensor: Any) -> None:
    ranks = distributed.is_initialized() and distributed.get_world_size()
    covered = tensor.device_mesh.size()
    if covered < ranks:
        raise RungError(
            f"'{name}' is spread over {covered} of the trial's {ranks} ranks, so rung cannot tell "
            "what the others hold. Shard over a mesh of all ranks, or save the model yourself "
            "with report(..., save=..., all_ranks=True)."
        )
    if any(placement.is_partial() for placement in tensor.placements):
        raise RungError(
            f"'{name}' is a partial sum on each rank, which torch.distributed.checkpoint cannot "
            "save. Redistribute it to Shard or Replicate in state_dict()."
        )
    if not is_plain(local := tensor.detach().to_local()):
        raise RungError(
            f"the shards of '{name}' are of the class {type(local).__name__}, and rung merges only "
            "plain tensors. Save the model yourself with report(..., save=..., all_ranks=True)."
        )


def own_part(whole: torch.Tensor, like: Any) -> torch.Tensor:
    """The view of `whole` that this rank would hold if it were sharded as `like` is."""
    (chunk,) = like.__create_chunk_list__()
    ranges = (slice(start, start + length) for start, length in zip(chunk.offsets, chunk.sizes))
    return whole[tuple(ranges)]


def take_sharded(state: Any, parameters: Mapping[str, Any]) -> tuple[Any, dict[str, Any]]:
    """Gives `state` with a stand-in for each DTensor, and those by their dotted names.

    A mesh means nothing to another process, still less with another number of ranks. So a stand-in
    names one of the `parameters` that is sharded as its tensor is, or at least on the same mesh.
    """
    taken: dict[str, Any] = {}
    alike = {_sharding(each): name for name, each in reversed(list(parameters.items()))}
    on_mesh = {sharding[0]: name for sharding, name in alike.items()}

    def stand_in(key: str, tensor: Any) -> dict[str, Any]:
        if tensor.device_mesh not in on_mesh:
            raise RungError(
                f"'{key}' is sharded over a mesh that no parameter given to trial.epochs() is on, "
                "so it could not be restored. Give it the module or optimizer of that mesh too."
            )
        taken[key] = tensor
        like = alike.get(_sharding(tensor))
        return {
            _STAND_IN: key,
            "dtype": tensor.dtype,
            "parameter": like or on_mesh[tensor.device_mesh],
            "own_form": None if like else (tensor.shape, tensor.placements),
        }

    return with_replaced(state, lambda part: isinstance(part, DTensor), stand_in), taken


def make_sharded(state: Any, parameters: Mapping[str, Any]) -> tuple[Any, dict[str, Any]]:
    """Undoes take_sharded(), with tensors that are yet to be filled."""
    made: dict[str, Any] = {}

    def empty(_: str, stand_in: Mapping[str, Any]) -> Any:
        key, dtype, like = stand_in[_STAND_IN], stand_in["dtype"], stand_in["parameter"]
        if like not in parameters:
            raise RungError(
                f"'{key}' was saved sharded like '{like}', which is no longer a sharded parameter; "
                "shard the same layers as when it was saved"
            )
        if stand_in["own_form"] is None:
            made[key] = torch.empty_like(parameters[like].detach(), dtype=dtype)
        else:
            shape, placements = stand_in["own_form"]
            made[key] = distributed.tensor.empty(
                shape, dtype=dtype, device_mesh=parameters[like].device_mesh, placements=placements
            )
        return made[key]

    return with_replaced(state, _is_stand_in, empty), made


def _is_stand_in(part: Any) -> bool:
    return isinstance(part, dict) and _STAND_IN in part


def _sharding(tensor: Any) -> tuple[Any, ...]:
    return tensor.device_mesh, tensor.placements, tensor.shape


def _is_first_replica(tensor: Any) -> bool:
    places = zip(tensor.placements, tensor.device_mesh.get_coordinate() or ())
    return all(index == 0 for placement, index in places if placement.is_replicate())


def _box_of(tensor: Any) -> Box:
    if isinstance(tensor, DTensor):
        return Box(tensor.__create_chunk_list__()[0].offsets, tensor.shape)
    return Box(torch.Size([0] * tensor.ndim), tensor.shape)
