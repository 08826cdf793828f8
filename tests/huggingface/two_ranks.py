"""A sweep's script: the Trainer or plain Accelerate, each compared with itself without a pause."""

import bert
import torch
from accelerate import Accelerator
from torch.utils.data import DataLoader

import rung
from rung._checkpoints import writer
from rung.huggingface import fit


def with_trainer(trial):
    def make():
        parts = lambda: {"data_collator": bert.masking}  # noqa: E731
        settings = {"learning_rate": trial.config["lr"], "max_steps": 8, "save_strategy": "no"}
        return bert.trainer(bert.language_model, parts, **settings)

    writer.LARGE = 1  # So that even these files are written in the background.
    trainer = make()
    fit(trainer, trial)
    if trial.finished:
        plain = make()
        plain.train()
        bert.assert_same(trainer.model.state_dict(), plain.model.state_dict())
        trial.note(compared=True)


def with_accelerate(trial):
    accelerator = Accelerator(cpu=True, mixed_precision=trial.config["precision"])
    model = bert.classifier()
    optimizer = torch.optim.AdamW(model.parameters(), 0.02)
    schedule = torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.9)
    loader = DataLoader(bert.TRAINING, 4, shuffle=True)
    model, optimizer, schedule, loader = accelerator.prepare(model, optimizer, schedule, loader)
    validation = next(iter(DataLoader(bert.VALIDATION, 8)))
    for _, batch in trial.steps(loader, model=model, optimizer=optimizer, schedule=schedule):
        accelerator.backward(model(**batch).loss)
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()
        if trial.report_due:
            with trial.validating() as module:
                loss = module(**validation).loss
            trial.report({"eval_loss": loss})


rung.main(lambda trial: (with_trainer if "lr" in trial.config else with_accelerate)(trial))
