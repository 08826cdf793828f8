"""Writes and reads torch.distributed.checkpoint folders, each rank on its own.

dcp.save() ends in a barrier even with use_collectives=False, which a thread must not enter while
the ranks train. So this drives PyTorch's writer and reader itself, and leaves the files of that
form: __N_0.distcp and __N.metadata for each rank N.
"""

from __future__ import annotations

import contextlib
import dataclasses
import pickle
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from torch import distributed
from torch.distributed.checkpoint.default_planner import (
    DefaultLoadPlanner,
    DefaultSavePlanner,
    create_default_global_save_plan,
)
from torch.distributed.checkpoint.filesystem import FileSystemReader, FileSystemWriter
from torch.distributed.checkpoint.metadata import (
    ChunkStorageMetadata,
    Metadata,
    MetadataIndex,
    TensorProperties,
    TensorStorageMetadata,
)
from torch.distributed.checkpoint.planner import SavePlan, TensorWriteData, WriteItem, WriteItemType

from ..._base.errors import writing_checkpoint
from .tensors import Box, Shards


class _PartPlanner(DefaultSavePlanner):
    """Serves parts that are already out of their DTensors."""

    def __init__(self, parts: dict[str, Any]) -> None:
        super().__init__()
        self._parts = parts

    def lookup_object(self, index: MetadataIndex) -> Any:
        return self._parts[index.fqn]


def write_shards(shards: Shards, folder: Path, rank: int) -> None:
    parts = shards.state
    items = [_item(key, part, shards.boxes.get(key)) for key, part in parts.items()]
    _, metadata = create_default_global_save_plan([SavePlan(items)])
    # Tied weights are one object in a snapshot. They are stored once, and listed under each name.
    stored: dict[int, WriteItem] = {}
    listed = []
    for item in items:
        if item.tensor_data and 0 in item.tensor_data.chunk.sizes:
            metadata.state_dict_metadata[item.index.fqn].chunks.clear()  # type: ignore[union-attr]
        else:
            listed.append((item, stored.setdefault(id(parts[item.index.fqn]), item)))

    with writing_checkpoint():
        folder.mkdir(exist_ok=True)
        # The worker syncs the files, and the parts are in host memory already.
        writer = FileSystemWriter(folder, sync_files=False, per_thread_copy_ahead=0)
        plans = [*[SavePlan([])] * rank, SavePlan(list(stored.values()))]
        results = writer.write_data(writer.prepare_global_plan(plans)[rank], _PartPlanner(parts))
        places = {result.index: result.storage_data for result in results.wait()}
        metadata.storage_data = {item.index: places[first.index] for item, first in listed}
        _write_whole(metadata, _metadata_file(folder, rank), rank)


def has_shards(folder: Path, rank: int) -> bool:
    return _metadata_file(folder, rank).exists()


def collect_metadata(store: Any, folder: Path, rank: int, ranks: int) -> None:
    """For hosts that may share no disk: gives the last rank to finish every rank's metadata file.

    The process group's store is no collective, so a thread may use it while the ranks train.
    """
    key = f"rung/{folder.parent.name}"
    with contextlib.suppress(distributed.DistError):  # Rank 0 has gone, and with it the trial.
        store.set(f"{key}/{rank}", _metadata_file(folder, rank).read_bytes())
        if store.add(key, 1) < ranks:
            return
        for each in range(ranks):
            if not has_shards(folder, each):
                with writing_checkpoint():
                    _metadata_file(folder, each).write_bytes(store.get(f"{key}/{each}"))
            store.delete_key(f"{key}/{each}")


def write_index_if_complete(folder: Path, rank: int, ranks: int) -> None:
    """The last rank to finish adds .metadata, by which dcp.load() reads on any number of ranks."""
    if all(has_shards(folder, each) for each in range(ranks)):
        with writing_checkpoint():
            _write_whole(_merged(folder, ["."] * ranks), folder / ".metadata", rank)


class SavedShards:
    """What all ranks wrote, each in the subfolder of `folder` that `subfolders` has for it."""

    def __init__(self, folder: Path, subfolders: Sequence[str]) -> None:
        self._folder = folder
        self._metadata = _merged(folder, subfolders)
        self.shapes = {
            key: getattr(description, "size", None)
            for key, description in self._metadata.state_dict_metadata.items()
        }

    def read_into(self, state: dict[str, Any]) -> None:
        """Fills the tensors, from only the parts that overlap this rank's. Replaces the rest."""
        planner = DefaultLoadPlanner(flatten_state_dict=False, flatten_sharded_tensors=False)
        planner.set_up_planner(state, self._metadata, is_coordinator=False)
        reader = FileSystemReader(self._folder)
        reader.set_up_storage_reader(self._metadata, is_coordinator=False)
        reader.read_data(planner.create_local_plan(), planner).wait()


def _item(key: str, part: Any, box: Box | None) -> WriteItem:
    if box is None:
        return WriteItem(index=MetadataIndex(key), type=WriteItemType.BYTE_IO)
    chunk = ChunkStorageMetadata(box.offsets, part.shape)
    return WriteItem(
        index=MetadataIndex(key, box.offsets),
        type=WriteItemType.SHARD,
        tensor_data=TensorWriteData(chunk, TensorProperties(dtype=part.dtype), box.whole),
    )


def _merged(folder: Path, subfolders: Sequence[str]) -> Metadata:
    merged = Metadata({}, storage_data={})
    for rank, subfolder in enumerate(subfolders):
        metadata = pickle.loads(_metadata_file(folder / subfolder, rank).read_bytes())
        for key, description in metadata.state_dict_metadata.items():
            first = merged.state_dict_metadata.setdefault(key, description)
            if first is not description and isinstance(first, TensorStorageMetadata):
                first.chunks += description.chunks
        for index, place in metadata.storage_data.items():
            path = str(Path(subfolder, place.relative_path))
            merged.storage_data.setdefault(index, dataclasses.replace(place, relative_path=path))
    return merged


def _metadata_file(folder: Path, rank: int) -> Path:
    return folder / f"__{rank}.metadata"


def _write_whole(metadata: Metadata, path: Path, rank: int) -> None:
    """Another rank may be reading the same path, or writing it."""
    draft = path.with_name(f"draft-{rank}")
    draft.write_bytes(pickle.dumps(metadata))
    draft.replace(path)
