"""Carries the global generators over a pause, for a loop that is not trial.epochs().

A resumed function runs its set-up again, which must draw what it drew before, or its validation
split would change. Only then may the generators go on from the checkpoint. Nothing says where the
set-up ends, so the first attempt notes which sign came last before the loop drew anything.
"""

from __future__ import annotations

import enum
import functools
import random
import sys
from pathlib import Path
from typing import Any

from ._errors import writing_checkpoint
from ._imports import when_imported

States = dict[str, Any]


class Sign(enum.Enum):
    """What a function does as its loop begins. It may also do the last two during its set-up."""

    SHOULD_STOP = "should_stop"
    LOADER = "loader"
    EPOCH = "epoch"
    RESUME_DIR = "resume_dir"


class OwnLoop:
    """One for each attempt."""

    current: OwnLoop | None = None  # Until its first report.

    def __init__(self, resume_dir: Path | None, rank: int) -> None:
        self._file = f"rung.random-{rank}.pkl"
        self._seen: dict[Sign, States] = {}  # As they were when each sign first came.
        self._sign: Sign | None = None
        self._to_restore: States | None = None
        if resume_dir and (resume_dir / self._file).exists():
            import pickle

            sign, self._to_restore = pickle.loads((resume_dir / self._file).read_bytes())
            self._sign = Sign(sign)
        OwnLoop.current = self
        when_imported("torch.utils.data", "own loop", _watch_loaders)

    def on(self, sign: Sign) -> None:
        if OwnLoop.current is not self:
            return
        if sign is self._sign:
            self.end_set_up()
        elif self._sign is None and sign not in self._seen:
            self._seen[sign] = _states()

    def end_set_up(self) -> None:
        OwnLoop.current = None
        if self._to_restore is not None:
            _restore(self._to_restore)
            self._to_restore = None

    def save(self, folder: Path) -> None:
        """Writes nothing for a loop that has drawn nothing."""
        now = _states()
        self._sign = self._sign or _best_of([s for s, then in self._seen.items() if then != now])
        if self._sign:
            import pickle

            with writing_checkpoint():
                (folder / self._file).write_bytes(pickle.dumps((self._sign.value, now)))


def _best_of(signs: list[Sign]) -> Sign | None:
    sure = [sign for sign in signs if sign in (Sign.SHOULD_STOP, Sign.LOADER)]
    return next(iter(sure or reversed(signs)), None)


@functools.cache
def _watch_loaders(data: Any) -> None:
    begin = data.DataLoader.__iter__

    @functools.wraps(begin)
    def tell_and_begin(loader: Any) -> Any:
        if OwnLoop.current:
            OwnLoop.current.on(Sign.LOADER)
        return begin(loader)

    data.DataLoader.__iter__ = tell_and_begin


def _states() -> States:
    """Plain values, which compare as such."""
    states: States = {"python": random.getstate()}
    if numpy := sys.modules.get("numpy.random"):
        kind, keys, *rest = numpy.get_state()
        states["numpy"] = (kind, keys.tolist(), *rest)
    if torch := sys.modules.get("torch"):
        states["torch"] = bytes(torch.get_rng_state().tolist())
        if torch.cuda.is_initialized():
            states["cuda"] = [bytes(each.tolist()) for each in torch.cuda.get_rng_state_all()]
    return states


def _restore(states: States) -> None:
    def restore_torch(torch: Any) -> None:
        def tensor(state: bytes) -> Any:
            return torch.frombuffer(bytearray(state), dtype=torch.uint8)

        torch.set_rng_state(tensor(states["torch"]))
        for device, state in enumerate(states.get("cuda", [])):
            if device < torch.cuda.device_count():
                torch.cuda.set_rng_state(tensor(state), device)

    random.setstate(states["python"])
    if "numpy" in states:
        when_imported("numpy.random", "seed", lambda numpy: numpy.set_state(states["numpy"]))
    if "torch" in states:
        when_imported("torch", "seed", restore_torch)
