"""What the user's train() sees of an attempt."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING, Any, Callable, TypeVar

from .._base.errors import RungError
from .asking import ask_choice, ask_number, range_of
from .attempt import Attempt

if TYPE_CHECKING:
    from torch import nn

    from .._checkpoints.checkpointed import Stateful

_Choice = TypeVar("_Choice")


def attempt_of(trial: Trial) -> Attempt:
    """For the integrations, which need more than users are offered."""
    return trial._attempt


def _forwarded(name: str) -> Any:
    """An attribute that is the attempt's, under that name."""
    return property(
        attrgetter(f"_attempt.{name}"), lambda trial, value: setattr(trial._attempt, name, value)
    )


class Trial:
    """What to train, where, and the way to report on it. `rung.main` makes these."""

    config: dict[str, Any] = _forwarded("config")
    """The values drawn from the sweep's space."""
    id: int = _forwarded("trial_id")
    attempt: int = _forwarded("number")
    seed: int = _forwarded("seed")
    repeat: int = _forwarded("repeat")
    parent: int | None = _forwarded("parent")
    max_epochs: int = _forwarded("max_epochs")
    max_steps: int | None = _forwarded("max_steps")
    report_every: int | None = _forwarded("report_every")
    """The steps between two reports. It and `max_steps` are None in a sweep of epochs."""
    step: int = _forwarded("step")
    """In steps(), the step in training, from 1. Otherwise the steps as of the latest report."""
    device: str = _forwarded("device")
    """This rank's device: "cpu" or "cuda:N"."""
    rank: int = _forwarded("rank")
    world_size: int = _forwarded("world_size")
    local_rank: int = _forwarded("local_rank")
    local_world_size: int = _forwarded("local_world_size")
    node_rank: int = _forwarded("node_rank")
    num_nodes: int = _forwarded("num_nodes")
    init_weights: Path | None = _forwarded("init_weights")
    """On a first start, the sweep's initial weights. epochs() loads them into its model."""
    finished: bool = _forwarded("finished")
    """After the loop over epochs(): true unless it ended for a pause."""

    def __init__(self, attempt: Attempt) -> None:
        self._attempt = attempt

    def __repr__(self) -> str:
        return f"Trial(id={self.id}, config={self.config})"

    @property
    def resume_dir(self) -> Path | None:
        """The checkpoint to go on from; None on a first start."""
        self._attempt.resumes_by_itself = True
        self._attempt.own_loop.on_loading()
        return self._attempt.resume_dir

    @property
    def epoch(self) -> int:
        """The epoch in training, from 1: the one that the next report is about."""
        self._attempt.resumes_by_itself = True
        return self._attempt.epoch

    @property
    def should_stop(self) -> bool:
        """Whether the trial has been paused or stopped, for a loop that is not epochs().

        Every rank must ask at the same point, since asking may end the epoch.
        """
        return self._attempt.should_stop()

    def suggest_float(
        self, name: str, low: float, high: float, *, step: float | None = None, log: bool = False
    ) -> float:
        """A value from `low` to `high` that the sweep chooses. It joins `config` under `name`.

        Asking again gives the same value: also after a pause or a kill, and in every repeat. Every
        rank must ask for the same names in the same order. A name that the sweep's space has, or
        that the user gave a value, keeps that value.
        """
        return float(
            ask_number(self._attempt, name, range_of(low, high, step, log, integers=False))
        )

    def suggest_int(
        self, name: str, low: int, high: int, *, step: int = 1, log: bool = False
    ) -> int:
        """As suggest_float(), for an integer. Both ends are included."""
        return int(ask_number(self._attempt, name, range_of(low, high, step, log, integers=True)))

    def suggest_categorical(self, name: str, choices: Iterable[_Choice]) -> _Choice:
        """As suggest_float(), for one of the choices, which may be any objects."""
        choice: _Choice = ask_choice(self._attempt, name, choices)
        return choice

    def epochs(self, *, loaders: Iterable[Any] = (), **objects: Stateful | None) -> Iterator[int]:
        """Restores the objects, then counts epochs from 1 until the trial is paused or stopped.

        The objects are anything with state_dict and load_state_dict. All are saved every epoch,
        and the one named `model` becomes the trial's weights. `loaders` are data loaders or
        samplers whose order should follow the epoch.
        """
        if hasattr(loaders, "batch_sampler") or hasattr(loaders, "set_epoch"):
            loaders = [loaders]  # Iterating over a lone loader would read its data.
        loaders = list(loaders)
        self._attempt.restore(objects, loaders)
        return self._attempt.count_epochs(loaders)

    def steps(
        self,
        loader: Iterable[Any] | None = None,
        /,
        *,
        accumulate: int | None = None,
        **objects: Stateful | None,
    ) -> Iterator[Any]:
        """As epochs(), for a sweep of steps: gives (step, batch), and goes round the loader.

        Report whenever `report_due` is true. A resumed trial goes on at the same place in the
        data. With `accumulate`, each step has a list of so many batches. Without a loader, the
        loop gives only the step.
        """
        from .steps import count_steps

        self._attempt.require_steps()
        self._attempt.restore(objects, [] if loader is None else [loader])
        return count_steps(self._attempt, loader, accumulate)

    @property
    def report_due(self) -> bool:
        """In steps(): whether this step is one that must end with a report."""
        return not self._attempt.holds_report and self.step == self._attempt.step_due()

    def report(
        self,
        metrics: Mapping[str, Any],
        samples: int | Mapping[str, int] = 1,
        *,
        step: int | None = None,
        save: Callable[[Path], object] | None = None,
        all_ranks: bool = False,
    ) -> dict[str, float]:
        """Gives this epoch's metrics and saves the weights as they are now.

        Every rank calls it once per epoch, with its own means and the number of samples behind
        them, and gets back the means over all ranks. If the report is to have a checkpoint, `save`
        is called with its folder, to write more files there: on rank 0, or with `all_ranks` on
        each. The epoch is recorded when the loop's body ends, which is also when the objects other
        than the model are saved. In a sweep of steps, `step` says how far a loop of your own is.

        Without epochs(), each call is an epoch. Leave once `should_stop` is true; a further call
        ends the function.

        A nested dict gives dotted names, and a metric that is None is left out.
        """
        return self._attempt.report(metrics, samples, save=save, step=step, all_ranks=all_ranks)

    def note(self, notes: Mapping[str, Any] | None = None, /, **named: Any) -> None:
        """Attaches values that are no metrics, such as a text or a confusion matrix, to the trial.

        They are kept as JSON, and what JSON cannot hold as its repr(). Only rank 0's count.
        """
        if not isinstance(notes, (Mapping, type(None))):
            raise RungError('trial.note takes values by name: trial.note(comment="diverged")')
        self._attempt.note({**(notes or {}), **named})

    def validating(self) -> AbstractContextManager[nn.Module]:
        """Gives the unwrapped model in eval mode, without gradients, with rank 0's buffers.

        Every rank must enter it, but they may then run different numbers of batches.
        """
        return self._attempt.validating()
