"""safetensors deletes a file that it cannot finish, so a full disk has room again afterwards."""

import json
import sys

import cloudpickle
import pytest
import transformers

import rung
from harness import rung as run_rung
from harness import tmpfs
from huggingface import bert
from rung.huggingface import fit

pytestmark = pytest.mark.filterwarnings("ignore")

ONE_EPOCH = {"type": "none", "max_epochs": 1}
SCRIPT = """
import sys
import numpy
from safetensors.numpy import save_file

save_file({"weight": numpy.ones(128_000_000, "uint8")}, sys.argv[1])
print("val_loss=0.5")
"""


@pytest.fixture
def disk(tmp_path):
    return tmp_path / "disk"


@pytest.fixture(autouse=True)
def remount(tmp_path, disk, monkeypatch):
    """The disk starts with 100 MB, where each test's weights take 128."""
    monkeypatch.chdir(tmp_path)
    with tmpfs(disk, "size=100m") as remount:
        yield remount


def write_sweep(folder, weights, fork=True):
    (folder / "train.py").write_text(SCRIPT)
    script = {"run": [sys.executable, "train.py", str(weights)], "fork": fork}
    keys = {"script": script, "trials": 1, "space": {}, "scheduler": ONE_EPOCH}
    (folder / "sweep.yaml").write_text(json.dumps(keys))
    return folder / "sweep.yaml"


def states(folder):
    return [trial["state"] for trial in rung.Sweep(folder).trials()]


def test_a_trainer_s_sweep_stops_and_fails_no_trial(disk, remount):
    def train(trial):
        config = transformers.BertConfig(**{**bert.CONFIG, "vocab_size": 4_000_000})
        model = transformers.BertForSequenceClassification(config)
        fit(bert.trainer(lambda: model, num_train_epochs=0.2, optim="sgd"), trial)

    for module in (bert, sys.modules[__name__]):
        cloudpickle.register_pickle_by_value(module)
    with pytest.raises(rung.RungError, match="No space left"):
        rung.run(train, dir=disk / "sweep", cpus=1, metric="eval_loss", scheduler=ONE_EPOCH)
    remount("size=200m")
    rung.Sweep(disk / "sweep").resume(cpus=1)
    assert states(disk / "sweep") == ["completed"]


@pytest.mark.parametrize("fork", [True, False])
def test_a_script_s_sweep_stops_and_fails_no_trial(tmp_path, disk, remount, fork):
    file = write_sweep(tmp_path, "model.safetensors", fork)
    stopped = run_rung("run", file, "--dir", disk / "sweep", status=1)
    assert "No space left" in stopped.stderr and states(disk / "sweep") != ["failed"]
    remount("size=400m")
    run_rung("resume", disk / "sweep")
    assert states(disk / "sweep") == ["completed"]


def test_another_disk_costs_only_the_script_s_trial(tmp_path, disk):
    file = write_sweep(tmp_path, disk / "model.safetensors")
    run_rung("run", file, "--dir", tmp_path / "sweep", status=1)
    (trial,) = rung.Sweep(tmp_path / "sweep").trials()
    assert trial["state"] == "failed" and "No space left" in trial["error"]
