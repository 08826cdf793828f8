"""Each setting of the Trainer, with a pause at every report, against trainer.train() alone."""

import copy
import gc
import math

import peft
import pytest
import safetensors.torch
import tokenizers
import torch
import transformers
from transformers import EarlyStoppingCallback

import rung
from huggingface import bert
from python.conftest import OneTrial
from rung.huggingface import fit

pytestmark = pytest.mark.filterwarnings("ignore")

EVERY = 3
STEPS = {"max_steps": 14}


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True, scope="module")
def with_quick_collections():
    bert.trainer(bert.with_adapter)  # This imports most of what there is to collect.
    gc.freeze()  # The Trainer collects garbage at every start.
    yield
    gc.unfreeze()


def attempt(worker, make, steps=None, pause=False, **fields):
    """Returns the trial and its Trainer."""
    done, made = len(worker.reports), []
    if steps:
        fields.update(report_every=EVERY, step=done * EVERY, max_steps=steps, sweep_max_steps=steps)

    def train(trial):
        made.append(make())
        fit(made[0], trial)

    fields = {"metric": "eval_loss", **fields}
    return worker.attempt(train, pause_at=done + 1 if pause else None, **fields), made[0]


def with_old_names():
    """As from the file of bert-base-uncased, whose names save_pretrained would bring back."""
    bert.classifier().save_pretrained("old")
    state = safetensors.torch.load_file("old/model.safetensors")
    old = {name.replace("Norm.weight", "Norm.gamma"): each for name, each in state.items()}
    safetensors.torch.save_file(old, "old/model.safetensors", metadata={"format": "pt"})
    return transformers.BertForSequenceClassification.from_pretrained("old")


def with_seeded_collator():
    vocabulary = {
        word: number for number, word in enumerate(["[PAD]", "[MASK]", *"abcdefghijklmnopqr"])
    }
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizers.Tokenizer(tokenizers.models.WordLevel(vocabulary)),
        pad_token="[PAD]",
        mask_token="[MASK]",
    )
    return {
        "data_collator": transformers.DataCollatorForLanguageModeling(
            tokenizer, mlm_probability=0.5, seed=5
        )
    }


def with_two_adapters():
    """As TRL's trainers make of a PEFT model."""
    model = bert.with_adapter()
    model.add_adapter("ref", model.peft_config["default"])
    return model


def peaking():
    """The nearer an evaluation is to step 7, the better."""

    class Peak(transformers.TrainerCallback):
        def on_step_end(self, args, state, control, **parts):
            self.step = state.global_step

    peak = Peak()
    return {"callbacks": [peak], "compute_metrics": lambda _: {"peak": -abs(peak.step - 7)}}


def constant(_):
    return {"constant": 1.0, "by_class": [1, 2]}


def stopping():
    return {"callbacks": [EarlyStoppingCallback(3)], "compute_metrics": constant}


MASKED = {"model": bert.language_model, "parts": lambda: {"data_collator": bert.masking}}
WATCHED = {"metric_for_best_model": "constant", "eval_strategy": "steps", "eval_steps": 2}
# The number of reports, and the Trainer's settings. Those with max_steps are sweeps of steps.
CASES = {
    "epochs": (3, {"eval_strategy": "epoch"}),
    "epochs, never evaluated": (3, {}),
    "epochs, evaluated in steps": (3, {"eval_strategy": "steps", "eval_steps": 2}),
    "a part of an epoch": (2, {"num_train_epochs": 1.5}),
    "steps": (5, {**STEPS, "eval_strategy": "steps", "eval_steps": EVERY}),
    "steps, evaluated in epochs": (5, {**STEPS, "eval_strategy": "epoch", "eval_on_start": True}),
    "accumulation": (5, {**STEPS, "gradient_accumulation_steps": 2}),
    "a random collator, tied weights": (5, {**STEPS, **MASKED}),
    "workers": (2, {"max_steps": 5, "dataloader_num_workers": 1, **MASKED}),
    "group_by_length": (5, {**STEPS, "train_sampling_strategy": "group_by_length"}),
    "a stream": (5, {**STEPS, "parts": lambda: {"train_dataset": bert.Stream()}}),
    "early stopping": (3, {**STEPS, **WATCHED, "parts": stopping}),
    "a plateau": (
        5,
        {
            **STEPS,
            **WATCHED,
            "lr_scheduler_type": "reduce_lr_on_plateau",
            "lr_scheduler_kwargs": {"patience": 1},
            "parts": lambda: {"compute_metrics": constant},
        },
    ),
    "model_init": (3, {"parts": lambda: {"model": None, "model_init": bert.classifier}}),
    "bf16, NEFTune": (3, {"bf16": True, "neftune_noise_alpha": 5, "gradient_checkpointing": True}),
    "old names": (3, {"model": with_old_names}),
    "PEFT": (5, {**STEPS, "model": bert.with_adapter}),
    "two adapters": (3, {"model": with_two_adapters}),
    "a collator with a seed": (5, {**STEPS, **MASKED, "parts": with_seeded_collator}),
}


def losses(trainer, name):
    return [(entry["step"], entry[name]) for entry in trainer.state.log_history if name in entry]


@pytest.mark.parametrize(("reports", "settings"), CASES.values(), ids=CASES)
def test_pauses_change_nothing(reports, settings, tmp_path):
    plain = bert.trainer(**settings, save_strategy="no")
    plain.train()

    steps = settings.get("max_steps")
    worker = OneTrial(tmp_path / "trial", -(-steps // EVERY) if steps else 3)
    for _ in range(reports):
        trial, last = attempt(worker, lambda: bert.trainer(**settings), steps, pause=True)
    assert trial.finished and len(worker.reports) == reports
    bert.assert_same(last.model.state_dict(), plain.model.state_dict())
    for name in ("loss", "eval_loss", "learning_rate", "train_loss"):
        assert losses(last, name) == losses(plain, name)
    if steps:
        due = [*range(EVERY, plain.state.global_step, EVERY), plain.state.global_step]
        assert [report["step"] for report in worker.reports] == due
    if settings.get("model") is not bert.language_model:  # Each evaluation masks other words.
        assert worker.column("eval_loss")[-1] == plain.evaluate()["eval_loss"]
    assert not list(tmp_path.glob("trainer_output/*"))


def test_reports_have_the_mean_training_loss_and_no_timings(tmp_path):
    worker = OneTrial(tmp_path / "trial", 3)
    _, trainer = attempt(worker, lambda: bert.trainer(logging_strategy="epoch"))
    assert set(worker.reports[0]["metrics"]) == {"eval_loss", "train_loss"}
    assert worker.column("train_loss") == pytest.approx([x for _, x in losses(trainer, "loss")])
    assert worker.warnings() == []


class Scripted(torch.nn.Module):
    """Has the given losses, one for each step, and gradients of 0 until `diverges_at`."""

    def __init__(self, losses, diverges_at=None):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.zeros(()))
        self.losses, self.diverges_at, self.step = losses, diverges_at, 0

    def forward(self, input_ids, labels):
        if not self.training:
            return {"loss": torch.tensor(1.0)}
        self.step += 1
        if self.step == self.diverges_at:
            self.weight.register_hook(lambda gradient: gradient * math.nan)
        return {"loss": self.weight * 0 + self.losses[self.step - 1]}


@pytest.mark.parametrize(
    ("model", "train_loss", "eval_loss"),
    [
        (lambda: Scripted([3] * 9, diverges_at=5), [3, "nan", "nan"], [1, "nan", "nan"]),
        (lambda: Scripted([3] * 9, diverges_at=6), [3, "nan", "nan"], [1, "nan", "nan"]),
        (lambda: Scripted([2, math.nan, 4, *[math.inf] * 3, 1, 1, 1]), [3, "nan", 1], [1, 1, 1]),
    ],
    ids=["diverges", "diverges in a report's last step", "only some batches have no loss"],
)
def test_divergence_is_reported_as_nan(model, train_loss, eval_loss, tmp_path):
    worker = OneTrial(tmp_path / "trial", 3)
    attempt(worker, lambda: bert.trainer(model, max_steps=9), steps=9)
    assert (worker.column("train_loss"), worker.column("eval_loss")) == (train_loss, eval_loss)


BEST = {"load_best_model_at_end": True, "metric_for_best_model": "peak", "parts": peaking}
BEST_CASES = {
    "in epochs": {"eval_strategy": "epoch", "save_strategy": "epoch"},
    "between reports": {**STEPS, "eval_strategy": "steps", "eval_steps": 1, "save_steps": 1},
    "not saved": {**STEPS, "eval_strategy": "steps", "eval_steps": 1, "save_steps": 2},
    "PEFT": {"eval_strategy": "epoch", "save_strategy": "epoch", "model": bert.with_adapter},
}


@pytest.mark.parametrize("settings", BEST_CASES.values(), ids=BEST_CASES)
def test_the_best_model_is_loaded_at_the_end_across_pauses(settings, tmp_path):
    plain = bert.trainer(**BEST, **settings, output_dir="plain")
    plain.train()
    steps = settings.get("max_steps")
    worker = OneTrial(tmp_path / "trial", 5 if steps else 3)
    for _ in range(worker.max_epochs):
        _, last = attempt(worker, lambda: bert.trainer(**BEST, **settings), steps, pause=True)
    bert.assert_same(last.model.state_dict(), plain.model.state_dict())
    assert worker.column("eval_loss")[-1] != last.evaluate()["eval_loss"]
    assert worker.warnings() == [] and not list(tmp_path.glob("trainer_output/*"))


def test_a_repeat_trains_as_a_trainer_with_its_seed(tmp_path):
    plain = bert.trainer(seed=11, save_strategy="no")
    plain.train()
    worker = OneTrial(tmp_path / "trial", 3)
    for _ in range(3):
        _, last = attempt(worker, bert.trainer, pause=True, has_repeats=True, seed=11)
    bert.assert_same(last.model.state_dict(), plain.model.state_dict())


def test_persistent_workers_draw_the_same_after_a_pause(tmp_path):
    workers = {"dataloader_num_workers": 1, "dataloader_persistent_workers": True}
    make = lambda: bert.trainer(**MASKED, **workers, num_train_epochs=2)  # noqa: E731
    straight, paused = OneTrial(tmp_path / "straight", 2), OneTrial(tmp_path / "paused", 2)
    attempt(straight, make)
    for _ in range(2):
        attempt(paused, make, pause=True)
    assert paused.column("train_loss") == straight.column("train_loss")


def with_reference(reference, model=bert.classifier, **arguments):
    """Has what TRL's trainers have once they are built, and nothing to learn."""
    trainer = bert.trainer(model, learning_rate=0)
    trainer.ref_model = reference(trainer.model)
    vars(trainer.args).update(arguments)
    return trainer


def save_other_weights(state):
    torch.save(other := {name: each + 1 for name, each in state.items()}, "init.pt")
    return other


def test_a_reference_that_was_a_copy_gets_init_weights_and_keeps_them_over_a_pause(tmp_path):
    given = save_other_weights(bert.classifier().state_dict())
    make = lambda: with_reference(lambda model: copy.deepcopy(model).double())  # noqa: E731
    worker = OneTrial(tmp_path / "trial", 3)
    for fields in ({"init_weights": "init.pt"}, {}, {}):
        _, trainer = attempt(worker, make, pause=True, **fields)
        bert.assert_same(trainer.ref_model.float().state_dict(), given)

    own = bert.classifier()
    own.classifier.bias.data.fill_(5)
    make = lambda: with_reference(lambda _: copy.deepcopy(own))  # noqa: E731
    _, trainer = attempt(OneTrial(tmp_path / "own", 1), make, init_weights="init.pt")
    bert.assert_same(trainer.ref_model.state_dict(), own.state_dict())


def test_a_reference_adapter_gets_init_weights_and_keeps_them_over_a_pause(tmp_path):
    given = save_other_weights(peft.get_peft_model_state_dict(bert.with_adapter()))
    make = lambda: with_reference(lambda _: None, with_two_adapters)  # noqa: E731
    worker = OneTrial(tmp_path / "trial", 3)
    for fields in ({"init_weights": "init.pt"}, {}):
        _, trainer = attempt(worker, make, pause=True, **fields)
        for name in ("default", "ref"):
            bert.assert_same(
                peft.get_peft_model_state_dict(trainer.model, adapter_name=name), given
            )


def test_a_reference_that_follows_the_model_is_restored(tmp_path):
    def make():
        trainer = with_reference(copy.deepcopy, sync_ref_model=True)
        trainer.ref_model.classifier.bias.data.fill_(len(worker.reports) + 5)
        return trainer

    worker = OneTrial(tmp_path / "trial", 3)
    attempt(worker, make, pause=True)
    assert attempt(worker, make)[1].ref_model.classifier.bias.tolist() == [5, 5]


def test_a_reference_that_cannot_get_init_weights_is_refused(tmp_path):
    def refused(message, *parts, **arguments):
        with pytest.raises(rung.RungError, match=message):
            make = lambda: with_reference(lambda _: None, *parts, **arguments)  # noqa: E731
            attempt(OneTrial(tmp_path / "trial", 1), make, init_weights="init.pt")

    save_other_weights({})
    refused("with precompute_ref_log_probs", precompute_ref_log_probs=True)
    refused("no peft_config", bert.with_adapter)


def test_of_a_peft_model_only_the_adapter_is_saved(tmp_path):
    worker = OneTrial(tmp_path / "trial", 1)
    attempt(worker, lambda: bert.trainer(bert.with_adapter))
    assert "model.safetensors" not in worker.files()
    saved = safetensors.torch.load_file(worker.checkpoint(1) / "adapter_model.safetensors")
    assert all("lora_" in name or "classifier" in name for name in saved)
    loaded = peft.PeftModel.from_pretrained(bert.classifier(), worker.checkpoint(1))
    assert bert.trainer(lambda: loaded).evaluate()["eval_loss"] == worker.column("eval_loss")[0]


@pytest.mark.parametrize("schedule", ["linear", "constant", "reduce_lr_on_plateau"])
def test_a_child_trains_with_its_own_values(schedule, tmp_path):
    def trained(worker, pause=False, **values):
        settings = {"lr_scheduler_type": schedule, "metric_for_best_model": "loss", **values}
        make = lambda: bert.trainer(logging_steps=1, eval_strategy="epoch", **settings)  # noqa: E731
        return attempt(worker, make, pause=pause, inheritable=True)[1]

    own = {"learning_rate": 0.005, "weight_decay": 0.2}
    family = OneTrial(tmp_path / "family", 3)
    trained(family, pause=True, weight_decay=0.1)
    child, stranger = trained(family, **own), trained(OneTrial(tmp_path / "other", 3), **own)
    assert losses(child, "learning_rate")[5:] == losses(stranger, "learning_rate")[5:]
    assert child.optimizer.param_groups[0]["weight_decay"] == 0.2


@pytest.mark.parametrize("model", [bert.language_model, bert.with_adapter])
def test_init_weights_may_be_what_another_trial_saved(model, tmp_path):
    parts = MASKED["parts"] if model is bert.language_model else None
    first, second = OneTrial(tmp_path / "first", 1), OneTrial(tmp_path / "second", 1)
    _, trained = attempt(first, lambda: bert.trainer(model, parts))
    [saved] = first.checkpoint(1).glob("*.safetensors")
    torch.save(safetensors.torch.load_file(saved), "init.pt")
    still = lambda: bert.trainer(model, parts, learning_rate=0)  # noqa: E731
    _, started = attempt(second, still, init_weights="init.pt")
    bert.assert_same(started.model.state_dict(), trained.model.state_dict())

    torch.save({"other": torch.zeros(1)}, "init.pt")
    with pytest.raises(rung.RungError, match=r"(?s)init_weights .* does not fit"):
        attempt(OneTrial(tmp_path / "third", 1), still, init_weights="init.pt")


@pytest.mark.parametrize(
    "name", ["deepspeed", "fsdp", "auto_find_batch_size", "ignore_data_skip", "push_to_hub"]
)
def test_what_cannot_work_is_refused_by_name(name, tmp_path):
    trainer = bert.trainer()
    setattr(trainer.args, name, True)  # Afterwards, since some would need a package or the network.
    with pytest.raises(rung.RungError, match=f"the Trainer's {name} "):
        attempt(OneTrial(tmp_path, 3), lambda: trainer)


def test_other_misuses_are_refused(tmp_path):
    worker = OneTrial(tmp_path / "trial", 3)
    with pytest.raises(rung.RungError, match="no eval_dataset"):
        attempt(worker, lambda: bert.trainer(parts=lambda: {"eval_dataset": None}))
    with pytest.raises(rung.RungError, match="2 ranks and the Trainer 1"):
        attempt(worker, bert.trainer, world_size=2)
    with pytest.raises(rung.RungError, match=r"lacks 'val_loss'.* eval_loss"):
        attempt(worker, bert.trainer, metric="val_loss")
    with pytest.raises(rung.RungError, match="takes no resume_from_checkpoint"):
        worker.attempt(lambda trial: fit(bert.trainer(), trial, resume_from_checkpoint=True))
    with pytest.raises(rung.RungError, match="only one fit"):
        train = lambda trial: [fit(bert.trainer(), trial) for _ in range(2)]  # noqa: E731
        worker.attempt(train, pause_at=1, metric="eval_loss")
    with pytest.raises(rung.RungError, match="per_device_train_batch_size is 2, but was 4"):
        attempt(worker, lambda: bert.trainer(per_device_train_batch_size=2))


def test_an_old_transformers_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("transformers.__version__", "5.2.0")
    with pytest.raises(rung.RungError, match=r"needs transformers 5\.3 or later.* has 5\.2\.0"):
        attempt(OneTrial(tmp_path, 3), bert.trainer)


def test_a_schedule_that_does_not_fit_the_sweep_is_warned_of(tmp_path):
    worker = OneTrial(tmp_path / "trial", 1)
    attempt(worker, bert.trainer)
    [warning] = worker.warnings()
    assert "num_train_epochs=trial.max_epochs" in warning
