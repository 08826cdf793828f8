"""The built-in trainer against Python's PyTorch, and each fast path against the plain one."""

import contextlib
import copy
import math

import pytest
import torch
from sklearn import metrics as judge
from torch import nn
from torch.nn import functional

from trainer.problems import MLP, assert_close, make_problem
from trainer.stand_in import Ranks

LOSSES = {
    "cross_entropy": functional.cross_entropy,
    "mse": functional.mse_loss,
    "mae": functional.l1_loss,
    "huber": functional.huber_loss,
    "bce": functional.binary_cross_entropy_with_logits,
}
OPTIMIZERS = {"sgd": torch.optim.SGD, "adam": torch.optim.Adam, "adamw": torch.optim.AdamW}
SGD = {"type": "sgd", "lr": 0.05, "momentum": 0.9}
ACTIVATIONS = {
    "relu": nn.ReLU,
    "leaky_relu": nn.LeakyReLU,
    "elu": nn.ELU,
    "gelu": nn.GELU,
    "silu": nn.SiLU,
    "mish": nn.Mish,
    "softplus": nn.Softplus,
    "tanh": nn.Tanh,
    "sigmoid": nn.Sigmoid,
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("numerics")


@pytest.fixture(scope="module")
def ranks(folder):
    """Warm groups by size, so every test also shows that no trial leaks into the next."""
    torch.set_num_threads(1)
    with contextlib.ExitStack() as stack:
        yield {size: stack.enter_context(Ranks(folder, size)) for size in (1, 2, 3)}


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def mlp():
    return nn.Sequential(nn.Linear(6, 12), nn.Tanh(), nn.Linear(12, 3))


def evaluate(module, problem):
    x, y = problem.validation
    with torch.no_grad():
        outputs = module.eval()(x)
    metrics = {"val_loss": LOSSES[problem.loss](outputs, y).item()}
    metrics["parameters"] = sum(each.numel() for each in module.parameters())
    if problem.loss in ("mse", "mae", "huber"):
        return metrics | {
            "val_mae": judge.mean_absolute_error(y, outputs),
            "val_rmse": judge.root_mean_squared_error(y, outputs),
            "val_r2": judge.r2_score(y, outputs),
        }
    guesses = outputs > 0 if problem.loss == "bce" else outputs.argmax(1)
    scores = outputs.sigmoid() if problem.loss == "bce" else outputs.softmax(1)
    return metrics | {
        "val_accuracy": (guesses == y).double().mean().item(),
        "val_auc": judge.roc_auc_score(y, scores, multi_class="ovr"),
        "val_f1": judge.f1_score(y, guesses, average="macro"),
    }


def train_in_python(module, problem, trainer, epochs, factor=lambda step: 1, size=1):
    """Trains on unshuffled batches, as DDP on `size` ranks would. Returns the last epoch's loss."""
    options = dict(trainer["optimizer"])
    optimizer = OPTIMIZERS[options.pop("type")](module.train().parameters(), **options)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, factor)
    for _ in range(epochs):
        total = 0
        for x, y in zip(*(tensor.split(trainer["batch_size"]) for tensor in problem.train)):
            optimizer.zero_grad()
            for rank, (inputs, targets) in enumerate(
                zip(x.tensor_split(size), y.tensor_split(size))
            ):
                # Only rank 0's buffers last.
                buffers = copy.deepcopy(dict(module.named_buffers())) if rank else {}
                outputs = torch.func.functional_call(module, buffers, inputs)
                loss = LOSSES[problem.loss](outputs, targets) * len(inputs)
                (loss / len(x)).backward()
                total += loss.item()
            if "clip_grad_norm" in trainer:
                nn.utils.clip_grad_norm_(module.parameters(), trainer["clip_grad_norm"])
            optimizer.step()
            schedule.step()
    return total / len(problem.train[0])


def assert_matches_python(group, module, problem, trainer, **reference):
    initial = group.new_checkpoint() / "initial.pt"
    torch.save(module.state_dict(), initial)
    last = group.train(trainer | {"shuffle": False}, 3, init_weights=str(initial))[-1]
    train_loss = train_in_python(module, problem, trainer, 3, size=group.size, **reference)
    assert_close(last.weights, module.state_dict())
    expected = evaluate(module, problem) | {"train_loss": train_loss}
    assert last.metrics == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(
    "optimizer",
    [
        {"type": "sgd"},
        {"type": "sgd", "lr": 0.1, "momentum": 0.8, "dampening": 0.2, "weight_decay": 0.1},
        {"type": "sgd", "lr": 0.1, "momentum": 0.9, "nesterov": True},
        {"type": "adam"},
        {"type": "adam", "lr": 0.01, "weight_decay": 0.1, "betas": [0.8, 0.9], "amsgrad": True},
        {"type": "adamw"},
        {"type": "adamw", "lr": 0.02, "weight_decay": 0.3, "eps": 1e-3, "amsgrad": True},
    ],
    ids=str,
)
@pytest.mark.parametrize("size", [1, 2])
def test_each_optimizer_matches_pytorch(ranks, folder, optimizer, size):
    problem = make_problem(folder)
    assert_matches_python(ranks[size], mlp(), problem, problem.trainer(optimizer=optimizer))


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("fast_step", [True, False])
def test_each_loss_matches_pytorch(ranks, folder, loss, fast_step):
    problem = make_problem(folder, loss=loss)
    trainer = problem.trainer(optimizer=SGD, fast_step=fast_step)
    assert_matches_python(ranks[2], mlp(), problem, trainer)


@pytest.mark.parametrize("fast_step", [True, False])
@pytest.mark.parametrize(
    ("given", "weights"),
    [({"1": 4, "2": 0.5}, [1, 4, 0.5]), ("balanced", [53 / 54, 53 / 54, 53 / 51])],
)
def test_class_weights_multiply_each_rows_loss(
    ranks, folder, monkeypatch, fast_step, given, weights
):
    def weighted(outputs, y):
        return functional.cross_entropy(outputs, y, torch.tensor(weights), reduction="none").mean()

    monkeypatch.setitem(LOSSES, "cross_entropy", weighted)
    problem = make_problem(folder)
    loss = {"type": "cross_entropy", "class_weights": given}
    trainer = problem.trainer(optimizer=SGD, fast_step=fast_step, loss=loss)
    assert_matches_python(ranks[2], mlp(), problem, trainer)


@pytest.mark.parametrize(("loss", "size"), [("bce", 1), ("bce", 3), ("cross_entropy", 2)])
def test_with_two_classes_the_second_is_positive_and_ties_count_half(ranks, folder, loss, size):
    x, y = torch.randint(4, (2, 61)).float()
    y = (x + y > 3).long()
    rows = "".join(f"{a},{['no', 'yes'][b]}\n" for a, b in zip(x.tolist(), y.tolist()))
    (folder / "ties.csv").write_text("x,y\n" + rows)
    files = {"csv": "ties.csv", "target": "y"}
    trainer = {
        "data": {"train": files, "validation": files, "standardize": False},
        "model": [{"linear": "auto"}],
        "loss": {"type": loss, "class_weights": {"yes": 3}},
        "optimizer": {"type": "sgd", "lr": 0.5},
    }
    last = ranks[size].train(trainer, 20)[-1]
    logits = functional.linear(x[:, None], *last.weights.values())
    scores = logits[:, 0].sigmoid() if loss == "bce" else logits.softmax(1)[:, 1]
    expected = {
        "val_auc": judge.roc_auc_score(y, scores),
        "val_f1": judge.f1_score(y, scores > 0.5),
        "val_loss": functional.binary_cross_entropy(scores, y.float(), 1.0 + 2 * y).item(),
    }
    assert 0.5 < expected["val_auc"] < 1
    assert {name: last.metrics[name] for name in expected} == pytest.approx(expected, abs=1e-6)


def test_a_trial_may_stop_before_its_schedule_ends(ranks, folder):
    trainer = make_problem(folder).trainer(schedule="cosine")
    short = ranks[1].train(trainer | {"stop_epoch": 2}, 4)
    assert [epoch.last for epoch in short] == [False, True]
    assert short[-1].metrics == ranks[1].train(trainer, 4)[1].metrics


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_each_activation_matches_pytorch(ranks, folder, name):
    problem = make_problem(folder)
    module = nn.Sequential(nn.Linear(6, 12), ACTIVATIONS[name](), nn.Linear(12, 3))
    trainer = problem.trainer([{"linear": 12}, name, {"linear": 3}], optimizer=SGD)
    assert_matches_python(ranks[1], module, problem, trainer)


@pytest.mark.parametrize(
    ("schedule", "factor"),
    [
        ({"type": "constant", "warmup_epochs": 1.5}, lambda step: min(1, (step + 1) / 6)),
        ({"type": "step", "step_size": 2, "gamma": 0.5}, lambda step: 0.5 ** (step // 8)),
        (
            {"type": "cosine", "warmup_epochs": 1, "final_factor": 0.2},
            lambda step: (
                (step + 1) / 4 if step < 4 else 0.6 + 0.4 * math.cos((step - 4) / 8 * math.pi)
            ),
        ),
    ],
)
def test_schedules_and_clipping_match_pytorch(ranks, folder, schedule, factor):
    problem = make_problem(folder)
    trainer = problem.trainer(optimizer=SGD, schedule=schedule, clip_grad_norm=0.3)
    for size in (1, 3):
        assert_matches_python(ranks[size], mlp(), problem, trainer, factor=factor)


@pytest.mark.parametrize(("size", "transport"), [(1, "auto"), (2, "auto"), (2, "gloo")])
def test_a_cnn_and_its_buffers_match_pytorchs_ddp(ranks, folder, size, transport):
    problem = make_problem(folder, shape=(12, 12))
    pairs = [
        ({"reshape": [1, 12, 12]}, nn.Unflatten(1, (1, 12))),
        (
            {"conv2d": {"out_channels": 4, "kernel_size": [3, 5], "padding": "same"}},
            nn.Conv2d(1, 4, (3, 5), padding="same"),
        ),
        ("batch_norm", nn.BatchNorm2d(4)),
        ({"max_pool": 2}, nn.MaxPool2d(2)),
        (
            {"conv2d": {"out_channels": 6, "kernel_size": 2, "dilation": 2, "groups": 2}},
            nn.Conv2d(4, 6, 2, dilation=2, groups=2),
        ),
        ({"avg_pool": {"kernel_size": 3, "stride": 2, "padding": 1}}, nn.AvgPool2d(3, 2, 1)),
        ("flatten", nn.Flatten()),
        ("layer_norm", nn.LayerNorm(24)),
        ({"linear": {"out_features": 3, "bias": False}}, nn.Linear(24, 3, bias=False)),
    ]
    layers, modules = zip(*pairs)
    trainer = problem.trainer(layers, optimizer=SGD | {"lr": 0.01}, transport=transport)
    assert_matches_python(ranks[size], nn.Sequential(*modules), problem, trainer)


def test_an_embedding_and_1d_layers_match_pytorch(ranks, folder):
    problem = make_problem(folder, shape=(5,), tokens=11)
    pairs = [
        (
            {"embedding": {"num_embeddings": 11, "embedding_dim": 16, "padding_idx": 0}},
            nn.Embedding(11, 16, padding_idx=0),
        ),
        ({"conv1d": {"out_channels": 4, "kernel_size": 2, "stride": 2}}, nn.Conv1d(5, 4, 2, 2)),
        ({"batch_norm": {"momentum": 0.3, "affine": False}}, nn.BatchNorm1d(4, 1e-5, 0.3, False)),
        ({"max_pool": 2}, nn.MaxPool1d(2)),
        ({"avg_pool1d": 2}, nn.AvgPool1d(2)),
        ({"linear": 5}, nn.Linear(2, 5)),
        ("flatten", nn.Flatten()),
        ({"linear": 3}, nn.Linear(20, 3)),
    ]
    layers, modules = zip(*pairs)
    trainer = problem.trainer(layers, optimizer=SGD)
    assert_matches_python(ranks[1], nn.Sequential(*modules), problem, trainer)


@pytest.mark.parametrize("transport", ["auto", "gloo"])
@pytest.mark.parametrize("size", [2, 3])
@pytest.mark.parametrize("rows", [(53, 20), (49, 3)], ids=["uneven", "empty"])
@pytest.mark.parametrize("fast_step", [True, False])
def test_ranks_match_one_rank_on_uneven_and_empty_shards(
    ranks, folder, size, transport, rows, fast_step
):
    trainer = make_problem(folder, rows=rows).trainer(transport=transport, fast_step=fast_step)
    alone, together = ranks[1].train(trainer, 3)[-1], ranks[size].train(trainer, 3)[-1]
    assert_close(together.weights, alone.weights)
    assert together.metrics == pytest.approx(alone.metrics, abs=1e-5)


def test_ranks_without_any_rows_finish_training_and_validation(ranks, folder):
    problem = make_problem(folder, loss="mse", rows=(2, 1))
    layers = [{"linear": 4}, "batch_norm", {"linear": 3}]
    last = ranks[3].train(problem.trainer(layers), 2)[-1]
    assert (last.samples["train_loss"], last.samples["val_loss"]) == ([1, 1, 0], [1, 0, 0])
    assert math.isfinite(last.metrics["val_loss"])


def test_a_rank_with_no_slice_of_a_tiny_model_still_takes_part(ranks, folder):
    problem = make_problem(folder, shape=(2,))
    trainer = problem.trainer([{"linear": 3}], clip_grad_norm=0.1)
    assert_matches_python(ranks[3], nn.Sequential(nn.Linear(2, 3)), problem, trainer)


@pytest.mark.parametrize("size", [1, 2, 3])
def test_499_validation_samples_count_once_and_the_weights_give_the_metric(ranks, folder, size):
    problem = make_problem(folder, rows=(53, 499))
    layers = [{"linear": 12}, "batch_norm", "dropout", {"linear": 3}]
    module = nn.Sequential(nn.Linear(6, 12), nn.BatchNorm1d(12), nn.Dropout(), nn.Linear(12, 3))
    epochs = ranks[size].train(problem.trainer(layers), 2)
    assert len(epochs) == 2
    for epoch in epochs:
        module.load_state_dict(epoch.weights, strict=True)
        del epoch.metrics["train_loss"]
        assert epoch.metrics == pytest.approx(evaluate(module, problem), abs=1e-6)
        assert size == 1 or sum(epoch.samples["val_loss"]) == 499


@pytest.mark.parametrize("p", [0, 0.8, 1])
def test_the_fast_step_matches_autograd_with_dropout_and_sparse_gradients(ranks, folder, p):
    problem = make_problem(folder, shape=(10, 30))
    block = [{"linear": 260}, "relu", {"dropout": p}]
    layers = ["dropout", "flatten", {"repeat": {"times": 2, "layers": block}}, {"linear": 3}]
    fast, plain = (
        ranks[1].train(problem.trainer(layers, optimizer=SGD, fast_step=choice), 2)[-1]
        for choice in (True, False)
    )
    assert_close(fast.weights, plain.weights)
    assert fast.metrics == pytest.approx(plain.metrics, abs=1e-5)


@pytest.mark.parametrize(
    ("size", "settings"),
    [
        (1, {}),
        (2, {}),
        (3, {"optimizer": SGD, "clip_grad_norm": 0.5}),
        (3, {"transport": "gloo"}),
        (2, {"precision": "bfloat16"}),
        (2, {"model": [{"linear": 8}, "batch_norm", "dropout", {"linear": 3}]}),
    ],
    ids=str,
)
def test_a_resumed_trial_equals_an_undisturbed_one_bit_for_bit(ranks, folder, size, settings):
    problem = make_problem(folder, shape=(300,))
    layers = [{"linear": 72}, "relu", "dropout", {"linear": 3}]
    trainer = problem.trainer(layers, schedule={"type": "cosine", "warmup_epochs": 1}) | settings
    trainer["data"] = problem.data | {"samples_per_epoch": 35}
    straight = ranks[size].train(trainer, 4)[-1]
    paused = ranks[size].train(trainer, 4, pause_at=2)[-1]
    ranks[size].train(trainer, 1, seed=8)
    resumed = ranks[size].train(trainer, 4, resume=paused)
    assert [epoch.number for epoch in resumed] == [3, 4]
    assert_close(resumed[-1].weights, straight.weights, tolerance=0)
    assert resumed[-1].metrics == straight.metrics


def test_a_finished_trial_can_be_trained_further(ranks, folder):
    trainer = make_problem(folder).trainer()
    further = ranks[1].train(trainer, 4, resume=ranks[1].train(trainer, 2)[-1])[-1]
    assert_close(further.weights, ranks[1].train(trainer, 4)[-1].weights, tolerance=0)


def test_bfloat16_trains_near_float32_and_saves_float32(ranks, folder):
    problem = make_problem(folder)
    exact, rounded = (
        ranks[1].train(problem.trainer(MLP, optimizer=SGD, precision=precision), 2)[-1]
        for precision in ("float32", "bfloat16")
    )
    assert_close(rounded.weights, exact.weights, tolerance=0.02)
    assert (rounded.weights["0.weight"] - exact.weights["0.weight"]).abs().max() > 1e-6


def test_initial_weights_follow_the_seed_and_pytorchs_distribution(ranks, folder):
    trainer = make_problem(folder).trainer(optimizer={"type": "sgd", "lr": 0})
    torch.manual_seed(41)
    assert_close(ranks[2].train(trainer, 1, seed=41)[0].weights, mlp().state_dict(), 1e-7)


def test_a_diverging_trial_reports_nan_and_the_process_goes_on(ranks, folder):
    problem = make_problem(folder, loss="mse")
    diverging = problem.trainer([{"linear": 8}, {"linear": 3}], optimizer=SGD | {"lr": 1e9})
    assert ranks[1].train(diverging, 2)[-1].metrics["val_loss"] == "nan"
    assert math.isfinite(ranks[1].train(problem.trainer(), 1)[-1].metrics["val_loss"])
