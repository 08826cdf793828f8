"""Seeds the global generators and those of loaders, and saves and sets the global ones."""

from __future__ import annotations

import random
import sys
from typing import Any

from .._base.imports import when_imported

RandomState = dict[str, Any]


def epoch_seed(trial_seed: int, epoch: int, rank: int) -> int:
    """32 bits, which is all that NumPy accepts and all that PyTorch's CPU generator uses."""
    value = trial_seed
    for part in (epoch, rank):  # A step of SplitMix64 for each.
        value = (value + (part + 1) * 0x9E3779B97F4A7C15) % 2**64
        value = (value ^ value >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        value = (value ^ value >> 27) * 0x94D049BB133111EB % 2**64
        value ^= value >> 31
    return value >> 32


def seed_generators(seed: int) -> None:
    """Seeds the global generators, even of a library that train() has yet to import."""
    random.seed(seed)
    when_imported("numpy.random", "seed", lambda module: module.seed(seed))
    when_imported("torch", "seed", lambda torch: torch.manual_seed(seed))


def random_state(*, with_gpus: bool) -> RandomState:
    """Of the global generators of the libraries that have been imported."""
    state: RandomState = {"python": random.getstate()}
    if numpy := sys.modules.get("numpy.random"):
        state["numpy"] = numpy.get_state()
    if torch := sys.modules.get("torch"):
        state["torch"] = torch.get_rng_state()
        if with_gpus and torch.cuda.is_initialized():
            state["cuda"] = torch.cuda.get_rng_state_all()
    return state


def set_random_state(state: RandomState) -> None:
    """Also for a library that is yet to be imported, so bytes may stand for a tensor."""

    def set_torch(torch: Any) -> None:
        def tensor(saved: Any) -> Any:
            if isinstance(saved, bytes):
                return torch.frombuffer(bytearray(saved), dtype=torch.uint8)
            return saved.cpu()

        torch.set_rng_state(tensor(state["torch"]))
        for device, saved in enumerate(state.get("cuda", ())):
            if device < torch.cuda.device_count():
                torch.cuda.set_rng_state(tensor(saved), device)

    random.setstate(state["python"])
    if state.get("numpy"):
        when_imported("numpy.random", "seed", lambda numpy: numpy.set_state(state["numpy"]))
    if "torch" in state:
        when_imported("torch", "seed", set_torch)


def use_deterministic_algorithms() -> None:
    """Without them, two runs on a GPU differ even from one seed."""

    def switch_on(torch: Any) -> None:
        if not torch.are_deterministic_algorithms_enabled():
            torch.use_deterministic_algorithms(True, warn_only=True)
        torch.backends.cudnn.benchmark = False

    when_imported("torch", "determinism", switch_on)


def set_loader_epoch(loader: Any, trial_seed: int, epoch: int) -> None:
    """Brings a data loader, or a bare sampler, to the order of `epoch`."""
    index = epoch - 1  # PyTorch counts from 0.
    if hasattr(loader, "_num_iter_calls"):
        # Fabric's loaders overwrite their sampler's epoch with this count of their own.
        loader._num_iter_calls = index
    for part in _parts(loader):
        if hasattr(part, "set_epoch"):
            part.set_epoch(index)
    seed_loader(loader, trial_seed, epoch)


def seed_loader(loader: Any, trial_seed: int, epoch: int) -> None:
    for generator in generators_of(loader):
        generator.manual_seed(epoch_seed(trial_seed, epoch, rank=-1))


def generators_of(loader: Any) -> list[Any]:
    """Those that a loader or its samplers have of their own."""
    found = (getattr(part, "generator", None) for part in _parts(loader))
    return [generator for generator in found if hasattr(generator, "manual_seed")]


def has_persistent_workers(loader: Any) -> bool:
    return bool(getattr(loader, "persistent_workers", False))


def end_persistent_workers(loaders: list[Any]) -> None:
    """No checkpoint can hold their random state, so each pass gets new ones."""
    for loader in filter(has_persistent_workers, loaders):
        vars(loader).update(persistent_workers=False, _iterator=None)  # It forbids setattr.


def _parts(loader: Any) -> list[Any]:
    owners = (loader, getattr(loader, "batch_sampler", None))
    return [part for owner in owners for part in (owner, getattr(owner, "sampler", None))]
