"""What only real GPUs can show. `./dev test-gpu` runs it; `./dev test` does not."""

import sys

import numpy as np
import pytest
import torch

from harness import ROOT, rung
from sweeps.toy import Sweep, epochs

DIGITS = ROOT / "examples/digits/digits.csv"
GPUS = torch.cuda.device_count()
two_gpus = pytest.mark.skipif(GPUS == 1, reason="NCCL needs a GPU for each rank")


def train(home, name, resources, **settings):
    trainer = {
        "data": {"train": {"csv": str(DIGITS), "target": "label"}, "validation": 0.2},
        "model": [{"linear": 64}, "relu", {"linear": 10}],
        "loss": "cross_entropy",
        "optimizer": {"type": "adamw", "lr": 0.003},
        "batch_size": 64,
        "device": "cuda" if resources.get("gpus") else "cpu",
        **settings,
    }
    sweep = Sweep(home, name, trainer=trainer, resources=resources, scheduler=epochs(3))
    sweep.run()
    return sweep


def losses(sweep):
    return [row["metrics"]["val_loss"] for row in sweep.metrics()]


def assert_saved_for_the_cpu(sweep):
    weights = torch.load(sweep.best()["weights"], weights_only=True)
    assert {tensor.device.type for tensor in weights.values()} == {"cpu"}


@pytest.fixture(scope="module")
def on_cpu(tmp_path_factory):
    assert GPUS > 0, "PyTorch finds no GPU; check nvidia-smi and CUDA_VISIBLE_DEVICES"
    sweep = train(tmp_path_factory.mktemp("cpu"), "cpu", {})
    sweep.resume("--trial", 0, "--epochs", 4)
    return sweep


@pytest.mark.parametrize(
    ("resources", "settings", "tolerance"),
    [
        pytest.param({"gpus": 1}, {}, 0.02, id="one GPU"),
        pytest.param({"gpus": 1}, {"precision": "bfloat16"}, 0.1, id="bfloat16"),
        pytest.param({"gpus": 0.5, "ranks": 2}, {}, 0.02, id="fractions"),
        pytest.param({"gpus": 1, "ranks": 2}, {}, 0.02, id="NCCL", marks=two_gpus),
    ],
)
def test_training_and_resuming_follow_the_cpu(on_cpu, tmp_path, resources, settings, tolerance):
    sweep = train(tmp_path, "gpu", resources, **settings)
    sweep.resume("--trial", 0, "--epochs", 4)
    assert losses(sweep) == pytest.approx(losses(on_cpu), rel=tolerance)
    assert_saved_for_the_cpu(sweep)


def test_predictions_match_the_cpu_s(on_cpu, tmp_path):
    def predict(device, **options):
        words = ["--input", DIGITS, "--out", tmp_path / f"{device}.npy", "--device", device]
        return rung("predict", on_cpu.dir, *words, **options)

    predict("cpu")
    predict("cuda")
    expected, actual = (np.load(tmp_path / f"{device}.npy") for device in ("cpu", "cuda"))
    np.testing.assert_allclose(actual, expected, atol=1e-3)
    assert predict(f"cuda:{GPUS}", status=None).returncode in (1, 2)


@pytest.mark.parametrize("ranks", [1, pytest.param(2, marks=two_gpus)])
def test_a_python_script_trains_with_ddp(on_cpu, tmp_path, ranks):
    sweep = Sweep(
        tmp_path,
        command=[sys.executable, str(ROOT / "examples/ddp/train.py")],
        space={"lr": 0.05, "channels": 8},
        resources={"gpus": 1, "ranks": ranks},
        scheduler=epochs(3),
    )
    sweep.run()
    assert losses(sweep)[-1] < losses(sweep)[0]
    assert_saved_for_the_cpu(sweep)


RESUMING = """
import rung, torch

class Average:
    def __init__(self, device):
        self.state = {"sum": torch.zeros(1, device=device), "random": torch.get_rng_state()}
    def state_dict(self): return self.state
    def load_state_dict(self, state): self.state = state

def train(trial):
    assert torch.cuda.memory_reserved(trial.device) < 2**28, "an earlier trial's cache is left"
    model, average = torch.nn.Linear(1, 1).to(trial.device), Average(trial.device)
    optimizer = torch.optim.Adam(model.parameters())
    for epoch in trial.epochs(model=model, optimizer=optimizer, average=average):
        model(average.state["sum"]).sum().backward()
        optimizer.step()
        average.state["sum"] += 1
        assert average.state["sum"].device == torch.device(trial.device)
        assert average.state["random"].is_cpu and optimizer.state[model.bias]["step"].is_cpu
        torch.empty(2**29, dtype=torch.uint8, device=trial.device)
        trial.report({"val_loss": average.state["sum"]})

rung.main(train)
"""


@pytest.mark.parametrize("ranks", [1, pytest.param(2, marks=two_gpus)])
def test_state_goes_back_to_its_device_and_the_cache_is_emptied(on_cpu, tmp_path, ranks):
    (tmp_path / "train.py").write_text(RESUMING)
    sweep = Sweep(
        tmp_path,
        command=[sys.executable, str(tmp_path / "train.py")],
        space={"x": {"uniform": [0, 1]}},
        trials=2,
        resources={"gpus": 1, "ranks": ranks},
        scheduler=epochs(1),
    )
    sweep.run()
    sweep.resume("--trial", 0, "--epochs", 2)
    assert losses(sweep) == [1, 1, 2]
