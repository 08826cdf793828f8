"""One launch of a trial on this rank: the state machine under Trial and the integrations."""

from __future__ import annotations

import contextlib
import math
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Callable

from .._base.channel import Message, Worker
from .._base.errors import RungError, SweepFault, writing_checkpoint
from .._base.metrics import checked_metrics, checked_samples, from_json, refuse_unfit, to_json
from .._base.notes import Notes
from .._base.pytorch import has_process_group, is_module
from .._checkpoints.writer import Writer
from . import seeds
from .own_loop import OwnLoop

if TYPE_CHECKING:
    from .._checkpoints.checkpointed import Checkpointed, Stateful
    from .._checkpoints.snapshot import Snapshot
    from .audit import Audit

USUAL_METRIC = "val_loss"
_STEPS_WITHOUT_A_SWEEP = 100


class TrialOver(BaseException):
    """Ends a function's own loop. It is no Exception, so that `except Exception` misses it."""


class Attempt:
    """In each epoch, hold_report() takes the metrics, and end_epoch() sends them.

    The worker answers with the next epoch's checkpoint folder, or with a pause or a stop, after
    which the attempt `is_over`. The function that makes an Attempt must also call train(), since
    the frames between the two are taken for the user's.
    """

    def __init__(self, worker: Worker, message: Message) -> None:
        """`message` is the worker's `trial` message."""
        self.trial_id: int = message["trial"]
        self.number: int = message["attempt"]
        self.config: dict[str, Any] = message["config"]
        self.seed: int = message["seed"]
        self.repeat: int = message.get("repeat", 0)
        self.has_repeats: bool = message.get("has_repeats", False)
        self.parent: int | None = message.get("parent")
        self.inheritable: bool = message.get("inheritable", False)
        self.metric: str | None = message["metric"]  # None if no sweep is running.
        self.max_epochs: int = message["max_epochs"]
        self.report_every: int | None = message.get("report_every")
        self.max_steps: int | None = message.get("max_steps")
        self.rank: int = message["rank"]
        self.world_size: int = message["world_size"]
        self.local_rank: int = message["local_rank"]
        self.local_world_size: int = message["local_world_size"]
        self.node_rank: int = message["node_rank"]
        self.num_nodes: int = message["num_nodes"]
        self.resume_dir = Path(message["resume_dir"]) if message["resume_dir"] else None
        self.init_weights = Path(message["init_weights"]) if message["init_weights"] else None

        self.step: int = message.get("step") or 0
        self.finished = False
        self.resumes_by_itself = False  # The function has read resume_dir or epoch.
        self.suspended_frames: list[Any] = []  # Of a function that yields what it reports.
        self.own_loop = OwnLoop(self.resume_dir, self.rank)
        self.writer = Writer(worker, message)

        self._worker = worker
        self._device: str = message["device"]
        self._may_lack_gpu: bool = message.get("gpu_optional", False) and self._device != "cpu"
        self._may_pause: bool = message.get("may_pause", False)
        self._is_sparse: bool = message.get("sparse_checkpoints", False)
        self._usual_max_steps: int | None = message.get("sweep_max_steps")
        self._reported_step = self.step
        self._first_epoch: int = message["epoch"] + 1
        self._epoch: int = self._first_epoch
        self._folder: Path | None = Path(message["checkpoint_dir"])  # None once it is over.
        self._checkpoint = "yes"  # Whether this report is to have one: "yes", "no" or "if_last".
        self._objects: Checkpointed | None = None  # None in a loop of the function's own.
        self._reported: dict[str, float] | None = None  # Held until the epoch ends.
        self._measured: Snapshot | None = None  # The weights that this epoch's report is about.
        self._warnings: dict[str, bool] = {}  # Whether each has been sent.
        self._notes = Notes()
        self._answers: dict[str, Any] = {}
        self._caller = sys._getframe(1).f_code
        self._audit: Audit | None = None
        if message.get("audit"):
            self._begin_audit(is_quick=False)
            self._ask_for_determinism()

    def close(self) -> None:
        self.own_loop.end_set_up()
        self.writer.close()

    @property
    def device(self) -> str:
        if self._may_lack_gpu and (torch := sys.modules.get("torch")):
            self._may_lack_gpu = False
            if not torch.cuda.is_available():
                self._device = "cpu"
                self.warn(
                    f"PyTorch {torch.__version__} cannot use this host's GPUs, so trial.device is "
                    "the CPU. Install a build for CUDA, or say `resources: {gpus: 0}`."
                )
        return self._device

    @device.setter
    def device(self, device: str) -> None:
        self._device, self._may_lack_gpu = device, False

    # Its state

    @property
    def epoch(self) -> int:
        """The one that the next report is about."""
        return self._epoch + int(self.holds_report and not self.has_objects)

    @property
    def has_objects(self) -> bool:
        return self._objects is not None

    @property
    def has_begun(self) -> bool:
        """Whether a loop has begun in this attempt, of any kind."""
        return self.has_objects or self.epoch > self._first_epoch

    @property
    def holds_report(self) -> bool:
        return self._reported is not None

    @property
    def has_reported(self) -> bool:
        """In this attempt or an earlier one."""
        return self.holds_report or self._epoch > 1

    @property
    def is_over(self) -> bool:
        return self._folder is None

    def should_stop(self) -> bool:
        """In a loop of the function's own, it first ends an epoch that has its report."""
        if self.holds_report and not self.has_objects:
            self.end_epoch(last=False)
        return self.is_over

    def step_due(self) -> int:
        """The step at which this epoch's report is due."""
        if self.report_every is None or self._usual_max_steps is None:
            raise RungError("this sweep is counted in epochs, so no report is due at a step")
        due, most = self._reported_step + self.report_every, self._usual_max_steps
        return min(due, most) if self._reported_step < most else due

    def ask(self, name: str, distribution: Mapping[str, Any]) -> Any:
        """The value of that name, which the sweep has committed. Every rank must call it."""
        if not isinstance(name, str):
            raise RungError(f"a parameter's name must be a string, not {name!r}")
        if name not in self._answers:
            try:
                answer = self._worker.ask(
                    {"type": "ask", "name": name, "distribution": distribution}
                )
            except ValueError:  # JSON has no such numbers.
                raise RungError(f"the range of {name} must have finite ends") from None
            if "refusal" in answer:
                raise RungError(f"{name}: {answer['refusal']}")
            self._answers[name] = answer["value"]
        return self._answers[name]

    # The loop

    def require_steps(self) -> None:
        if self.report_every is None and self.metric is None:
            self.report_every = _STEPS_WITHOUT_A_SWEEP
            self.max_steps = self._usual_max_steps = self.max_epochs * self.report_every
        if self.report_every is None:
            raise RungError(
                "trial.steps() needs a sweep that is counted in steps: write `scheduler: "
                "{report_every: 100, max_steps: 2000}`, or use trial.epochs()"
            )

    def restore(self, objects: Mapping[str, Stateful | None], loaders: list[Any]) -> None:
        """Call it before count_epochs(). From here on, the objects are saved with each epoch."""
        if self.has_begun:
            raise RungError("call trial.epochs() only once in a trial, and before any report")
        needs_audit = self._may_pause and self._first_epoch == 1 and not self.resumes_by_itself
        self._ask_for_determinism()  # Again, since the script's own set-up may have undone it.
        self._objects = _kind_of_checkpoint(objects)(objects, self.inheritable, self.writer)
        if self.resume_dir:
            self._objects.restore(self.resume_dir, self.device, self.rank)
        elif self.init_weights:
            self._objects.load_init_weights(self.init_weights)
        self.note_loaders(loaders)
        if needs_audit and self._audit is None and any(map(is_module, objects.values())):
            self._begin_audit(is_quick=True)

    def note_loaders(self, loaders: list[Any]) -> None:
        """Takes note of loaders whose generators are seeded for each epoch."""
        if self._audit:
            self._audit.ignore_loaders(loaders)
        seeds.end_persistent_workers(loaders)

    def seed_epoch(self, epoch: int) -> None:
        seeds.seed_generators(seeds.epoch_seed(self.seed, epoch, self.rank))

    def count_epochs(self, loaders: list[Any]) -> Iterator[int]:
        self.observe()
        while not self.is_over:
            self.seed_epoch(self._epoch)
            for loader in loaders:
                seeds.set_loader_epoch(loader, self.seed, self._epoch)
            try:
                yield self._epoch
            except GeneratorExit:
                # A break looks just like an exception from here, so the report is sent once train()
                # has returned. By then it may have put other weights in the model, for a test.
                self.finished = True
                if self._objects and self._folder:
                    with contextlib.suppress(Exception):  # end_epoch() tries again, and may raise.
                        self._objects.save_live_weights(self._folder)
                raise
            self.observe()
            self._refuse_forgotten_state()
            self.end_epoch(last=False)

    def validating(self) -> contextlib.AbstractContextManager[Any]:
        if not (self._objects and is_module(self._objects.model)):
            raise RungError("trial.validating() needs a module from trial.epochs(model=...)")
        return self._validating(self._objects)

    @contextlib.contextmanager
    def _validating(self, objects: Checkpointed) -> Iterator[Any]:
        if not self.holds_report:
            self._measured = None
        with objects.validating() as module:
            yield module
        if self._saved_here and not (self.is_over or self.holds_report):
            self._measured = objects.snapshot()

    # Reports

    def report(self, metrics: Mapping[str, Any], samples: Any = 1, **how: Any) -> dict[str, float]:
        """As hold_report(), but in a loop of the function's own, it is also the epoch's end."""
        if not self.has_objects and self.should_stop():
            raise TrialOver
        values = self.hold_report(metrics, samples, **how)
        # A first report waits: if it proves to be the only one, it completes the trial.
        if not self.has_objects and self._epoch > 1:
            self.end_epoch(last=False)
        return values

    def hold_report(
        self,
        metrics: Mapping[str, Any],
        samples: int | Mapping[str, int] = 1,
        save: Callable[[Path], object] | None = None,
        *,
        step: int | None = None,
        all_ranks: bool = False,
        measured: Snapshot | None = None,
    ) -> dict[str, float]:
        """Saves the weights: `measured`, or those that were validated, or else the present ones."""
        if self._folder is None:
            raise RungError("trial.report() was called after the loop over trial.epochs() ended")
        if self.holds_report:
            raise RungError(
                f"trial.report() was called twice in epoch {self._epoch}. Call it once, with all "
                "the metrics, in each round of `for epoch in trial.epochs(...)`."
            )
        self.own_loop.end_set_up()
        given = checked_metrics(metrics)
        if self._objects:
            self._objects.before_report()
        values = {name: value for name, value in given.items() if value is not None}
        values = self._over_all_ranks(values, checked_samples(samples, given))
        refuse_unfit(values, given, self.metric)
        if step is not None:
            self.step = int(step)
        elif self.report_every and self.step == self._reported_step:
            self.step = self.step_due()
        if self._checkpoint == "if_last" and self._from_rank_0(save is not None):
            self._checkpoint = "yes"  # `save` cannot be called later, so save now.
        self._measured = measured or self._measured
        self._save_measured(self._folder)
        if save and self._checkpoint == "yes" and (all_ranks or self.rank == 0):
            with writing_checkpoint():
                save(self._folder)
        if not self.has_objects and self._checkpoint == "yes":
            has_saved = save is not None and any(self._folder.iterdir())
            if self._from_rank_0(has_saved):
                self.own_loop.save(self._folder, self._caller, self.suspended_frames)
        self._reported = values
        return dict(values)

    def checkpoint_folder(self, *, last: bool) -> Path | None:
        """For the report that is held. None if the sweep wants no checkpoint with it."""
        is_wanted = self._checkpoint == "yes" or (last and self._checkpoint == "if_last")
        return self._folder if is_wanted else None

    def end_epoch(self, *, last: bool, ahead: bool = False) -> None:
        """`ahead` says that training has gone on already, so the trial is not stopped here."""
        if self._reported is None:
            raise self.no_report(f"epoch {self._epoch} ended")
        if self._objects and (folder := self.checkpoint_folder(last=last)):
            self._save_the_rest(self._objects, folder)
        self._measured = None
        metrics = {name: to_json(value) for name, value in self._reported.items()}
        report = {"type": "report", "epoch": self._epoch, "metrics": metrics, "last": last}
        if ahead:
            report["ahead"] = True
        if unsent := [text for text, sent in self._warnings.items() if not sent]:
            report["warnings"] = unsent
            self._warnings.update(dict.fromkeys(unsent, True))
        if self._audit and not self._audit.is_quick:
            report["unsaved"] = self._audit.unsaved()
        if self.report_every:
            report["step"] = self._reported_step = self.step
        if self.writer.start(self._epoch):
            report["writing"] = True
        decision = self._worker.ask(report)
        self._reported = None
        self._epoch += 1
        goes_on = decision["action"] == "continue"
        self._folder = Path(decision["checkpoint_dir"]) if goes_on else None
        self.finished = decision["action"] == "stop"

    def end_fit(self, why_no_report: str) -> None:
        """Call it when a framework's loop has returned, which may be between two reports."""
        if not self.has_reported:
            raise RungError(why_no_report)
        if not self.is_over:
            self.finished = True

    def no_report(self, event: str) -> RungError:
        return RungError(
            f"{event} without a report. Call trial.report({{'{self.metric or USUAL_METRIC}': "
            "...}) in each round of `for epoch in trial.epochs(...)`"
            + ("." if self.has_objects else ", or return the score.")
        )

    def note(self, notes: Mapping[str, Any]) -> None:
        added = self._notes.add(notes)
        if added and self.rank == 0:
            self._worker.tell({"type": "note", "notes": added})

    def warn(self, text: str) -> None:
        """Sends `text` to the user with the next report, once in this attempt."""
        self._warnings.setdefault(text, False)

    def _over_all_ranks(self, values: dict[str, float], counts: dict[str, int]) -> dict[str, float]:
        if self.world_size == 1 and not self._is_sparse and counts.get(self.metric or "") != 0:
            return {name: value if counts[name] else math.nan for name, value in values.items()}
        shares = {
            name: {"value": to_json(value), "samples": counts[name]}
            for name, value in values.items()
        }
        message = {"type": "reduce", "epoch": self._epoch, "metrics": shares}
        objects = self._objects
        are_copies = self.world_size > 1 and objects is not None and not objects.on_all_ranks
        if self._epoch == self._first_epoch and objects and are_copies and is_module(objects.model):
            from .._checkpoints.digests import fingerprint

            message["fingerprint"] = fingerprint(objects.model).hex()
        answer = self._worker.ask(message)
        self._checkpoint = answer.get("checkpoint", "yes")
        return from_json(answer["metrics"])

    def _from_rank_0(self, value: Any) -> Any:
        """Every rank must call it."""
        if self.world_size == 1:
            return value
        return self._worker.ask({"type": "share", "epoch": self._epoch, "value": value})["value"]

    # Checkpoints

    @property
    def _saved_here(self) -> Checkpointed | None:
        """The objects, on a rank that writes them."""
        saves = self._objects is not None and (self.rank == 0 or self._objects.on_all_ranks)
        return self._objects if saves else None

    def _save_measured(self, folder: Path) -> None:
        objects, measured, self._measured = self._saved_here, self._measured, None
        if objects and self._checkpoint == "yes":
            self.writer.wait()  # One checkpoint at a time is held in memory.
            objects.save_weights(folder, measured)
        elif objects and self._checkpoint == "if_last" and objects.model is not None:
            self._measured = measured or objects.snapshot()

    def _save_the_rest(self, objects: Checkpointed, folder: Path) -> None:
        if self._checkpoint == "if_last":
            self._checkpoint = "yes"
            self._save_measured(folder)
        gathered = objects.gather(self.warn)
        if self._saved_here and (gathered or objects.model is not None):
            objects.save_live_weights(folder)
            objects.save_others(folder, gathered)
        if self.world_size > 1 and not objects.on_all_ranks:
            objects.save_rank_state(folder, self.rank, self._from_rank_0)

    # The search for state that no checkpoint holds

    def observe(self) -> None:
        """Call it between epochs, from within the training function."""
        if self._audit and self._objects:
            self._audit.observe(self._objects)

    def _begin_audit(self, *, is_quick: bool) -> None:
        from .audit import Audit

        self._audit = Audit(self._caller, is_quick=is_quick)

    def _refuse_forgotten_state(self) -> None:
        if not (self._audit and self._audit.is_quick):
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
            seeds.use_deterministic_algorithms()


def _kind_of_checkpoint(objects: Mapping[str, Stateful | None]) -> Callable[..., Checkpointed]:
    """Imports it only now, so that a function which saves nothing starts sooner."""
    if has_process_group():
        from .._checkpoints.modules import is_sharded

        if any(map(is_sharded, objects.values())):
            from .._checkpoints.sharded.checkpointed import sharded

            return sharded
    from .._checkpoints.checkpointed import Checkpointed

    return Checkpointed
