"""Writes and reads the files of a checkpoint: PyTorch's, or pickles in a process without it."""

from __future__ import annotations

import contextlib
import pickle
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .._base import migrations
from .._base.errors import RungError, writing_checkpoint

if TYPE_CHECKING:
    from .spare_files import SpareFiles


def write_state(state: Any, folder: Path, stem: str, spares: SpareFiles | None = None) -> None:
    torch = sys.modules.get("torch")
    path = folder / f"{stem}.{'pt' if torch else 'pkl'}"
    # Given a path instead of a file, torch.save would not say why a write failed.
    with writing_checkpoint(), spares.writing(path) if spares else open(path, "wb") as file:
        (torch.save if torch else pickle.dump)(state, file)


def has_state(folder: Path, stem: str) -> bool:
    return (folder / f"{stem}.pt").exists() or (folder / f"{stem}.pkl").exists()


def read_state(folder: Path, stem: str, device: str = "cpu") -> Any:
    """Tensors that were saved from a GPU go to `device`. Those saved from the CPU stay there."""
    if (path := folder / f"{stem}.pt").exists():
        return load_torch_file(path, lambda saved: device_for(saved, device, _gpu_count(device)))
    if (path := folder / f"{stem}.pkl").exists():
        with open(path, "rb") as file:
            return migrations.Unpickler(file).load()
    raise RungError(
        f"the checkpoint in {folder} has no {stem}.pt; give trial.epochs() the same objects as "
        "when it was saved"
    )


def load_torch_file(path: Path, device_of: Callable[[str], str]) -> Any:
    """`device_of` is given the device that a tensor was saved from."""
    import torch

    def place(storage: Any, saved: str) -> Any:
        return torch.serialization.default_restore_location(storage, device_of(saved))

    # The trial itself wrote the file, and its state may hold objects of any class.
    return torch.load(path, map_location=place, pickle_module=migrations, weights_only=False)


@contextlib.contextmanager
def reading_init_weights(file: Path, **options: Any) -> Iterator[Any]:
    """Gives the state dict. A RuntimeError meanwhile means that it does not fit."""
    import torch

    state = torch.load(file, map_location="cpu", weights_only=True, **options)
    try:
        yield state
    except RuntimeError as error:
        raise RungError(f"init_weights ({file}) does not fit the model: {error}") from None


def _gpu_count(own: str) -> int:
    return int(sys.modules["torch"].cuda.device_count()) if own.startswith("cuda") else 0


def device_for(saved: str, own: str, gpus: int) -> str:
    """Where a tensor that rank 0 had on `saved` belongs in a rank whose device is `own`."""
    if not saved.startswith("cuda"):
        return saved
    if not own.startswith("cuda"):
        return own
    # Rank 0's device is cuda:0, and a rank with several GPUs has those that follow its own.
    index = sum(int(name.partition(":")[2] or 0) for name in (saved, own))
    return f"cuda:{index}" if index < gpus else own


def devices_in(state: Any) -> Any:
    """In the shape of `state`, the device of each tensor that is on a GPU. None if none is."""
    if isinstance(state, (dict, list, tuple)):
        parts = state.items() if isinstance(state, dict) else enumerate(state)
        return {key: found for key, part in parts if (found := devices_in(part))} or None
    return str(state.device) if getattr(state, "is_cuda", False) else None


def back_on_devices(state: Any, devices: Any, own: str) -> Any:
    """Undoes the copy to host memory that a state went through before it was written."""
    if isinstance(devices, str):
        return state.to(device_for(devices, own, _gpu_count(own)))
    if not devices:
        return state
    parts = list(state) if type(state) is tuple else state
    if isinstance(parts, (dict, list)):
        for key, inner in devices.items():
            parts[key] = back_on_devices(parts[key], inner, own)
    return tuple(parts) if type(state) is tuple else parts
