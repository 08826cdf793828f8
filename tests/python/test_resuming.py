"""What a checkpoint must hold beyond the plain state dicts, for a pause to change nothing."""

import copy
import math
import pickle

import pytest
import torch
from torch import nn
from torch.nn.utils import prune
from torch.utils.data import DataLoader

import rung
from rung._checkpoints.snapshot import Snapshot
from rung._checkpoints.state_files import device_for

X = torch.arange(8.0).view(4, 2) / 8


def two_layers():
    return nn.Sequential(nn.Linear(2, 4), nn.BatchNorm1d(4), nn.Linear(4, 1))


def loss_of(model):
    return (model(X) - 1).square().mean()


def step(model, optimizer):
    model.zero_grad()
    loss_of(model).backward()
    optimizer.step()


def swap_in_place(model, average):
    for live, kept in zip(model.parameters(), average.parameters()):
        values = live.data.clone()
        live.data.copy_(kept.data)
        kept.data.copy_(values)


def swap_storage(model, average):
    for live, kept in zip(model.parameters(), average.parameters()):
        live.data, kept.data = kept.data, live.data


@pytest.mark.parametrize("swap", [swap_in_place, swap_storage])
def test_swapped_weights_are_returned_and_the_live_ones_trained(assert_resumes_exactly, swap):
    def train(trial):
        average = copy.deepcopy(model := nn.Linear(2, 1))
        optimizer = torch.optim.SGD(model.parameters(), 0.1)
        for _ in trial.epochs(model=model, optimizer=optimizer, average=average):
            step(model, optimizer)
            for live, kept in zip(model.parameters(), average.parameters()):
                kept.data.lerp_(live.data, 0.3)
            swap(model, average)
            trial.report({"val_loss": loss_of(model)})
            swap(model, average)

    worker, model = assert_resumes_exactly(train), nn.Linear(2, 1)
    model.load_state_dict(worker.weights())
    assert loss_of(model).item() == worker.column()[-1]
    assert worker.files() == ["live_weights.pt", "state.pt", "weights.pt"]


def test_without_pytorch_a_model_that_changes_after_the_report_goes_on_from_there(run_script):
    sweep = run_script(
        """
        class Model:
            weight = 0
            def state_dict(self): return {"weight": self.weight}
            def load_state_dict(self, state): self.weight = state["weight"]

        def train(trial):
            model = Model()
            for epoch in trial.epochs(model=model):
                if (epoch, trial.attempt) == (3, 1):
                    raise SystemExit(1)
                trial.report({"val_loss": model.weight})
                model.weight -= 1
        """
    )
    assert [report["metrics"]["val_loss"] for report in sweep.metrics()] == [0, -1, -2]
    assert pickle.loads((sweep.best().checkpoint / "weights.pkl").read_bytes()) == {"weight": -2}


def test_what_follows_a_break_is_not_taken_for_the_live_weights(one_trial):
    def train(trial):
        model = nn.Linear(1, 1)
        for _ in trial.epochs(model=model):
            trial.report({"val_loss": 0})
            break
        nn.init.zeros_(model.bias)

    worker = one_trial(2)
    worker.attempt(train)
    assert worker.files() == ["state.pt", "weights.pt"]


def with_buffer(tensor):
    module = nn.Module()
    module.register_buffer("values", tensor)
    return module


MODELS = {
    "channels last": lambda: nn.Conv2d(2, 2, 2).to(memory_format=torch.channels_last),
    "diverged": lambda: with_buffer(torch.tensor([math.nan, torch.rand(())])),
    "bfloat16": lambda: nn.Linear(4, 4, dtype=torch.bfloat16),
    "sparse": lambda: with_buffer(torch.rand(2, 2).to_sparse()),
    "quantized": lambda: torch.ao.quantization.quantize_dynamic(nn.Sequential(nn.Linear(2, 2))),
    "lazy": lambda: nn.Sequential(nn.LazyLinear(1), nn.Linear(1, 1)),
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("make_model", MODELS.values(), ids=MODELS)
def test_weights_that_stay_as_they_are_are_written_once(one_trial, make_model):
    model, other, worker = make_model(), make_model(), one_trial()
    worker.attempt(lambda trial: [trial.report({"val_loss": 0}) for _ in trial.epochs(model=model)])
    assert worker.files() == ["state.pt", "weights.pt"]
    assert not Snapshot(model.state_dict()).matches(other.state_dict())


def test_tied_weights_are_stored_once():
    model = nn.Sequential(nn.Linear(2, 2), nn.Linear(2, 2))
    model[1].weight = model[0].weight
    state = Snapshot(model.state_dict()).state
    assert (
        state["0.weight"].data_ptr() == state["1.weight"].data_ptr() != model[0].weight.data_ptr()
    )


def test_the_weights_that_were_validated_are_saved_and_training_goes_on_from_the_others(one_trial):
    def train(trial):
        model = nn.Linear(2, 1)
        nn.init.zeros_(model.bias)
        for _ in trial.epochs(model=model):
            with trial.validating():
                loss = model.bias.item()
            model.bias.data += 1
            trial.report({"val_loss": loss})

    worker = one_trial(2)
    worker.attempt(train, pause_at=1)
    worker.attempt(train)
    assert [worker.weights(epoch)["bias"].item() for epoch in (1, 2)] == worker.column() == [0, 1]


def add_group(model, optimizer):
    model[0].requires_grad_(True)
    optimizer.add_param_group({"params": model[0].parameters(), "lr": 0.03})


def extend_group(model, optimizer):
    optimizer.param_groups[0]["params"] += model[0].requires_grad_(True).parameters()


CHANGES = {
    "a new group": add_group,
    "a larger group": extend_group,
    "a frozen layer": lambda model, optimizer: model[2].weight.requires_grad_(False),
    "a layer in eval mode": lambda model, optimizer: model[1].eval(),
    "pruning": lambda model, optimizer: prune.l1_unstructured(model[2], "weight", 0.5),
}


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_a_change_made_once_outlasts_a_pause(assert_resumes_exactly, change):
    def train(trial):
        model = two_layers()
        model[0].requires_grad_(False)
        optimizer = torch.optim.Adam(model[1:].parameters(), 0.1)
        for epoch in trial.epochs(model=nn.DataParallel(model), optimizer=optimizer):
            if epoch == 2:
                change(model, optimizer)
            step(model, optimizer)
            trial.report({"val_loss": loss_of(model)})

    assert_resumes_exactly(train, epochs=5)


def test_a_group_of_parameters_from_nowhere_is_explained(one_trial):
    def train(trial):
        model = nn.Linear(2, 1)
        optimizer = torch.optim.SGD(model.parameters(), 0.1)
        for _ in trial.epochs(model=model, optimizer=optimizer):
            optimizer.add_param_group({"params": nn.Linear(1, 1).parameters()})
            trial.report({"val_loss": 0})

    worker = one_trial(2)
    worker.attempt(train, pause_at=1)
    with pytest.raises(rung.RungError, match="'optimizer' gained parameters that belong to no"):
        worker.attempt(train)


@pytest.mark.parametrize("with_optimizer", [False, True])
def test_a_checkpoint_of_version_0_1_resumes(one_trial, with_optimizer):
    def train(trial):
        for _ in trial.epochs(model=model, optimizer=optimizer if with_optimizer else None):
            trial.report({"val_loss": model.bias, "lr": optimizer.param_groups[0]["lr"]})

    model, saved, worker = nn.Linear(1, 1), nn.Linear(1, 1), one_trial(2)
    optimizer = torch.optim.SGD(model.parameters(), 0.1)
    worker.reports.append({"metrics": {}})
    torch.save(saved.state_dict(), worker.checkpoint(1) / "weights.pt")
    if with_optimizer:
        states = {"optimizer": torch.optim.SGD(saved.parameters(), 0.5).state_dict()}
        torch.save(states, worker.checkpoint(1) / "state.pt")
    worker.attempt(train)
    expected = {"val_loss": saved.bias.item(), "lr": 0.5 if with_optimizer else 0.1}
    assert worker.reports[1]["metrics"] == expected


class Noise(torch.utils.data.Dataset):
    def __len__(self):
        return 1

    def __getitem__(self, index):
        return torch.rand(1)


def test_what_persistent_workers_draw_is_the_same_after_a_pause(assert_resumes_exactly):
    def train(trial):
        loader = DataLoader(Noise(), num_workers=1, persistent_workers=True)
        for _ in trial.epochs(model=nn.Linear(1, 1), loaders=[loader]):
            trial.report({"val_loss": next(iter(loader))})

    assert len(set(assert_resumes_exactly(train).column())) == 4


def test_state_from_a_gpu_goes_to_the_trials_device_and_the_rest_stays(one_trial, monkeypatch):
    class State:
        def state_dict(self):
            return {"average": torch.ones(100), "step": torch.ones(1)}

        def load_state_dict(self, state):
            devices.update({name: tensor.device.type for name, tensor in state.items()})

    def train(trial):
        for _ in trial.epochs(state=State()):
            trial.report({"val_loss": 0})

    devices, worker = {}, one_trial(2)
    with monkeypatch.context() as patch:  # The file then says what a GPU's would.
        patch.setattr(
            torch.serialization,
            "location_tag",
            lambda storage: "cuda:0" if storage.nbytes() > 4 else "cpu",
        )
        worker.attempt(train, pause_at=1)
    worker.attempt(train, device="meta")
    assert devices == {"average": "meta", "step": "cpu"}


@pytest.mark.parametrize(
    ("saved", "own", "gpus", "expected"),
    [
        ("cpu", "cuda:1", 2, "cpu"),
        ("cuda:0", "cuda:1", 2, "cuda:1"),
        ("cuda:1", "cuda:0", 2, "cuda:1"),
        ("cuda:1", "cuda:2", 4, "cuda:3"),
        ("cuda:1", "cuda:0", 1, "cuda:0"),
        ("cuda:0", "cpu", 0, "cpu"),
    ],
)
def test_each_rank_restores_to_its_own_gpus(saved, own, gpus, expected):
    assert device_for(saved, own, gpus) == expected
