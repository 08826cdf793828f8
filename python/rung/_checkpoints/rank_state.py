"""What a rank holds that rank 0, which writes the checkpoint, does not: a file for each rank."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from .digests import digest_of
from .state_files import has_state, read_state, write_state

Share = Callable[[Any], Any]
"""Every rank calls it, and gets what rank 0 gave."""


def save_rank_state(states: Mapping[str, Any], folder: Path, rank: int, share: Share) -> None:
    digests = {name: digest_of(state, rough=True).hex() for name, state in states.items()}
    of_rank_0 = share(digests)
    if own := {name: states[name] for name in states if digests[name] != of_rank_0.get(name)}:
        write_state(own, folder, _stem(rank))


def read_rank_state(folder: Path, rank: int, device: str) -> dict[str, Any]:
    return dict(read_state(folder, _stem(rank), device)) if has_state(folder, _stem(rank)) else {}


def _stem(rank: int) -> str:
    return f"state.rank{rank}"
