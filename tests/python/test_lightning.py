"""The callback for Lightning's Trainer."""

import pytest
import torch
from lightning.pytorch import LightningModule, Trainer
from lightning.pytorch.callbacks import EarlyStopping
from torch.utils.data import DataLoader

import rung
from rung.lightning import TrialCallback

pytestmark = pytest.mark.filterwarnings("ignore:::lightning")


class Regression(LightningModule):
    def __init__(self):
        super().__init__()
        self.model = torch.nn.Sequential(torch.nn.Dropout(0.2), torch.nn.Linear(1, 1))

    def training_step(self, x):
        return (self.model(x) - x).square().mean()

    def validation_step(self, x):
        self.log("val_loss", self.training_step(x))

    def on_train_epoch_end(self):
        self.log_dict({"constant": 1.0, "steps": float(self.global_step)})
        self.log("lr", self.optimizers().param_groups[0]["lr"])

    def configure_optimizers(self):
        optimizer = torch.optim.Adam(self.parameters(), 1.0)
        plateau = torch.optim.lr_scheduler.ReduceLROnPlateau(optimizer, factor=0.5, patience=0)
        return [optimizer], [{"scheduler": plateau, "monitor": "constant"}]


def fit(trial, callbacks=(), **options):
    data = torch.arange(12.0)[:, None]
    Trainer(
        accelerator="cpu",
        callbacks=[TrialCallback(trial), *callbacks],
        max_epochs=trial.max_epochs,
        enable_checkpointing=False,
        enable_model_summary=False,
        enable_progress_bar=False,
        logger=False,
        **options,
    ).fit(Regression(), DataLoader(data, 4, shuffle=True), DataLoader(data, 12))


def test_a_paused_fit_goes_on_bit_for_bit(assert_resumes_exactly):
    worker = assert_resumes_exactly(lambda trial: fit(trial, min_epochs=4), epochs=5)
    metrics = [report["metrics"] for report in worker.reports]
    assert [each["steps"] for each in metrics] == [3, 6, 9, 12, 15]
    assert [each["lr"] for each in metrics] == [1, 1, 0.5, 0.25, 0.125]
    Regression().load_state_dict(worker.weights(), strict=True)


def test_early_stopping_keeps_count_over_a_pause_and_completes_the_trial(one_trial):
    def train(trial):
        fit(trial, [EarlyStopping("constant", patience=2, check_on_train_epoch_end=True)])

    worker = one_trial(9)
    assert not worker.attempt(train, pause_at=2).finished
    assert worker.attempt(train).finished
    assert [report["last"] for report in worker.reports] == [False, False, True]


def test_a_trainer_that_does_not_match_the_trial_is_refused(one_trial):
    with pytest.raises(rung.RungError, match=r"devices=trial\.local_world_size"):
        one_trial().attempt(fit, world_size=2)


def test_an_old_lightning_is_refused(one_trial, monkeypatch):
    monkeypatch.setattr("lightning.__version__", "2.1.4")
    with pytest.raises(rung.RungError, match=r"needs lightning 2\.2 or later.* has 2\.1\.4"):
        one_trial().attempt(fit)


def test_ranks_with_uneven_shares_give_the_metrics_of_all_the_data(run_script):
    sweep = run_script(
        """
        import torch
        from lightning.pytorch import LightningModule, Trainer
        from rung.lightning import TrialCallback

        class Net(LightningModule):
            def __init__(self):
                super().__init__()
                self.weight, self.seen = torch.nn.Parameter(torch.zeros(1)), []
            def training_step(self, x):
                self.log("trained", x.mean(), on_step=True, on_epoch=True)
                return self.weight.sum()
            def validation_step(self, x):
                self.seen.append(x)
                self.log("val_loss", x.mean())
                for way in ("sum", "max"):
                    self.log(way, getattr(x, way)(), reduce_fx=way)
            def on_validation_epoch_end(self):
                self.log("own_mean", torch.cat(self.seen).mean())
            def configure_optimizers(self):
                return torch.optim.SGD(self.parameters(), 0.1)

        def train(trial):
            share = torch.arange(8.0).split([6, 2])[trial.rank]
            Trainer(
                accelerator="cpu", devices=2, max_epochs=1, num_sanity_val_steps=0, logger=False,
                enable_checkpointing=False, use_distributed_sampler=False,
                callbacks=[TrialCallback(trial)],
            ).fit(Net(), *[torch.utils.data.DataLoader(share, len(share) // 2)] * 2)
        """,
        cpus=2,
        trials=1,
        resources={"ranks": 2},
    )
    means = dict.fromkeys(["val_loss", "own_mean", "trained", "trained_epoch"], 3.5)
    metrics = sweep.best().metrics
    assert metrics == pytest.approx({**metrics, **means, "sum": 28, "max": 7})
