"""Lightning in a sweep of steps, with a pause at every report, against Lightning on its own."""

import pytest
import torch
from lightning.pytorch import callbacks as stock
from torch.utils.data import DataLoader, DistributedSampler
from torchmetrics import MeanMetric

import rung
from python import test_lightning_settings as settings
from rung._runtime.seeds import seed_generators

pytestmark = pytest.mark.filterwarnings("ignore")

EVERY, STEPS = 3, 18
FITTING = {"val_check_interval": EVERY, "check_val_every_n_epoch": None, "max_steps": STEPS}


def loading(**options):
    class Loading(settings.Net):
        def train_dataloader(self):
            return DataLoader(settings.Noisy(), 4, shuffle=True, **options)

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
    "a loader with a state": {"model": settings.Rotating},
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
    "unfreezing": {"callbacks": [settings.Unfreezing()], "model": settings.Normalized},
    "early stopping": {"callbacks": [stock.EarlyStopping("constant", patience=2)]},
}
if settings.HAS_2_6:
    CASES["averaged weights"] = {"callbacks": [stock.EMAWeightAveraging(decay=0.8)]}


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


def test_persistent_workers_draw_the_same_after_a_pause(one_trial, project):
    options = {**FITTING, "model": settings.Persisting, "max_steps": 9}
    assert in_steps(one_trial(3), True, **options) == in_steps(one_trial(3), False, **options)


def test_an_epochs_training_metrics_cover_the_batches_before_a_pause(one_trial, project):
    class Totalling(settings.Net):
        def __init__(self):
            super().__init__()
            self.mean = MeanMetric()

        def training_step(self, x):
            loss = super().training_step(x)
            self.mean.update(loss.detach())
            self.log("object", self.mean, on_step=False, on_epoch=True)
            for way in ("mean", "max", "sum"):
                self.log(way, loss, on_step=False, on_epoch=True, reduce_fx=way)
            return loss

    straight, paused = one_trial(STEPS // EVERY), one_trial(STEPS // EVERY)
    in_steps(straight, False, model=Totalling, **FITTING)
    in_steps(paused, True, model=Totalling, **FITTING)
    for name in ("object", "mean", "max", "sum"):
        assert paused.column(name) == straight.column(name) and paused.column(name)[-1]


def test_an_epoch_starts_once_and_its_sampler_is_told_of_it_after_a_pause(one_trial, project):
    class Sampled(settings.Net):
        def train_dataloader(self):
            rows = settings.TRAINING
            return DataLoader(rows, 4, sampler=DistributedSampler(rows, 1, 0))

        def on_train_epoch_start(self):
            started.append(self.current_epoch)

    started, options = [], {**FITTING, "model": Sampled}
    assert in_steps(one_trial(6), True, **options) == in_steps(one_trial(6), False, **options)
    assert started == [0, 1, 2, 3] * 2


def test_swa_is_refused(one_trial, project):
    with pytest.raises(rung.RungError, match="StochasticWeightAveraging counts epochs"):
        in_steps(one_trial(2), False, callbacks=[settings.swa()], **FITTING)


def test_a_step_that_takes_the_iterator_is_refused(one_trial, project):
    class Fetching(settings.Net):
        def training_step(self, dataloader_iter):
            return super().training_step(next(dataloader_iter)[0])

    with pytest.raises(rung.RungError, match="takes dataloader_iter"):
        in_steps(one_trial(2), False, model=Fetching, **FITTING)


def test_a_checkpoint_of_an_earlier_release_resumes(one_trial, project):
    worker = one_trial(STEPS // EVERY)
    limits = {"report_every": EVERY, "max_steps": STEPS, "sweep_max_steps": STEPS}
    worker.attempt(settings.training(max_epochs=-1), pause_at=1, **limits)
    state = torch.load(file := worker.checkpoint(1) / "state.pt", weights_only=False)
    del state["trainer"]["rung"]["loaders"], state["trainer"]["rung"]["positions"][0]["totals"]
    torch.save(state, file)
    assert in_steps(worker, pausing=False) == in_steps(one_trial(STEPS // EVERY), pausing=False)
