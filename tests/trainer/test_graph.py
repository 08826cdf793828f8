"""The step that a GPU replays as a graph, replayed here from a tape; see taped_graphs.cc."""

import pytest

from trainer.problems import assert_close, make_problem
from trainer.stand_in import Ranks

SGD = {"type": "sgd", "lr": 0.05, "momentum": 0.9, "dampening": 0.2}
COSINE = {"type": "cosine", "warmup_epochs": 1}
ACTIVATIONS = ["relu", "leaky_relu", "elu", "gelu", "silu", "mish", "softplus", "tanh", "sigmoid"]
# On the CPU, dropout is one of LibTorch's operators only in bfloat16.
WITH_DROPOUT = {"model": [{"linear": 16}, "dropout", {"linear": 3}], "precision": "bfloat16"}
CNN = [
    {"reshape": [1, 8, 8]},
    {"conv2d": {"out_channels": 4, "kernel_size": 3, "padding": "same"}},
    "batch_norm",
    {"max_pool": 2},
    {"avg_pool": 2},
    "flatten",
    "layer_norm",
    {"linear": 3},
]
TEXT = [
    {"embedding": {"num_embeddings": 11, "embedding_dim": 8, "padding_idx": 0}},
    {"conv1d": {"out_channels": 4, "kernel_size": 2}},
    {"max_pool": 2},
    "flatten",
    {"linear": 3},
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("graph")


@pytest.fixture(scope="module")
def warm(folder):
    with Ranks(folder, command=["rung-taped-trainer"]) as ranks:
        yield ranks


@pytest.fixture
def ranks(warm, folder):
    (folder / "replays").write_text("")
    warm.warnings.clear()
    return warm


def replays(folder):
    return len((folder / "replays").read_text())


def assert_equals_eager(ranks, trainer, epochs=3):
    replayed, eager = (ranks.train(trainer | {"fast_step": fast}, epochs) for fast in (True, False))
    assert_close(replayed[-1].weights, eager[-1].weights, tolerance=0)
    assert [each.metrics for each in replayed] == [each.metrics for each in eager]


@pytest.mark.parametrize(
    ("problem", "settings"),
    [
        ({}, {"schedule": COSINE, "clip_grad_norm": 0.3}),
        ({}, {"optimizer": SGD, "schedule": {"type": "step", "step_size": 1}}),
        ({}, {"optimizer": {"type": "sgd", "lr": 0.1}, "shuffle": False}),
        ({}, {"optimizer": {"type": "adam", "amsgrad": True, "weight_decay": 0.1}}),
        ({}, {"loss": {"type": "cross_entropy", "class_weights": "balanced"}}),
        *(({"loss": loss}, {}) for loss in ("mse", "mae", "huber", "bce")),
        ({}, {"model": [{"linear": 8}, *ACTIVATIONS, {"linear": 3}]}),
        ({}, WITH_DROPOUT),
        ({"shape": (8, 8)}, {"model": CNN}),
        ({"shape": (5,), "tokens": 11}, {"model": TEXT}),
    ],
    ids=lambda each: str(each)[:60],
)
def test_replayed_steps_equal_eager_ones_bit_for_bit(ranks, folder, problem, settings):
    assert_equals_eager(ranks, make_problem(folder, **problem).trainer(**settings))
    assert ranks.warnings == []
    # Each epoch has three whole batches. The trial's first step is eager, and two are a check.
    assert replays(folder) == 3 * 3 - 1 + 2


def test_a_batch_larger_than_the_data_is_replayed_too(ranks, folder):
    assert_equals_eager(ranks, make_problem(folder).trainer(batch_size=1000, optimizer=SGD))
    assert (ranks.warnings, replays(folder)) == ([], 3 - 1 + 1)


def test_an_epoch_of_over_a_million_rows_goes_in_stretches(ranks, folder):
    problem = make_problem(folder, shape=(1,))
    trainer = problem.trainer([{"linear": 3}], batch_size=300_000, schedule=COSINE)
    trainer["data"] = problem.data | {"samples_per_epoch": 1_600_000}
    assert_equals_eager(ranks, trainer, epochs=1)
    assert (ranks.warnings, replays(folder)) == ([], 5 - 1 + 2)


@pytest.mark.parametrize("settings", [WITH_DROPOUT, {"optimizer": SGD}], ids=["dropout", "sgd"])
def test_a_pause_changes_nothing(ranks, folder, settings):
    trainer = make_problem(folder).trainer(schedule=COSINE, **settings)
    straight = ranks.train(trainer, 4)[-1]
    resumed = ranks.train(trainer, 4, resume=ranks.train(trainer, 4, pause_at=2)[-1])[-1]
    assert_close(resumed.weights, straight.weights, tolerance=0)
    assert resumed.metrics == straight.metrics
    assert ranks.warnings == [] and replays(folder) > 0


def test_a_graph_that_differs_is_dropped_with_a_warning(ranks, folder):
    # In float32 the host draws dropout's mask, so the tape keeps the first.
    trainer = make_problem(folder).trainer(**WITH_DROPOUT | {"precision": "float32"})
    assert_equals_eager(ranks, trainer)
    (warning,) = ranks.warnings
    assert "run eagerly" in warning and "other weights" in warning
    assert replays(folder) == 2


def test_data_that_does_not_fit_on_the_device_is_trained_on_eagerly(ranks, folder):
    assert_equals_eager(ranks, make_problem(folder, shape=(1000,)).trainer())
    assert replays(folder) == 0


def test_several_ranks_train_eagerly(ranks, folder):
    trainer = make_problem(folder).trainer()
    with Ranks(folder, 2, command=["rung-taped-trainer"]) as two:
        together = two.train(trainer, 2)[-1]
    assert replays(folder) == 0
    assert_close(together.weights, ranks.train(trainer, 2)[-1].weights)
