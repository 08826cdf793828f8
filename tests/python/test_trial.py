"""Checkpoints, seeds and metrics of a single trial."""

import errno
import math
import random

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import BatchSampler, DataLoader, DistributedSampler

import rung
from rung._base.errors import failure_message


def report_twice(trial):
    for _ in trial.epochs():
        trial.report({"val_loss": 1})
        trial.report({"val_loss": 1})


def report_once(**objects):
    def train(trial):
        for _ in trial.epochs(**objects):
            trial.report({"val_loss": 0})

    return train


def test_a_paused_trial_goes_on_bit_for_bit(assert_resumes_exactly):
    def train(trial):
        model = nn.Sequential(nn.Linear(1, 8), nn.BatchNorm1d(8), nn.Dropout(), nn.Linear(8, 1))
        optimizer = torch.optim.Adam(model.parameters(), 0.1)
        schedule = torch.optim.lr_scheduler.StepLR(optimizer, 1, 0.5)
        loader = DataLoader(torch.arange(12.0)[:, None], 4, shuffle=True)
        for _ in trial.epochs(model=model, optimizer=optimizer, schedule=schedule, scaler=None):
            for x in loader:
                optimizer.zero_grad()
                loss = (model(x) - random.random() - np.random.rand()).square().mean()
                loss.backward()
                optimizer.step()
            trial.report({"val_loss": loss, "lr": schedule.get_last_lr()[0]})
            schedule.step()

    reports = assert_resumes_exactly(train).reports
    assert [report["metrics"]["lr"] for report in reports] == [0.1, 0.05, 0.025, 0.0125]


def test_weights_are_those_at_the_report(one_trial):
    def train(trial):
        model = nn.Linear(1, 1)
        for _ in trial.epochs(model=model):
            nn.init.constant_(model.bias, 1)
            trial.report({"val_loss": 0})
            nn.init.constant_(model.bias, 2)

    worker = one_trial()
    worker.attempt(train)
    assert worker.weights()["bias"] == 1


def test_finished_tells_a_pause_from_an_end(one_trial):
    worker = one_trial(2)
    assert not worker.attempt(report_once(), pause_at=1).finished
    assert worker.attempt(report_once()).finished


class Keeper(nn.Module):
    """Has attributes named as the wrappers name theirs."""

    def __init__(self, wrap=lambda module: module):
        super().__init__()
        self.module = wrap(nn.Linear(2, 2))
        self.model = nn.Sequential(nn.BatchNorm1d(2), wrap(nn.Linear(2, 2)))


@pytest.fixture
def process_group(monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    store = torch.distributed.HashStore()
    torch.distributed.init_process_group("gloo", store=store, rank=0, world_size=1)
    yield
    torch.distributed.destroy_process_group()


def test_a_sharded_optimizer_whose_group_is_gone_costs_no_result(one_trial, monkeypatch):
    from torch.distributed.optim import ZeroRedundancyOptimizer

    def train(trial):
        store, model = torch.distributed.HashStore(), nn.Linear(1, 1)
        torch.distributed.init_process_group("gloo", store=store, rank=0, world_size=1)
        try:
            optimizer = ZeroRedundancyOptimizer(model.parameters(), torch.optim.SGD)
            for _ in trial.epochs(model=model, optimizer=optimizer):
                trial.report({"val_loss": 5})
                break
        finally:
            torch.distributed.destroy_process_group()

    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    worker = one_trial(2)
    worker.attempt(train)
    assert (worker.column(), worker.warnings(), worker.files()) == (
        [5],
        [],
        ["state", "weights.pt"],
    )


def fabric():
    from lightning.fabric import Fabric

    return Fabric(accelerator="cpu", devices=1)


def compiled(module):
    return torch.compile(module, backend="eager")


WRAPPERS = {
    "ddp": DistributedDataParallel,
    "data parallel": nn.DataParallel,
    "compile": compiled,
    "fabric": lambda module: fabric().setup(module),
    "compiled ddp": lambda module: compiled(DistributedDataParallel(module)),
    "fabric over compile": lambda module: fabric().setup(compiled(module)),
}


@pytest.mark.usefixtures("process_group")
@pytest.mark.parametrize("nested", [False, True])
@pytest.mark.parametrize("wrap", WRAPPERS.values(), ids=WRAPPERS)
def test_weights_have_the_bare_modules_keys(one_trial, wrap, nested):
    first, second = (wrap(Keeper(wrap) if nested else Keeper()) for _ in range(2))
    layers = list(first.modules())
    worker = one_trial(2)
    worker.attempt(report_once(model=first), pause_at=1)
    assert list(first.modules()) == layers

    worker.attempt(report_once(model=second))
    bare = Keeper()
    bare.load_state_dict(worker.weights(), strict=True)
    for model in (first, second):
        torch.testing.assert_close(list(model.parameters()), list(bare.parameters()))


def test_a_lone_module_is_the_model_whatever_its_name(one_trial):
    worker = one_trial()
    worker.attempt(report_once(net=nn.Linear(1, 1)))
    assert list(worker.weights()) == ["weight", "bias"]
    with pytest.raises(rung.RungError, match="ModuleDict"):
        one_trial().attempt(report_once(actor=nn.Linear(1, 1), critic=nn.Linear(1, 1)))


def test_validating_gives_the_bare_module_and_restores_each_mode(one_trial):
    bare = nn.Sequential(nn.Dropout(), nn.BatchNorm1d(1).eval())

    def train(trial):
        for _ in trial.epochs(model=nn.DataParallel(bare)):
            with trial.validating() as module:
                assert module is bare and not bare[0].training and not torch.is_grad_enabled()
            trial.report({"val_loss": 0})

    one_trial().attempt(train)
    assert [layer.training for layer in bare] == [True, False]


def test_init_weights_must_fit(one_trial, tmp_path):
    given = nn.Linear(2, 2).state_dict()
    torch.save(given, path := tmp_path / "given.pt")
    worker = one_trial()
    worker.attempt(report_once(model=nn.DataParallel(nn.Linear(2, 2))), init_weights=path)
    torch.testing.assert_close(worker.weights(), given)
    with pytest.raises(rung.RungError, match=r"(?s)init_weights .*size mismatch"):
        one_trial().attempt(report_once(model=nn.Linear(3, 2)), init_weights=path)


def shuffled():
    return DistributedSampler(range(32), num_replicas=1, rank=0)


LOADERS = {
    "sampler": shuffled,
    "loader": lambda: DataLoader(range(32), None, sampler=shuffled()),
    "batch sampler": lambda: DataLoader(range(32), batch_sampler=BatchSampler(shuffled(), 1, True)),
    "own generator": lambda: DataLoader(range(32), shuffle=True, generator=torch.Generator()),
    "fabric": lambda: fabric().setup_dataloaders(DataLoader(range(32), sampler=shuffled())),
}


@pytest.mark.parametrize("make_loader", LOADERS.values(), ids=LOADERS)
def test_each_epoch_has_its_own_order_even_after_a_pause(assert_resumes_exactly, make_loader):
    def train(trial):
        loader = make_loader()
        for _ in trial.epochs(model=nn.Linear(1, 1), loaders=[loader]):
            trial.report({"val_loss": sum(i * int(row) for i, row in enumerate(loader))})

    reports = assert_resumes_exactly(train).reports
    assert len({report["metrics"]["val_loss"] for report in reports}) == len(reports)


@pytest.mark.parametrize("ranks", [1, 2, 3])
@pytest.mark.parametrize("size", [1, 499])
def test_validation_samples_count_once_each(ranks, size):
    shares = [rung.ValidationSampler(range(size), rank, ranks) for rank in range(ranks)]
    assert sorted(row for share in shares for row in share) == list(range(size))
    assert sum(map(len, shares)) == size


def test_metrics_may_be_tensors_and_numpy_scalars(one_trial):
    metrics = {
        "val_loss": torch.tensor([0.5], requires_grad=True),
        "half": torch.tensor(2, dtype=torch.bfloat16),
        "numpy": np.float32("-inf"),
        "count": np.int64(3),
    }
    worker = one_trial()
    worker.attempt(lambda trial: trial.report(metrics, samples=torch.tensor(5)))
    assert worker.reports[0]["metrics"] == {"val_loss": 0.5, "half": 2, "numpy": "-inf", "count": 3}


@pytest.mark.parametrize(
    ("train", "message"),
    [
        (lambda trial: trial.report(0.5), "by name"),
        (lambda trial: trial.report({"val_loss": None}), "the sweep's metric, is None"),
        (lambda trial: trial.report({"a.b": 1, "a": {"b": 2}}), "'a.b' is reported twice"),
        (lambda trial: trial.report({"val_loss": "0.5"}), "single number, not a str"),
        (lambda trial: trial.report({"val_loss": torch.ones(2)}), r"Tensor of shape \(2,\)"),
        (lambda trial: trial.report({"val_loss": 1}, samples=-1), "whole number"),
        (lambda trial: trial.report({"val_loss": 1}, samples={"loss": 1}), "samples names 'loss'"),
        (report_twice, "twice in epoch 1"),
        (lambda trial: [report_once()(trial), trial.report({"val_loss": 1})], "after the loop"),
        (lambda trial: [trial.epochs(), trial.epochs()], "only once"),
        (report_once(step=3), r"epochs\(step=...\) got a int"),
    ],
)
def test_misuse_is_explained(one_trial, train, message):
    with pytest.raises(rung.RungError, match=message):
        one_trial().attempt(train)


def failure_of(worker, train):
    try:
        worker.attempt(train)
    except Exception as error:
        return failure_message(error)
    raise AssertionError("the trial did not fail")


def refuse(number):
    raise OSError(number, "refused")


@pytest.mark.parametrize("name", ["weights.pt", "state.pt"])
def test_a_checkpoint_that_finds_no_room_is_blamed_on_storage(one_trial, name):
    worker = one_trial()
    (worker.checkpoint(1) / name).symlink_to("/dev/full")
    assert failure_of(worker, report_once(model=nn.Linear(100, 100)))["storage"] is True


def test_torch_save_to_a_path_on_a_full_disk_is_blamed_on_storage(one_trial):
    def save(folder):
        (folder / "mine.pt").symlink_to("/dev/full")
        torch.save(torch.zeros(100_000), folder / "mine.pt")

    failure = failure_of(one_trial(), lambda trial: trial.report({"val_loss": 0}, save=save))
    assert failure["storage"] is True


@pytest.mark.parametrize("code", ["ENOSPC", "EDQUOT", "EROFS", "EFBIG", "ENOENT"])
def test_a_full_disk_is_blamed_within_save_and_nowhere_else(one_trial, code):
    number = getattr(errno, code)

    def saving(trial):
        trial.report({"val_loss": 0}, save=lambda folder: refuse(number))

    assert failure_of(one_trial(), saving).get("storage") == (None if code == "ENOENT" else True)
    assert "storage" not in failure_of(one_trial(), lambda trial: refuse(number))


def test_nested_metrics_get_dotted_names_and_none_is_left_out(one_trial):
    metrics = {"val_loss": 1, "auc": None, "f1": {0: 0.5, "macro": {"all": 2, "rare": None}}}
    samples = {"auc": None, "f1": {0: 3}, "f1.macro": 0}
    means, worker = {}, one_trial()
    worker.attempt(lambda trial: means.update(trial.report(metrics, samples)))
    assert worker.reports[0]["metrics"] == {"val_loss": 1, "f1.0": 0.5, "f1.macro.all": "nan"}
    assert means["f1.0"] == 0.5 and math.isnan(means["f1.macro.all"])


def test_a_report_may_have_a_thousand_metrics_and_no_more(one_trial):
    def reporting(count):
        return lambda trial: trial.report({"val_loss": 0, "class": dict.fromkeys(range(count), 0)})

    worker = one_trial()
    with pytest.raises(rung.RungError, match="1,001 metrics, and the most is 1,000"):
        worker.attempt(reporting(1000))
    worker.attempt(reporting(999))
    assert [len(report["metrics"]) for report in worker.reports] == [1000]
