"""`rung-trainer check`, which `rung check` and `rung run` ask before anything trains."""

import json
import subprocess

import pytest
import torch

from trainer.problems import make_problem


def check(*trainers, **fields):
    request = {"trainers": trainers, "seed": 0, "ranks": 1, "gpus": 0, "max_epochs": 3} | fields
    done = subprocess.run(
        ["rung-trainer", "check"], input=json.dumps(request), capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_a_good_section_is_described_without_allocating_its_weights(tmp_path):
    problem = make_problem(tmp_path)
    huge = [{"repeat": {"times": 500, "layers": [{"linear": 40_000}]}}, {"linear": 3}]
    answer = check(problem.trainer(), problem.trainer(huge))
    assert answer["metrics"] == [
        *("train_loss", "val_loss", "val_accuracy", "val_auc", "val_f1", "parameters")
    ]
    assert answer["data_files"] == [
        file for part in problem.data.values() for file in part.values()
    ]
    assert "53 training and 20 validation rows" in answer["summary"]
    assert "preprocessing" in answer


@pytest.mark.parametrize(
    ("change", "pointer", "hint"),
    [
        ({"batchsize": 4}, "/batchsize", "did you mean 'batch_size'"),
        ({"model": [{"linear": 5}, "relu"]}, "/model/0", "3 classes; end it with {linear: 3}"),
        ({"model": [{"reshape": [2, 3]}, {"linear": 3}]}, "/model/1", "put flatten before"),
        ({"optimizer": {"type": "adam", "momentum": 0.9}}, "/optimizer/momentum", "unknown key"),
        ({"optimizer": {"type": "adam", "betas": [0.9, 1]}}, "/optimizer/betas/1", "below 1"),
        ({"optimizer": {"type": "sgd", "nesterov": True}}, "/optimizer/nesterov", "momentum"),
        ({"schedule": "step"}, "/schedule", "needs step_size"),
        ({"loss": "mse"}, "/loss", "the same in every trial"),
        ({"device": "cuda"}, "/device", "resources: {gpus: 1}"),
    ],
)
def test_a_fault_in_any_probe_is_located(tmp_path, change, pointer, hint):
    trainer = make_problem(tmp_path).trainer()
    error = check(trainer, trainer | change)["error"]
    assert (error["probe"], error["pointer"]) == (1, pointer)
    assert hint in error["message"]


def test_an_embedding_must_cover_the_data(tmp_path):
    model = [{"embedding": {"num_embeddings": 10, "embedding_dim": 2}}, "flatten", {"linear": 3}]
    error = check(make_problem(tmp_path, tokens=11).trainer(model))["error"]
    assert "use 11 or more" in error["message"]


def test_initial_weights_must_fit_every_probe(tmp_path):
    problem = make_problem(tmp_path)
    torch.save(torch.nn.Sequential(torch.nn.Linear(6, 3)).state_dict(), tmp_path / "initial.pt")
    trainers = problem.trainer([{"linear": 3}]), problem.trainer()
    error = check(*trainers, init_weights=str(tmp_path / "initial.pt"))["error"]
    assert error["probe"] == 1
    assert "'0.weight' of shape [3, 6], but the model's is [12, 6]" in error["message"]


@pytest.mark.skipif(torch.version.cuda is not None, reason="this LibTorch has CUDA")
def test_a_build_without_cuda_refuses_gpus(tmp_path):
    assert "no CUDA" in check(make_problem(tmp_path).trainer(), gpus=0.5)["error"]["message"]
