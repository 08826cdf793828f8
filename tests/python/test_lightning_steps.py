"""Lightning in a sweep of steps, with a pause at every report, against Lightning on its own."""

import pytest
import torch
from lightning.pytorch import callbacks as stock
from torch.utils.data import DataLoader, Dataset

import rung
from python import test_lightning_settings as settings
from rung._seeds import seed_generators

pytestmark = pytest.mark.filterwarnings("ignore")

EVERY, STEPS = 3, 18
FITTING = {"val_check_interval": EVERY, "check_val_every_n_epoch": None, "max_steps": STEPS}


class Noisy(Dataset):
    def __len__(self):
        return len(settings.TRAINING)

    def __getitem__(self, index):
        return settings.TRAINING[index] + torch.rand(3) / 10


def loading(**options):
    class Loading(settings.Net):
        def train_dataloader(self):
            return DataLoader(Noisy(), 4, shuffle=True, **options)

    return Loading


class Witness(settings.Witness):
    def on_validation_end(self, trainer, module):
        if not trainer.sanity_checking:
            self.losses[trainer.global_step] = trainer.callback_metrics["val_loss"].item()


def in_steps(worker, pausing, **options):
    train = settings.training(**{"max_epochs": -1, **options})
    while True:
        done = len(worker.reports)
        limits = {"report_every": EVERY, "max_steps": STEPS, "sweep_max_steps": STEPS}
        pause_at = done + 1 if pausing else None
        if worker.attempt(train, pause_at, step=done * EVERY, **limits).finished:
            return {report["step"]: report["metrics"]["val_loss"] for report in worker.reports}


CASES = {
    "defaults": {},
    "rung ends the fit": {"max_steps": -1},
    "more validations than reports": {"val_check_interval": 1},
    "augmentation": {"model": loading()},
    "workers": {"model": loading(num_workers=1), "max_steps": 9},
    "a stream": {"model": settings.Streaming},
    "reloaded loaders": {"model": settings.Curriculum, "reload_dataloaders_every_n_epochs": 1},
    "a plateau": {"model": settings.Plateau},
    "accumulation": {
        "accumulate_grad_batches": 2,
        "limit_train_batches": 4,
        "val_check_interval": 2 * EVERY,
    },
    "a schedule of accumulation": {
        "callbacks": [stock.GradientAccumulationScheduler({1: 2})],
        "val_check_interval": 1,
    },
    "averaged weights": {"callbacks": [stock.EMAWeightAveraging(decay=0.8)]},
    "unfreezing": {"callbacks": [settings.Unfreezing()], "model": settings.Normalized},
    "early stopping": {"callbacks": [stock.EarlyStopping("constant", patience=2)]},
}


@pytest.mark.parametrize("options", CASES.values(), ids=CASES)
def test_a_trial_follows_lightning_paused_or_not(one_trial, project, options):
    options = {**FITTING, **options}
    seed_generators(settings.SEED)
    plain = {**options, "max_steps": STEPS} if options["max_steps"] < 0 else options
    settings.fit(witness := Witness(), max_epochs=-1, **plain)
    for pausing in (False, True):
        worker = one_trial(STEPS // EVERY)
        losses = in_steps(worker, pausing, **options)
        assert list(losses) == list(range(EVERY, max(witness.losses) + 1, EVERY))
        assert worker.warnings() == []
        again = [settings.evaluated(worker.weights(n + 1), **options) for n in range(len(losses))]
        assert again == pytest.approx(list(losses.values()), rel=1e-6)
        assert losses == {step: witness.losses[step] for step in losses}


def test_rung_validates_where_the_trainer_would_not(one_trial, project):
    straight, paused = one_trial(STEPS // EVERY), one_trial(STEPS // EVERY)
    losses = in_steps(straight, False, max_epochs=2)
    assert list(losses) == [3, 6, 9, 10]
    assert in_steps(paused, True, max_epochs=2) == losses
    [warning] = straight.warnings()
    assert "val_check_interval=trial.report_every" in warning


def test_a_step_that_takes_the_iterator_is_refused(one_trial, project):
    class Fetching(settings.Net):
        def training_step(self, dataloader_iter):
            return super().training_step(next(dataloader_iter)[0])

    with pytest.raises(rung.RungError, match="takes dataloader_iter"):
        in_steps(one_trial(2), False, model=Fetching, **FITTING)
