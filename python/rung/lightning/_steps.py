"""Has Lightning's fit loop report every so many steps, and go on from within an epoch."""

from __future__ import annotations

from typing import Any, Callable

from .._base.errors import RungError
from .._base.pytorch import is_a
from .._integration.data_position import DataPosition, keeping_random_state
from .._runtime.attempt import Attempt
from ._fit import Fit
from ._package import Callback, around_next, callbacks_of, set_sampler_epoch
from ._totals import EpochTotals


class FitInSteps(Fit):
    """For a sweep of steps, which are the Trainer's global_step."""

    def __init__(self, trainer: Any, attempt: Attempt, tuned: set[str], callback: Callback) -> None:
        super().__init__(trainer, attempt, tuned, callback)
        self._batches = self._loop.epoch_loop
        self._position = DataPosition([])
        self._totals = EpochTotals(trainer)
        self._hook(self._batches, "on_run_start", self._start_batches)
        self._hook(self._batches, "advance", self._train_batch)
        self._hook(self._batches, "_should_check_val_fx", self._should_validate)
        self._hook(self._batches, "on_advance_end", self._end_batch)

    def _start_epoch(self, start: Callable[[], None]) -> None:
        if self._state.resumed_position is None:
            return super()._start_epoch(start)
        # The epoch's hooks have run, and its counters are in the checkpoint.
        for loader in self._loop._combined_loader.flattened:
            set_sampler_epoch(loader, self._trainer.current_epoch)
        for scheduler in callbacks_of(self._trainer, "GradientAccumulationScheduler"):
            scheduler.on_train_epoch_start(self._trainer)  # What it sets is in no checkpoint.
        around_next(self._batches, "reset", lambda _: None)

    def _start_batches(self, start: Callable[[Any], None], fetcher: Any) -> None:
        if is_a(fetcher, "_DataLoaderIterDataFetcher"):
            raise RungError(
                "a training_step that takes dataloader_iter cannot be resumed within an epoch. "
                "Let it take the batch, or count the sweep in epochs."
            )

        def iterate() -> Any:
            start(fetcher)
            fetcher.fetched -= self._batches.batch_progress.current.ready  # They are loaded again.
            return fetcher

        self._position = DataPosition(self._loop._combined_loader.flattened)
        saved, self._state.resumed_position = self._state.resumed_position, None
        if saved is None:
            self._totals.forget_earlier()
            self._state.note_epoch_start()
            self._position.note_epoch_start()
            start(fetcher)
        else:
            self._position.replay(saved, iterate)
            self._totals.load_state_dict(saved["totals"])

    def _train_batch(self, train: Callable[[Any], None], fetcher: Any) -> None:
        self._position.note_fetch(1)
        self._logged = self._state.measured = None  # They are about to be out of date.
        train(fetcher)
        self._totals.add_earlier()

    def _should_validate(self, would_validate: Callable[[Any], bool], fetcher: Any) -> bool:
        if would_validate(fetcher):
            return True
        if not self._validates():
            return False
        if self._is_due() and self._trainer.global_step != self._attempt.max_steps:
            self._attempt.warn(
                "the Trainer would not validate at every step at which the sweep needs a report, "
                "so rung adds validations. Give it check_val_every_n_epoch=None and "
                "val_check_interval=trial.report_every, times any accumulate_grad_batches."
            )
        return self._is_due() or self._is_last_batch_of_fit()

    def _end_batch(self, end: Callable[[Any], None], fetcher: Any) -> None:
        end(fetcher)
        # An epoch's last step is reported once the epoch's own hooks have run.
        if not self._is_due() or self._batches.done:
            return
        self._state.position = {**self._position.state_dict(), "totals": self._totals.state_dict()}
        with keeping_random_state():
            self._report_step()
            is_over = next(self._epochs, None) is None
        self._state.position = None
        if is_over:
            raise StopIteration  # Lightning's way to leave a loop.

    def _end_epoch(self, end: Callable[[], None]) -> None:
        if self._attempt.is_over:
            raise StopIteration
        end()
        if self._is_due():
            self._report_step()
            self._go_on_or_leave()
        elif self._loop.done and self._trainer.global_step > self._attempt.step and self._report():
            self._go_on_or_leave()

    def _report_step(self) -> None:
        if not self._report():
            raise RungError(
                f"a report was due at step {self._trainer.global_step}, but no validation logged "
                f"'{self._attempt.metric}' there. In a sweep of steps, log it in every validation."
            )

    def _is_due(self) -> bool:
        return bool(self._trainer.global_step >= self._attempt.step_due())

    def _is_last_batch_of_fit(self) -> bool:
        trainer = self._trainer
        is_last_epoch = trainer.current_epoch + 1 == trainer.max_epochs
        ends_last_epoch = is_last_epoch and self._batches._num_ready_batches_reached()
        return bool(ends_last_epoch or 0 < trainer.max_steps <= trainer.global_step)
