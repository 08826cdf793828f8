"""Carries the global generators over a pause, for a loop that is not trial.epochs().

A resumed function runs its set-up again, which must draw what it drew before, or its validation
split would change. So the generators go on from the checkpoint only once it reaches its loop.
"""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from pathlib import Path
from types import CodeType, FrameType

from .._base.errors import writing_checkpoint
from .seeds import RandomState, random_state, seed_generators, set_random_state

GENERATORS_FILE = "rung.random-{rank}.pkl"


class OwnLoop:
    """One for each attempt. It must be made before the function is called."""

    def __init__(self, resume_dir: Path | None, rank: int) -> None:
        self._file = GENERATORS_FILE.format(rank=rank)
        self._is_resumed = resume_dir is not None
        self._loading: dict[CodeType, int] = {}  # By function, its line at the first on_loading().
        self._go_on: Callable[[], None] | None = None  # Sets the generators for the loop.
        self._stop_waiting: Callable[[], None] = lambda: None
        if resume_dir and (resume_dir / self._file).exists():
            import pickle

            from .loops import Loop, call_on_reaching

            loop, states = pickle.loads((resume_dir / self._file).read_bytes())
            self._go_on = functools.partial(set_random_state, states)
            self._stop_waiting = call_on_reaching(Loop(*loop), self.end_set_up)

    def on_loading(self) -> None:
        """Notes where the function first asks for its checkpoint."""
        frame: FrameType | None = None if self._loading else sys._getframe()
        while frame is not None:
            self._loading[frame.f_code], frame = frame.f_lineno, frame.f_back

    def end_set_up(self) -> None:
        """Sets the generators as the loop begins, or at the first report if it was edited away."""
        if go_on := self._go_on:
            self._go_on = None
            self._stop_waiting()
            go_on()

    def reseed(self, seed: int) -> None:
        """Seeds the loop anew. After a resume, the set-up before it still draws what it did."""
        if self._is_resumed:
            self._go_on = functools.partial(seed_generators, seed)
        else:
            seed_generators(seed)

    def save(self, folder: Path, caller: CodeType, suspended: list[FrameType]) -> None:
        """`caller` has called the function. Outside any loop it writes nothing."""
        import pickle

        from .loops import training_loop, users_frames

        if loop := training_loop([*suspended, *users_frames(caller)], self._loading):
            state = _plain(random_state(with_gpus=True))
            with writing_checkpoint():
                (folder / self._file).write_bytes(pickle.dumps((tuple(loop), state)))


def _plain(state: RandomState) -> RandomState:
    """Without arrays and tensors, so that it can be read before the libraries are imported."""
    if "numpy" in state:
        kind, keys, *rest = state["numpy"]
        state["numpy"] = (kind, keys.tolist(), *rest)
    if "torch" in state:
        state["torch"] = bytes(state["torch"].tolist())
        state["cuda"] = [bytes(each.tolist()) for each in state.get("cuda", ())]
    return state
