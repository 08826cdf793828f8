"""One attempt at one trial, as the user's train() sees it."""

from __future__ import annotations

import contextlib
import math
import sys
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Callable

from .._base.channel import Message, Worker
from .._base.errors import RungError, SweepFault, writing_checkpoint
from .._base.metrics import checked_metrics, checked_samples, from_json, refuse_too_many, to_json
from .._base.notes import Notes, is_number, split_result
from .._checkpoints.checkpointed import Checkpointed, Stateful, checkpointed, is_module
from .._checkpoints.rank_state import save_rank_state
from .._checkpoints.writer import Writer
from .own_loop import OwnLoop
from .seeds import (
    end_persistent_workers,
    epoch_seed,
    seed_generators,
    set_loader_epoch,
    use_deterministic_algorithms,
)

if TYPE_CHECKING:
    from torch import nn

    from .._checkpoints.snapshot import Snapshot
    from .audit import Audit


_USUAL_METRIC = "val_loss"
_STEPS_WITHOUT_A_SWEEP = 100


class TrialOver(BaseException):
    """Takes a function out of its own loop. No Exception, so that its handlers let it pass."""


class Trial:
    """What to train, where, and the way to report on it. `rung.main` makes these."""

    config: dict[str, Any]
    """The values drawn from the sweep's space."""
    init_weights: Path | None
    """On a first start, the sweep's initial weights. epochs() loads them into its model."""
    finished: bool
    """After the loop over epochs(): true unless it ended for a pause."""
    report_every: int | None
    """The steps between two reports. It and `max_steps` are None in a sweep of epochs."""
    step: int
    """In steps(), the step in training, from 1. Otherwise the steps as of the latest report."""

    def __init__(self, worker: Worker, message: Message) -> None:
        self.config = message["config"]
        self.id: int = message["trial"]
        self.attempt: int = message["attempt"]
        self.seed: int = message["seed"]
        self.repeat: int = message.get("repeat", 0)
        self.parent: int | None = message.get("parent")
        self.max_epochs: int = message["max_epochs"]
        self.report_every = message.get("report_every")
        self.max_steps: int | None = message.get("max_steps")
        self.step = message.get("step") or 0
        self.rank: int = message["rank"]
        self.world_size: int = message["world_size"]
        self.local_rank: int = message["local_rank"]
        self.local_world_size: int = message["local_world_size"]
        self.node_rank: int = message["node_rank"]
        self.num_nodes: int = message["num_nodes"]
        self._resume_dir = Path(message["resume_dir"]) if message["resume_dir"] else None
        self.init_weights = Path(message["init_weights"]) if message["init_weights"] else None
        self.finished = False

        self._worker = worker
        self._device: str = message["device"]
        self._may_lack_gpu: bool = message.get("gpu_optional", False) and self._device != "cpu"
        self._writer = Writer(worker, message)
        self._usual_max_steps: int | None = message.get("sweep_max_steps")
        self._reported_step = self.step
        self._is_sparse: bool = message.get("sparse_checkpoints", False)
        self._checkpoint = "yes"  # Whether this report is to have one: "yes", "no" or "if_last".
        self._metric: str | None = message["metric"]
        self._has_repeats: bool = message.get("has_repeats", False)
        self._inheritable: bool = message.get("inheritable", False)
        self._first_epoch: int = message["epoch"] + 1
        self._epoch: int = self._first_epoch
        self._folder: str | None = message["checkpoint_dir"]  # None after a pause or a stop.
        self._objects: Checkpointed | None = None  # None until epochs() is called.
        self._reported: dict[str, float] | None = None  # Held until the loop's body ends.
        self._validated: Snapshot | None = None  # The weights as validating() left them.
        self._measured: Snapshot | None = None  # Set by an integration that knows which they are.
        self._warnings: dict[str, bool] = {}  # Whether each has been sent.
        self._notes = Notes()
        self._own_loop = OwnLoop(self._resume_dir, self.rank)
        self._suspended_frames: list[Any] = []  # Of a function that yields what it reports.
        self._caller = sys._getframe(1).f_code
        self._resumes_by_itself = False  # It has asked where it is to go on.
        self._may_pause: bool = message.get("may_pause", False)
        self._audit: Audit | None = None
        if message.get("audit"):
            self._begin_audit(only_sure=False)
            self._ask_for_determinism()

    def __repr__(self) -> str:
        return f"Trial(id={self.id}, config={self.config})"

    @property
    def device(self) -> str:
        """This rank's device: "cpu" or "cuda:N"."""
        if self._may_lack_gpu and (torch := sys.modules.get("torch")):
            self._may_lack_gpu = False
            if not torch.cuda.is_available():
                self._device = "cpu"
                self._warn(
                    f"PyTorch {torch.__version__} cannot use this host's GPUs, so trial.device is "
                    "the CPU. Install a build for CUDA, or say `resources: {gpus: 0}`."
                )
        return self._device

    @device.setter
    def device(self, device: str) -> None:
        self._device, self._may_lack_gpu = device, False

    @property
    def resume_dir(self) -> Path | None:
        """The checkpoint to go on from; None on a first start."""
        self._resumes_by_itself = True
        return self._resume_dir

    @property
    def epoch(self) -> int:
        """The epoch in training, from 1: the one that the next report is about."""
        self._resumes_by_itself = True
        return self._epoch + int(self._reported is not None and self._objects is None)

    @property
    def should_stop(self) -> bool:
        """Whether the trial has been paused or stopped, for a loop that is not epochs().

        Every rank must ask at the same point, since asking may end the epoch.
        """
        if self._objects is None and self._reported is not None:
            self._end_epoch(last=False)
        return self._folder is None

    def epochs(self, *, loaders: Iterable[Any] = (), **objects: Stateful | None) -> Iterator[int]:
        """Restores the objects, then counts epochs from 1 until the trial is paused or stopped.

        The objects are anything with state_dict and load_state_dict. All are saved every epoch,
        and the one named `model` becomes the trial's weights. `loaders` are data loaders or
        samplers whose order should follow the epoch.
        """
        if hasattr(loaders, "batch_sampler") or hasattr(loaders, "set_epoch"):
            loaders = [loaders]  # Iterating over a lone loader would read its data.
        loaders = list(loaders)
        self._restore(objects, loaders)
        return self._count_epochs(loaders)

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

        if self.report_every is None and self._metric is None:  # No sweep is running.
            self.report_every = _STEPS_WITHOUT_A_SWEEP
            self.max_steps = self._usual_max_steps = self.max_epochs * self.report_every
        if self.report_every is None:
            raise RungError(
                "trial.steps() needs a sweep that is counted in steps: write `scheduler: "
                "{report_every: 100, max_steps: 2000}`, or use trial.epochs()"
            )
        self._restore(objects, [] if loader is None else [loader])
        return count_steps(self, loader, accumulate)

    @property
    def report_due(self) -> bool:
        """In steps(): whether this step is one that must end with a report."""
        return self._reported is None and self.step == self._step_due()

    def _step_due(self) -> int:
        """Where this epoch's report belongs."""
        if self.report_every is None or self._usual_max_steps is None:
            raise RungError("this sweep is counted in epochs, so no report is due at a step")
        due, most = self._reported_step + self.report_every, self._usual_max_steps
        return min(due, most) if self._reported_step < most else due

    def _restore(self, objects: Mapping[str, Stateful | None], loaders: list[Any]) -> None:
        needs_audit = self._may_pause and self._first_epoch == 1 and not self._resumes_by_itself
        if self._objects is not None or self.epoch > self._first_epoch:
            raise RungError("call trial.epochs() only once in a trial, and before any report")
        self._ask_for_determinism()  # Again, since the script's own set-up may have undone it.
        self._objects = checkpointed(objects, self._inheritable, self._writer)
        if self.resume_dir:
            self._objects.restore(self.resume_dir, self.device, self.rank)
        elif self.init_weights:
            self._objects.load_init_weights(self.init_weights)
        self._note_loaders(loaders)
        if needs_audit and self._audit is None and any(map(is_module, objects.values())):
            self._begin_audit(only_sure=True)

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
        if self._objects is None and self.should_stop:
            raise TrialOver
        values = self._hold_report(metrics, samples, save, step=step, all_ranks=all_ranks)
        # A first report waits: if it proves to be the only one, it completes the trial.
        if self._objects is None and self._epoch > 1:
            self._end_epoch(last=False)
        return values

    def note(self, notes: Mapping[str, Any] | None = None, /, **named: Any) -> None:
        """Attaches values that are no metrics, such as a text or a confusion matrix, to the trial.

        They are kept as JSON, and what JSON cannot hold as its repr(). Only rank 0's count.
        """
        if not isinstance(notes, (Mapping, type(None))):
            raise RungError('trial.note takes values by name: trial.note(comment="diverged")')
        added = self._notes.add({**(notes or {}), **named})
        if added and self.rank == 0:
            self._worker.tell({"type": "note", "notes": added})

    def _hold_report(
        self,
        metrics: Mapping[str, Any],
        samples: int | Mapping[str, int],
        save: Callable[[Path], object] | None,
        *,
        step: int | None = None,
        all_ranks: bool = False,
    ) -> dict[str, float]:
        """Until _end_epoch() sends it."""
        if self._folder is None:
            raise RungError("trial.report() was called after the loop over trial.epochs() ended")
        if self._reported is not None:
            raise RungError(
                f"trial.report() was called twice in epoch {self._epoch}. Call it once, with all "
                "the metrics, in each round of `for epoch in trial.epochs(...)`."
            )
        self._own_loop.end_set_up()
        given = checked_metrics(metrics)
        if self._objects:
            self._objects.before_report()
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
        if step is not None:
            self.step = int(step)
        elif self.report_every and self.step == self._reported_step:
            self.step = self._step_due()
        if self._checkpoint == "if_last" and self._from_rank_0(save is not None):
            self._checkpoint = "yes"  # Its files cannot be made later.
        self._save_measured(Path(self._folder))
        if save and self._checkpoint == "yes" and (all_ranks or self.rank == 0):
            with writing_checkpoint():
                save(Path(self._folder))
        if self._objects is None and self._checkpoint == "yes":
            has_saved = save is not None and any(Path(self._folder).iterdir())
            if self._from_rank_0(has_saved):
                from .loops import users_frames

                frames = [*self._suspended_frames, *users_frames(self._caller)]
                self._own_loop.save(Path(self._folder), frames)
        self._reported = values
        return dict(values)

    @property
    def _saved_here(self) -> Checkpointed | None:
        """The objects, on a rank that writes them."""
        saves = self._objects is not None and (self.rank == 0 or self._objects.on_all_ranks)
        return self._objects if saves else None

    def _save_measured(self, folder: Path) -> None:
        objects = self._saved_here
        if objects is None or self._checkpoint == "no":
            self._measured = self._validated = None
        elif self._checkpoint == "yes":
            self._writer.wait()  # One checkpoint at a time is held in memory.
            objects.save_weights(folder, self._take_measured())
        elif objects.model is not None:
            self._measured = self._take_measured() or objects.snapshot()

    def _save_the_rest(self, objects: Checkpointed, folder: Path, *, last: bool) -> None:
        if last and self._checkpoint == "if_last":
            self._checkpoint = "yes"
            self._save_measured(folder)
        self._measured = None
        if self._checkpoint != "yes":
            return
        gathered = objects.gather(self._warn)
        if self._saved_here and (gathered or objects.model is not None):
            objects.save_live_weights(folder)
            objects.save_others(folder, gathered)
        if self.world_size > 1 and not objects.on_all_ranks:
            states = objects.states_that_may_differ_by_rank()
            save_rank_state(states, folder, self.rank, self._from_rank_0)

    def _from_rank_0(self, value: Any) -> Any:
        """Every rank must call it."""
        if self.world_size == 1:
            return value
        return self._worker.ask({"type": "share", "epoch": self._epoch, "value": value})["value"]

    def validating(self) -> contextlib.AbstractContextManager[nn.Module]:
        """Gives the unwrapped model in eval mode, without gradients, with rank 0's buffers.

        Every rank must enter it, but they may then run different numbers of batches.
        """
        if not (self._objects and is_module(self._objects.model)):
            raise RungError("trial.validating() needs a module from trial.epochs(model=...)")
        return self._validating(self._objects)

    @contextlib.contextmanager
    def _validating(self, objects: Checkpointed) -> Iterator[nn.Module]:
        self._validated = None
        with objects.validating() as module:
            yield module
        if self._saved_here and self._folder is not None and self._reported is None:
            self._validated = objects.snapshot()

    def _take_measured(self) -> Snapshot | None:
        """The copy of the weights that this report is about; None if one is yet to be made."""
        measured, validated = self._measured, self._validated
        self._measured = self._validated = None
        return measured or validated

    def _warn(self, text: str) -> None:
        """Has the next report take `text` to the user, once in this attempt."""
        self._warnings.setdefault(text, False)

    def _note_loaders(self, loaders: list[Any]) -> None:
        """Takes note of loaders whose generators are seeded for each epoch."""
        if self._audit:
            self._audit.excuse(loaders)
        end_persistent_workers(loaders)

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
            self._refuse_forgotten_state()
            self._end_epoch(last=False)

    def _begin_audit(self, *, only_sure: bool) -> None:
        from .audit import Audit

        self._audit = Audit(self._caller, only_sure=only_sure)

    def _refuse_forgotten_state(self) -> None:
        if not (self._audit and self._audit.only_sure):
            return
        forgotten, self._audit = self._audit.unsaved(), None
        if forgotten:
            raise SweepFault(
                "this sweep pauses trials, and a paused one would go on without the state of "
                f"{' and '.join(forgotten)}. Give each to the loop, as in "
                "trial.epochs(model=model, optimizer=optimizer, scheduler=scheduler)."
            )

    def _ask_for_determinism(self) -> None:
        if self._audit and self._device != "cpu":
            use_deterministic_algorithms()

    def _observe(self) -> None:
        if self._audit and self._objects:
            self._audit.observe(self._objects)

    def _over_all_ranks(self, values: dict[str, float], counts: dict[str, int]) -> dict[str, float]:
        if self.world_size == 1 and not self._is_sparse and counts.get(self._metric or "") != 0:
            return {name: value if counts[name] else math.nan for name, value in values.items()}
        shares = {
            name: {"value": to_json(value), "samples": counts[name]}
            for name, value in values.items()
        }
        message = {"type": "reduce", "epoch": self._epoch, "metrics": shares}
        objects = self._objects
        are_copies = self.world_size > 1 and objects is not None and not objects.on_all_ranks
        if self._epoch == self._first_epoch and objects and are_copies and is_module(objects.model):
            from .._checkpoints.modules import fingerprint

            message["fingerprint"] = fingerprint(objects.model)
        answer = self._worker.ask(message)
        self._checkpoint = answer.get("checkpoint", "yes")
        return from_json(answer["metrics"])

    def _end_epoch(self, *, last: bool) -> None:
        if self._reported is None or self._folder is None:
            raise self._no_report(f"epoch {self._epoch} ended")
        if self._objects:
            self._save_the_rest(self._objects, Path(self._folder), last=last)
        metrics = {name: to_json(value) for name, value in self._reported.items()}
        report = {"type": "report", "epoch": self._epoch, "metrics": metrics, "last": last}
        if unsent := [text for text, sent in self._warnings.items() if not sent]:
            report["warnings"] = unsent
            self._warnings.update(dict.fromkeys(unsent, True))
        if self._audit and not self._audit.only_sure:
            report["unsaved"] = self._audit.unsaved()
        if self.report_every:
            report["step"] = self._reported_step = self.step
        if self._writer.start(self._epoch):
            report["writing"] = True
        decision = self._worker.ask(report)
        self._reported = None
        self._epoch += 1
        self._folder = decision["checkpoint_dir"] if decision["action"] == "continue" else None
        self.finished = decision["action"] == "stop"

    @property
    def _has_reported(self) -> bool:
        return self._reported is not None or self._epoch > 1

    def _finish(self, returned: object = None) -> None:
        """Settles what is left once train() has returned."""
        if self._has_reported:
            self._note_afterword(returned)
        elif self._objects is None and (returned is not None or self.world_size > 1):
            self._report_result(returned)
        else:
            raise self._no_report("the training function returned")
        if self._reported is not None:
            self._end_epoch(last=True)

    def _report_result(self, returned: object) -> None:
        if is_number(returned):
            returned = {self._metric or _USUAL_METRIC: returned}
        elif returned is None:
            returned = {}  # Another rank may have the result.
        elif not isinstance(returned, Mapping):
            raise RungError(
                f"the training function returned a {type(returned).__name__}. Return a number, or "
                "a dict of them by name, or call trial.report."
            )
        metrics, notes = split_result(returned, self._metric)
        self.note(notes)
        self.report(metrics)

    def _note_afterword(self, returned: object) -> None:
        """What is returned after reports belongs to no epoch's weights, and so is no metric."""
        if self._folder is None and not self.finished:
            return  # A pause has cut the function short.
        notes = {"returned": returned} if is_number(returned) else returned
        if isinstance(notes, Mapping):
            with contextlib.suppress(RungError):  # Such as a state dict, which is too large.
                self.note(notes)

    def _no_report(self, event: str) -> RungError:
        return RungError(
            f"{event} without a report. Call trial.report({{'{self._metric or _USUAL_METRIC}': "
            "...}) in each round of `for epoch in trial.epochs(...)`"
            + ("." if self._objects is not None else ", or return the score.")
        )
