"""Each setting and stock callback of the Trainer, against Lightning on its own."""

import copy
import gc

import pytest
import torch
from lightning.pytorch import Callback, LightningModule, Trainer
from lightning.pytorch import callbacks as stock
from lightning.pytorch.strategies import SingleDeviceStrategy
from lightning.pytorch.tuner import Tuner
from torch import nn
from torch.utils.data import DataLoader, Dataset, IterableDataset

import rung
from rung._runtime.seeds import epoch_seed, seed_generators
from rung.lightning import TrialCallback

pytestmark = pytest.mark.filterwarnings("ignore")

EPOCHS = 4
SEED = 7
ROWS = torch.randn(28, 3, generator=torch.Generator().manual_seed(0))
TRAINING, VALIDATION = ROWS[:20], ROWS[20:]


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True, scope="module")
def with_quick_collections():
    gc.freeze()  # BatchSizeFinder collects garbage at every turn.
    yield
    gc.unfreeze()


class Net(LightningModule):
    """Trains on five shuffled batches an epoch, with dropout, momentum and a schedule."""

    def __init__(self):
        super().__init__()
        self.lr, self.batch_size = 0.05, 4
        self.backbone = nn.Sequential(nn.Linear(3, 4), nn.Tanh(), nn.Dropout(0.1))
        self.head = nn.Linear(4, 1)

    def training_step(self, x):
        return (self.head(self.backbone(x)) - x.sum(1, keepdim=True)).square().mean()

    def validation_step(self, x):
        self.log_dict({"val_loss": Net.training_step(self, x), "constant": 1.0})

    def train_dataloader(self):
        return DataLoader(TRAINING, self.batch_size, shuffle=True)

    def val_dataloader(self):
        return DataLoader(VALIDATION, len(VALIDATION))

    def configure_optimizers(self):
        trainable = [each for each in self.parameters() if each.requires_grad]
        optimizer = torch.optim.SGD(trainable, self.lr, momentum=0.5)
        return [optimizer], [torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.8)]


class Normalized(Net):
    def __init__(self):
        super().__init__()
        self.backbone.append(nn.BatchNorm1d(4))


class Manual(Net):
    def __init__(self):
        super().__init__()
        self.automatic_optimization = False

    def configure_optimizers(self):
        return [torch.optim.Adam(part.parameters(), 0.05) for part in (self.backbone, self.head)]

    def training_step(self, x):
        self.zero_grad()
        self.manual_backward(super().training_step(x))
        for optimizer in self.optimizers():
            optimizer.step()


class Skipping(Net):
    def on_train_batch_start(self, batch, index):
        return -1 if (self.current_epoch, index) == (1, 2) else None


class Stopping(Net):
    def on_train_batch_end(self, outputs, batch, index):
        if (self.current_epoch, index) == (1, 1):
            self.trainer.should_stop = True


class Curriculum(Net):
    def train_dataloader(self):
        rows = TRAINING[torch.randperm(20)[: 8 + 4 * self.current_epoch]]
        return DataLoader(rows, 4, shuffle=True)


class Stream(IterableDataset):
    def __iter__(self):
        return iter(TRAINING[torch.randperm(20)])


class Streaming(Net):
    def train_dataloader(self):
        return DataLoader(Stream(), 4)


class RotatingLoader:
    """Begins each pass one batch further on."""

    def __init__(self):
        self.passes = 0

    def __len__(self):
        return 5

    def __iter__(self):
        self.passes += 1
        return iter(TRAINING.roll(4 * self.passes, 0).split(4))

    def state_dict(self):
        return {"passes": self.passes}

    def load_state_dict(self, state):
        self.passes = state["passes"]


class Rotating(Net):
    def train_dataloader(self):
        return RotatingLoader()


class Noisy(Dataset):
    def __len__(self):
        return len(TRAINING)

    def __getitem__(self, index):
        return TRAINING[index] + torch.rand(3) / 10


class Persisting(Net):
    def train_dataloader(self):
        return DataLoader(Noisy(), 4, shuffle=True, num_workers=1, persistent_workers=True)

    def val_dataloader(self):
        return DataLoader(Noisy(), 20, num_workers=1, persistent_workers=True)


class Initializing(Net):
    def on_fit_start(self):
        nn.init.normal_(self.head.weight)


class Swapping(Net):
    """Validates other weights than it trains."""

    def negate(self):
        self.head.weight.data.neg_()

    on_validation_start = on_validation_end = negate


class Plateau(Net):
    def configure_optimizers(self):
        optimizer = torch.optim.SGD(self.parameters(), self.lr)
        plateau = torch.optim.lr_scheduler.ReduceLROnPlateau(optimizer, patience=0)
        return [optimizer], [{"scheduler": plateau, "monitor": "constant", "strict": False}]


class Unfreezing(stock.BaseFinetuning):
    def freeze_before_training(self, module):
        self.freeze(module.backbone, train_bn=False)

    def finetune_function(self, module, epoch, optimizer):
        if epoch == 1:
            self.unfreeze_and_add_param_group(module.backbone, optimizer, lr=0.02)


class RepeatedFinder(stock.LearningRateFinder):
    def on_fit_start(self, trainer, module):
        """Lightning's docs move the search into training like this."""

    def on_train_epoch_start(self, trainer, module):
        if trainer.current_epoch == 2:
            self.lr_find(trainer, module)


class Witness(Callback):
    """Seeds as a trial does, and notes the last validation of each epoch that has one."""

    def __init__(self):
        self.losses = {}

    def on_fit_start(self, trainer, module):
        seed_generators(epoch_seed(SEED, 1, 0))

    def on_train_epoch_end(self, trainer, module):
        seed_generators(epoch_seed(SEED, trainer.current_epoch + 2, 0))

    def on_validation_end(self, trainer, module):
        if not trainer.sanity_checking:
            self.losses[trainer.current_epoch] = trainer.callback_metrics["val_loss"].item()


def fit(callback, model=Net, callbacks=(), tune=None, ckpt_path=None, **options):
    trainer = Trainer(
        accelerator="cpu",
        callbacks=[*copy.deepcopy(callbacks), callback],
        enable_checkpointing=any(isinstance(each, stock.ModelCheckpoint) for each in callbacks),
        enable_model_summary=False,
        enable_progress_bar=False,
        logger=False,
        **{"max_epochs": EPOCHS, **options},
    )
    module = model()
    if tune:
        tune(Tuner(trainer), module)
    trainer.fit(module, ckpt_path=ckpt_path)
    return trainer


def training(**options):
    return lambda trial: fit(TrialCallback(trial), **options)


def pausing_at_every_epoch(worker, train, **fields):
    for epoch in range(1, worker.max_epochs + 1):
        if worker.attempt(train, pause_at=epoch, **fields).finished:
            return worker
    raise AssertionError("the trial never finished")


def case(reports=EPOCHS, *callbacks, warning=None, **options):
    return reports, warning, {"callbacks": callbacks, **options}


def pruning(**options):
    return stock.ModelPruning("l1_unstructured", amount=0.2, **options)


def swa():
    return stock.StochasticWeightAveraging(0.02, swa_epoch_start=2, annealing_epochs=2)


SEARCH = {"min_lr": 1e-3, "max_lr": 0.1}
CASES = {
    "defaults": case(),
    "val_check_interval=3": case(val_check_interval=3),
    "val_check_interval=0.4": case(val_check_interval=0.4),
    "val_check_interval across epochs": case(
        2, val_check_interval=7, check_val_every_n_epoch=None, warning="does not count"
    ),
    "check_val_every_n_epoch": case(check_val_every_n_epoch=2, max_epochs=8, model=Plateau),
    "limit_batches": case(limit_train_batches=0.6, limit_val_batches=1),
    "no sanity check": case(num_sanity_val_steps=0),
    "full sanity check": case(num_sanity_val_steps=-1),
    "max_steps at an epoch's end": case(3, max_steps=15),
    "max_steps within an epoch": case(2, max_steps=13),
    "max_steps without max_epochs": case(3, max_steps=14, max_epochs=-1, val_check_interval=2),
    "max_time not reached": case(max_time={"hours": 1}),
    "Timer": case(3, stock.Timer({"seconds": 0}, interval="epoch"), min_epochs=3),
    "fast_dev_run": case(1, fast_dev_run=2),
    "overfit_batches": case(overfit_batches=1),
    "accumulate_grad_batches": case(accumulate_grad_batches=2, val_check_interval=3),
    "reload_dataloaders=1": case(reload_dataloaders_every_n_epochs=1, model=Curriculum),
    "reload_dataloaders=2": case(reload_dataloaders_every_n_epochs=2, model=Curriculum),
    "a loader that is never reloaded": case(model=Curriculum),
    "an iterable dataset": case(model=Streaming),
    "precision=64": case(precision="64-true"),
    "precision=bf16-mixed": case(precision="bf16-mixed"),
    "should_stop": case(2, model=Stopping),
    "should_stop before min_epochs": case(3, model=Stopping, min_epochs=3),
    "should_stop before min_steps": case(3, model=Stopping, min_steps=12),
    "on_train_batch_start returns -1": case(3, model=Skipping, warning="does not count"),
    "manual optimization": case(model=Manual),
    "weights set in on_fit_start": case(model=Initializing),
    "weights swapped for validation": case(model=Swapping),
    "EarlyStopping": case(3, stock.EarlyStopping("constant", patience=2)),
    "EarlyStopping within an epoch": case(
        3, stock.EarlyStopping("constant", patience=4), val_check_interval=2
    ),
    "ModelCheckpoint": case(EPOCHS, stock.ModelCheckpoint(monitor="val_loss", save_last=True)),
    "StochasticWeightAveraging with batch norm": case(
        EPOCHS, swa(), model=Normalized, max_epochs=EPOCHS - 1
    ),
    "BackboneFinetuning": case(EPOCHS, stock.BackboneFinetuning(1)),
    "BaseFinetuning": case(EPOCHS, Unfreezing(), model=Normalized),
    "LearningRateFinder": case(EPOCHS, stock.LearningRateFinder(num_training_steps=14, **SEARCH)),
    "LearningRateFinder in a later epoch": case(
        EPOCHS, RepeatedFinder(num_training_steps=14, **SEARCH), max_epochs=EPOCHS
    ),
    "BatchSizeFinder": case(EPOCHS, stock.BatchSizeFinder(max_trials=2, steps_per_trial=1)),
    "Tuner.lr_find": case(tune=lambda tuner, net: tuner.lr_find(net, num_training=14, **SEARCH)),
    "Tuner.scale_batch_size": case(
        tune=lambda tuner, net: tuner.scale_batch_size(net, max_trials=2, steps_per_trial=1)
    ),
    "ModelPruning": case(EPOCHS, pruning()),
    "ModelPruning after validation": case(
        EPOCHS, pruning(prune_on_train_epoch_end=False, use_lottery_ticket_hypothesis=False)
    ),
    "a loader with a state": case(model=Rotating),
    "GradientAccumulationScheduler": case(
        EPOCHS, stock.GradientAccumulationScheduler({1: 2, 3: 5})
    ),
}
HAS_2_6 = hasattr(stock, "WeightAveraging")  # tests/oldest runs these cases with an earlier one.
if HAS_2_6:
    CASES |= {
        "val_check_interval as a time": case(val_check_interval={"seconds": 0}),
        "WeightAveraging": case(EPOCHS, stock.WeightAveraging(), model=Normalized),
        "EMAWeightAveraging": case(
            EPOCHS, stock.EMAWeightAveraging(decay=0.8), val_check_interval=3
        ),
    }


def evaluated(weights, model=Net, precision=None, **_):
    module = model().to(weights["head.bias"].dtype).eval()
    module.load_state_dict(weights)
    with torch.autocast("cpu", enabled=precision == "bf16-mixed"):
        return Net.training_step(module, VALIDATION.to(module.dtype)).item()


@pytest.mark.parametrize(("reports", "warning", "options"), CASES.values(), ids=CASES)
def test_a_trial_follows_lightning_paused_or_not(one_trial, reports, warning, options):
    seed_generators(SEED)
    fit(witness := Witness(), **options)
    expected = list(witness.losses.values())
    assert len(set(expected)) == reports

    straight = one_trial(EPOCHS)
    assert straight.attempt(training(**options)).finished
    paused = pausing_at_every_epoch(one_trial(EPOCHS), training(**options))
    for worker in (straight, paused):
        assert worker.column() == expected
        again = [evaluated(worker.weights(epoch + 1), **options) for epoch in range(reports)]
        assert again == pytest.approx(expected, rel=1e-6)
    assert {(warning or "no warning") in text for text in paused.warnings()} == (
        {True} if warning else set()
    )


def test_weights_are_stored_once_or_twice_if_the_averaged_differ(one_trial):
    plain, averaged = one_trial(), one_trial()
    plain.attempt(training())
    averaged.attempt(training(callbacks=[stock.EMAWeightAveraging(decay=0.8)]))
    assert plain.files() == ["state.pt", "weights.pt"]
    assert averaged.files() == ["live_weights.pt", "state.pt", "weights.pt"]
    state = torch.load(averaged.checkpoint(1) / "state.pt", weights_only=False)["trainer"]
    assert "averaging_state" in state and not {"state_dict", "current_model_state"} & set(state)


def test_a_checkpoint_with_only_lightnings_own_state_resumes(one_trial):
    straight, old = one_trial(EPOCHS), one_trial(EPOCHS)
    straight.attempt(training())
    old.attempt(training(), pause_at=1)
    state = torch.load(file := old.checkpoint(1) / "state.pt", weights_only=False)
    del state["trainer"]["rung"]
    torch.save(state, file)
    old.attempt(training())
    assert old.column() == straight.column()


def test_a_metric_from_an_earlier_validation_is_not_reported_again(one_trial):
    class Occasional(Net):
        def on_validation_epoch_end(self):
            if self.current_epoch % 2 == 0:
                self.log("costly", float(self.current_epoch))

    worker = pausing_at_every_epoch(one_trial(EPOCHS), training(model=Occasional))
    assert worker.column("costly") == [0, None, 2, None]


def test_without_validation_every_epoch_is_reported_with_a_warning(one_trial):
    class Unvalidated(Net):
        def on_train_epoch_end(self):
            self.log("val_loss", self.head.bias.item())

    worker = one_trial(2)
    worker.attempt(training(model=Unvalidated, limit_val_batches=0))
    assert worker.column() == [worker.weights(epoch)["head.bias"].item() for epoch in (1, 2)]
    (warning,) = worker.warnings()
    assert "cannot know" in warning


def test_a_loaders_own_generator_follows_the_epoch(assert_resumes_exactly):
    class Seeded(Net):
        def train_dataloader(self):
            return DataLoader(TRAINING, 4, shuffle=True, generator=torch.Generator().manual_seed(1))

    assert assert_resumes_exactly(training(model=Seeded)).warnings() == []


def test_persistent_workers_draw_the_same_after_a_pause(assert_resumes_exactly):
    assert assert_resumes_exactly(training(model=Persisting)).warnings() == []


SWA_CASES = {
    "plain": {},
    "batch norm": {"model": Normalized},
    "no max_epochs": {"max_epochs": -1, "max_steps": 5 * EPOCHS},
    "every other epoch": {"model": Normalized, "check_val_every_n_epoch": 2, "max_epochs": 8},
    "a last epoch that would not validate": {"check_val_every_n_epoch": 2, "max_epochs": 7},
}


@pytest.mark.parametrize("options", SWA_CASES.values(), ids=SWA_CASES)
def test_under_swa_a_trial_ends_with_the_average_that_lightning_leaves(one_trial, options):
    options = {"callbacks": [swa()], **options}
    seed_generators(SEED)
    average = fit(Witness(), **options).lightning_module.state_dict()
    straight = one_trial(EPOCHS)
    straight.attempt(training(**options))
    paused = pausing_at_every_epoch(one_trial(EPOCHS), training(**options))
    assert paused.column() == straight.column() and len(paused.reports) == EPOCHS
    torch.testing.assert_close(straight.weights(), average, rtol=0, atol=0)
    torch.testing.assert_close(paused.weights(), average, rtol=0, atol=0)
    assert paused.column()[-1] == pytest.approx(evaluated(average, **options), rel=1e-6)


def test_a_resume_keeps_the_batch_size_that_was_found_first(one_trial):
    sizes = []

    def train(trial):
        finder = stock.BatchSizeFinder(init_val=4 if trial.resume_dir else 2, max_trials=1)
        trainer = fit(TrialCallback(trial), callbacks=[finder])
        sizes.append((trainer.callbacks[0].optimal_batch_size, trainer.train_dataloader.batch_size))

    pausing_at_every_epoch(one_trial(2), train)
    first = sizes[0][0]
    assert sizes == [(first, first), (2 * first, first)]


def test_an_average_starts_from_init_weights(one_trial, tmp_path):
    torch.save(given := Net().state_dict(), path := tmp_path / "given.pt")
    late = stock.EMAWeightAveraging(update_starting_at_step=100)
    worker = one_trial()
    worker.attempt(training(callbacks=[late]), init_weights=path)
    torch.testing.assert_close(worker.weights(), given, rtol=0, atol=0)


def test_a_checkpoint_of_version_0_1_resumes(one_trial):
    straight, paused = one_trial(EPOCHS), one_trial(EPOCHS)
    straight.attempt(training())
    paused.attempt(training(), pause_at=2)
    trainer = torch.load(path := paused.checkpoint(2) / "state.pt", weights_only=False)["trainer"]
    del trainer["rung"]
    torch.save({"trainer": trainer}, path)
    paused.attempt(training())
    assert paused.column() == straight.column()


def test_validating_after_the_fit_reports_nothing(one_trial):
    def train(trial):
        trainer = fit(TrialCallback(trial))
        results.extend(trainer.validate(trainer.lightning_module, verbose=False))

    results, worker = [], one_trial(2)
    worker.attempt(train)
    assert len(worker.reports) == 2 and results[0]["val_loss"] == worker.column()[-1]


def test_what_cannot_work_is_refused_by_name(one_trial):
    def refused(train, message):
        with pytest.raises(rung.RungError, match=message):
            one_trial(9).attempt(train)

    fit(Witness(), max_epochs=1).save_checkpoint("other.ckpt")
    sharding = type("FSDPStrategy", (SingleDeviceStrategy,), {})
    refused(training(ckpt_path="other.ckpt"), r"ckpt_path \(other.ckpt\).*init_weights")
    refused(training(max_steps=3), "before any validation.*max_steps")
    refused(training(strategy=sharding()), "FSDPStrategy shards")
    refused(training(callbacks=[swa()], max_epochs=10), "Averaging has .* max_epochs=9")
    refused(training(callbacks=[swa()], limit_val_batches=0), "Averaging can .* validation_step")
    refused(lambda trial: [training(max_epochs=1)(trial) for _ in "12"], "only one trainer.fit")


def test_an_audit_names_a_modules_counter_and_nothing_that_lightning_saves(one_trial):
    class Counting(Net):
        def __init__(self):
            super().__init__()
            self.seen = 0

        def on_train_batch_end(self, outputs, batch, index):
            self.seen += 1

    worker = one_trial(2)
    options = {"model": Counting, "callbacks": [stock.EarlyStopping("constant")]}
    worker.attempt(training(**options), audit=True)
    assert worker.reports[-1]["unsaved"] == ["module.seen (an int)"]
