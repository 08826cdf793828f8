"""A child trains with its own values, though it restores its parent's optimizer."""

import lightning
import pytest
import torch
from torch.optim import lr_scheduler

from rung.lightning import TrialCallback

PARENT, CHILD = {"lr": 0.1, "momentum": 0.9}, {"lr": 0.02, "momentum": 0.5}

SCHEDULES = {
    "constant": lambda optimizer, lr: None,
    "step": lambda optimizer, lr: lr_scheduler.StepLR(optimizer, 1, 0.5),
    "cosine": lambda optimizer, lr: lr_scheduler.CosineAnnealingLR(optimizer, 6),
    "lambda": lambda optimizer, lr: lr_scheduler.LambdaLR(optimizer, lambda epoch: epoch / 4),
    "one cycle": lambda optimizer, lr: lr_scheduler.OneCycleLR(
        optimizer, lr, total_steps=8, cycle_momentum=False
    ),
    "warm-up": lambda optimizer, lr: lr_scheduler.SequentialLR(
        optimizer,
        [lr_scheduler.LinearLR(optimizer, 0.1, 1, 3), lr_scheduler.ExponentialLR(optimizer, 0.5)],
        [3],
    ),
}


def settings_of(optimizer):
    first, second = optimizer.param_groups
    return {"lr": first["lr"], "slow_lr": second["lr"], "momentum": first["momentum"]}


def optimizer_for(model, config):
    groups = [{"params": [model.weight]}, {"params": [model.bias], "lr": config["lr"] / 10}]
    return torch.optim.SGD(groups, **config)


def assert_child_is_as_if_it_had_always_had_its_values(one_trial, train):
    always, bred = one_trial(5), one_trial(5)
    always.attempt(train, config=CHILD)
    bred.attempt(train, pause_at=2, config=PARENT, inheritable=True)
    bred.attempt(train, pause_at=3, config=CHILD, inheritable=True)
    bred.attempt(train, config=CHILD, inheritable=True)
    for name in ("lr", "slow_lr", "momentum"):
        assert bred.column(name)[2:] == pytest.approx(always.column(name)[2:]), name
    return bred


@pytest.mark.parametrize("schedule", SCHEDULES)
def test_an_epoch_loop(one_trial, schedule):
    def train(trial):
        model = torch.nn.Linear(1, 1)
        optimizer = optimizer_for(model, trial.config)
        scheduler = SCHEDULES[schedule](optimizer, trial.config["lr"])
        for _ in trial.epochs(model=model, optimizer=optimizer, scheduler=scheduler):
            optimizer.zero_grad()
            model.bias.sum().backward()
            optimizer.step()
            velocity = optimizer.state[model.bias]["momentum_buffer"]
            trial.report({"val_loss": velocity.item(), **settings_of(optimizer)})
            if scheduler:
                scheduler.step()

    bred = assert_child_is_as_if_it_had_always_had_its_values(one_trial, train)
    assert bred.column()[:3] == pytest.approx([1, 1.9, 1 + 0.5 * 1.9])


def test_lightning(one_trial):
    def train(trial):
        class Module(lightning.LightningModule):
            def __init__(self):
                super().__init__()
                self.layer = torch.nn.Linear(1, 1)

            def training_step(self, batch):
                self.used = settings_of(self.optimizers().optimizer)
                return self.layer(batch).sum()

            def validation_step(self, batch):
                self.log_dict({"val_loss": 0.0, **self.used})

            def configure_optimizers(self):
                optimizer = optimizer_for(self.layer, trial.config)
                return [optimizer], [SCHEDULES["cosine"](optimizer, None)]

        data = torch.utils.data.DataLoader(torch.ones(2, 1))
        lightning.Trainer(
            callbacks=[TrialCallback(trial)],
            max_epochs=trial.max_epochs,
            num_sanity_val_steps=0,
            accelerator="cpu",
            logger=False,
            enable_checkpointing=False,
            enable_progress_bar=False,
        ).fit(Module(), data, data)

    assert_child_is_as_if_it_had_always_had_its_values(one_trial, train)
