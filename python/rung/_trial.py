"""One attempt at one trial, as the user's train() sees it."""

from __future__ import annotations

import contextlib
import math
import sys
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Callable

from ._channel import Message, Worker
from ._checkpoint import Checkpointed, Stateful, is_module, load_init_weights, state_of
from ._errors import RungError, writing_checkpoint
from ._metrics import checked_metrics, checked_samples, from_json, refuse_too_many, to_json
from ._seeds import epoch_seed, has_persistent_workers, seed_generators, set_loader_epoch

if TYPE_CHECKING:
    from torch import nn

    from ._audit import Audit
    from ._snapshot import Snapshot


class Trial:
    """What to train, where, and the way to report on it. `rung.main` makes these."""

    config: dict[str, Any]
    """The values drawn from the sweep's space."""
    device: str
    """This rank's device: "cpu" or "cuda:N"."""
    resume_dir: Path | None
    """The checkpoint to go on from; None on a first start."""
    init_weights: Path | None
    """On a first start, the sweep's initial weights. epochs() loads them into its model."""
    finished: bool
    """After the loop over epochs(): true unless it ended for a pause."""

    def __init__(self, worker: Worker, message: Message) -> None:
        self.config = message["config"]
        self.id: int = message["trial"]
        self.attempt: int = message["attempt"]
        self.seed: int = message["seed"]
        self.max_epochs: int = message["max_epochs"]
        self.device = message["device"]
        self.rank: int = message["rank"]
        self.world_size: int = message["world_size"]
        self.local_rank: int = message["local_rank"]
        self.local_world_size: int = message["local_world_size"]
        self.node_rank: int = message["node_rank"]
        self.num_nodes: int = message["num_nodes"]
        self.resume_dir = Path(message["resume_dir"]) if message["resume_dir"] else None
        self.init_weights = Path(message["init_weights"]) if message["init_weights"] else None
        self.finished = False

        self._worker = worker
        self._metric: str | None = message["metric"]
        self._first_epoch: int = message["epoch"] + 1
        self._epoch = self._first_epoch
        self._folder: str | None = message["checkpoint_dir"]  # None after a pause or a stop.
        self._objects: Checkpointed | None = None  # None until epochs() is called.
        self._reported: dict[str, float] | None = None  # Held until the loop's body ends.
        self._validated: Snapshot | None = None  # The weights as validating() left them.
        self._measured: Snapshot | None = None  # Set by an integration that knows which they are.
        self._warnings: dict[str, bool] = {}  # Whether each has been sent.
        self._audit: Audit | None = None
        if message.get("audit"):
            from . import _audit

            self._audit = _audit.Audit(caller=sys._getframe(1).f_code)

    def __repr__(self) -> str:
        return f"Trial(id={self.id}, config={self.config})"

    def epochs(self, *, loaders: Iterable[Any] = (), **objects: Stateful | None) -> Iterator[int]:
        """Restores the objects, then counts epochs from 1 until the trial is paused or stopped.

        The objects are anything with state_dict and load_state_dict. All are saved every epoch,
        and the one named `model` becomes the trial's weights. `loaders` are data loaders or
        samplers whose order should follow the epoch.
        """
        if self._objects is not None or self._reported is not None:
            raise RungError("call trial.epochs() only once in a trial, and before any report")
        if hasattr(loaders, "batch_sampler") or hasattr(loaders, "set_epoch"):
            loaders = [loaders]  # Iterating over a lone loader would read its data.
        self._objects = Checkpointed(objects)
        if self.resume_dir:
            self._objects.restore(self.resume_dir, self.device)
        elif self.init_weights and self._objects.model is not None:
            load_init_weights(self._objects.model, self.init_weights)
        loaders = list(loaders)
        self._note_loaders(loaders)
        return self._count_epochs(loaders)

    def report(
        self,
        metrics: Mapping[str, Any],
        samples: int | Mapping[str, int] = 1,
        *,
        save: Callable[[Path], object] | None = None,
    ) -> dict[str, float]:
        """Gives this epoch's metrics and saves the weights as they are now.

        Every rank calls it once per epoch, with its own means and the number of samples behind
        them, and gets back the means over all ranks. On rank 0, `save` is called with the
        checkpoint's folder, to write more files there. The epoch is recorded when the loop's body
        ends, which is also when the objects other than the model are saved.

        A nested dict gives dotted names, and a metric that is None is left out.
        """
        if self._folder is None:
            raise RungError("trial.report() was called after the loop over trial.epochs() ended")
        if self._reported is not None:
            raise RungError(
                f"trial.report() was called twice in epoch {self._epoch}. Call it once, with all "
                "the metrics, in each round of `for epoch in trial.epochs(...)`."
            )
        given = checked_metrics(metrics)
        values = {name: value for name, value in given.items() if value is not None}
        values = self._over_all_ranks(values, checked_samples(samples, given))
        refuse_too_many(len(values))  # Each rank may have brought others.
        if self._metric is not None and self._metric not in values:
            if self._metric in given:
                raise RungError(
                    f"'{self._metric}', the sweep's metric, is None. Report a number in every "
                    "epoch, or float('nan') if there is none."
                )
            raise RungError(
                f"the report lacks '{self._metric}', the sweep's metric; it has "
                f"{', '.join(values) or 'nothing'}. Report it, or change the sweep's `metric`."
            )
        if self.rank == 0:
            if self._objects:
                self._objects.save_weights(Path(self._folder), self._take_measured())
            if save:
                with writing_checkpoint():
                    save(Path(self._folder))
        self._reported = values
        return dict(values)

    def validating(self) -> contextlib.AbstractContextManager[nn.Module]:
        """Gives the unwrapped model in eval mode, without gradients, with rank 0's buffers.

        Every rank must enter it, but they may then run different numbers of batches.
        """
        if not (self._objects and is_module(self._objects.model)):
            raise RungError("trial.validating() needs a module from trial.epochs(model=...)")
        return self._validating(self._objects)

    @contextlib.contextmanager
    def _validating(self, objects: Checkpointed) -> Iterator[nn.Module]:
        from ._modules import validating

        self._validated = None
        with validating(objects.model) as module:
            yield module
        if self.rank == 0 and self._folder is not None and self._reported is None:
            self._validated = objects.snapshot()

    def _take_measured(self) -> Snapshot | None:
        """The copy of the weights that this report is about; None if one is yet to be made."""
        measured, validated = self._measured, self._validated
        self._measured = self._validated = None
        if validated and self._objects and not validated.matches(state_of(self._objects.model)):
            self._warn(
                "the weights changed between trial.validating() and trial.report(), so those "
                "saved may not be those measured. Report while the measured ones are in the model."
            )
            return measured
        return measured or validated

    def _warn(self, text: str) -> None:
        """Has the next report take `text` to the user, once in this attempt."""
        self._warnings.setdefault(text, False)

    def _note_loaders(self, loaders: list[Any]) -> None:
        """Takes note of loaders whose generators are seeded for each epoch."""
        if self._audit:
            self._audit.excuse(loaders)
        if self.resume_dir and any(map(has_persistent_workers, loaders)):
            self._warn(
                "a loader has persistent_workers=True, and its workers' random state is not "
                "saved, so a resumed trial may differ from one that never paused."
            )

    def _count_epochs(self, loaders: list[Any]) -> Iterator[int]:
        self._observe()
        while self._folder is not None:
            seed_generators(epoch_seed(self.seed, self._epoch, self.rank))
            for loader in loaders:
                set_loader_epoch(loader, self.seed, self._epoch)
            try:
                yield self._epoch
            except GeneratorExit:
                # A break looks just like an exception from here, so _finish() sends the report.
                # By then the script may have put other weights in the model, for a final test.
                self.finished = True
                if self._objects and self._folder is not None:
                    with contextlib.suppress(Exception):  # _finish() tries again, and may raise.
                        self._objects.save_live_weights(Path(self._folder))
                raise
            self._observe()
            self._end_epoch(last=False)

    def _observe(self) -> None:
        if self._audit and self._objects:
            self._audit.observe(self._objects)

    def _over_all_ranks(self, values: dict[str, float], counts: dict[str, int]) -> dict[str, float]:
        if self.world_size == 1:
            return {name: value if counts[name] else math.nan for name, value in values.items()}
        shares = {
            name: {"value": to_json(value), "samples": counts[name]}
            for name, value in values.items()
        }
        message = {"type": "reduce", "epoch": self._epoch, "metrics": shares}
        if self._epoch == self._first_epoch and self._objects and is_module(self._objects.model):
            from ._modules import fingerprint

            message["fingerprint"] = fingerprint(self._objects.model)
        return from_json(self._worker.ask(message)["metrics"])

    def _end_epoch(self, *, last: bool) -> None:
        if self._reported is None or self._folder is None:
            raise self._no_report(f"epoch {self._epoch} ended")
        if self._objects:
            gathered = self._objects.gather(self._warn)
            if self.rank == 0 and (gathered or self._objects.model is not None):
                self._objects.save_live_weights(Path(self._folder))
                self._objects.save_others(Path(self._folder), gathered)
        metrics = {name: to_json(value) for name, value in self._reported.items()}
        report = {"type": "report", "epoch": self._epoch, "metrics": metrics, "last": last}
        if unsent := [text for text, sent in self._warnings.items() if not sent]:
            report["warnings"] = unsent
            self._warnings.update(dict.fromkeys(unsent, True))
        if self._audit:
            report["unsaved"] = self._audit.unsaved()
        decision = self._worker.ask(report)
        self._reported = None
        self._epoch += 1
        self._folder = decision["checkpoint_dir"] if decision["action"] == "continue" else None
        self.finished = decision["action"] == "stop"

    @property
    def _has_reported(self) -> bool:
        return self._reported is not None or self._epoch > 1

    def _finish(self) -> None:
        """Settles what is left once train() has returned."""
        if self._reported is not None:
            self._end_epoch(last=True)
        elif not self._has_reported:
            raise self._no_report("the training function returned")

    def _no_report(self, event: str) -> RungError:
        return RungError(
            f"{event} without a report. Call trial.report({{'{self._metric or 'val_loss'}': ...}}) "
            "in each round of `for epoch in trial.epochs(...)`."
        )
