"""Has the average of Lightning's StochasticWeightAveraging validated, which Lightning does not."""

from __future__ import annotations

from typing import Any, Callable

from .._base.errors import RungError
from .._runtime.attempt import Attempt


class Averaging:
    """The callback averages at the start of each epoch, and by itself shows nothing until the end.

    With batch norm and a `max_epochs`, it adds an epoch that runs the average over the training
    data. Otherwise it puts the average in the model only after the last validation.
    """

    def __init__(self, callback: Any, trainer: Any, attempt: Attempt) -> None:
        _refuse_unfit(trainer, attempt)
        self._callback = callback
        self._trainer = trainer
        self._attempt = attempt

    @property
    def delays_report(self) -> bool:
        """At an epoch's end: whether its report would end the trial before the added epoch."""
        is_next = self._adds_epoch and self._trainer.current_epoch == self._callback.swa_end + 1
        is_last = self._attempt.epoch >= self._attempt.max_epochs
        return is_next and is_last and not self._trainer.fit_loop.done

    def should_validate(self, would_validate: Callable[[Any], bool], fetcher: Any) -> bool:
        """Stands in for the loop's own decision, which may pass over the last epoch."""
        trainer = self._trainer
        is_last_epoch = trainer.current_epoch + 1 == trainer.max_epochs
        is_last_batch = trainer.fit_loop.epoch_loop.batch_progress.is_last_batch
        return would_validate(fetcher) or bool(is_last_epoch and is_last_batch)

    def validate(self, run: Callable[[], Any]) -> Any:
        """Stands in for a validation. Training goes on from the weights that it had before."""
        callback, module = self._callback, self._trainer.lightning_module
        # Without a max_epochs, any epoch may prove to be the last.
        may_be_last = callback._max_epochs in (-1, self._trainer.current_epoch + 1)
        if not (callback._initialized and may_be_last) or self._adds_epoch:
            return run()
        trained = [each.detach().to("cpu", copy=True) for each in module.parameters()]
        callback.transfer_weights(callback._average_model, module)
        outputs = run()
        for parameter, value in zip(module.parameters(), trained):
            parameter.detach().copy_(value)
        return outputs

    @property
    def _adds_epoch(self) -> bool:
        return bool(self._callback._model_contains_batch_norm) and self._callback._max_epochs != -1


def _refuse_unfit(trainer: Any, attempt: Attempt) -> None:
    if attempt.report_every:
        raise RungError(
            "StochasticWeightAveraging counts epochs, so a sweep of steps would end before it has "
            "its average. Use WeightAveraging, or count the sweep in epochs."
        )
    if not trainer.enable_validation:
        raise RungError(
            "the average of StochasticWeightAveraging can be a trial's weights only once it has "
            "been validated. Give the module a validation_step, and the Trainer data for it."
        )
    most = attempt.max_epochs * (trainer.check_val_every_n_epoch or 1)
    if trainer.max_epochs > most:
        raise RungError(
            f"StochasticWeightAveraging has its average after the Trainer's {trainer.max_epochs} "
            f"epochs, but the trial ends after {most}. Give the Trainer max_epochs={most}."
        )
