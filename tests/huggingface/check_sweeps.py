"""Real sweeps of a tiny BERT, and what becomes of their results."""

import os
import runpy
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import cloudpickle
import onnxruntime
import pytest
import torch
import transformers

import rung
from harness import ROOT, wait_until
from harness import rung as rung_program
from huggingface import bert
from installing import hiding
from rung._checkpoints import writer
from rung.huggingface import fit

pytestmark = pytest.mark.filterwarnings("ignore")

TWO_RANKS = {
    "command": [sys.executable, str(Path(__file__).with_name("two_ranks.py"))],
    "metric": "eval_loss",
    "resources": {"ranks": 2},
    "search": "grid",
}


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", f"{ROOT / 'tests'}{os.pathsep}{os.environ['PYTHONPATH']}")
    cloudpickle.register_pickle_by_value(sys.modules[__name__])


def names_in(folder):
    return {path.name for path in Path(folder).iterdir()}


def test_a_killed_trial_ends_as_the_trainer_alone_and_its_model_loads(tmp_path):
    def train(trial):
        class Killer(transformers.TrainerCallback):
            def on_step_end(self, args, state, control, **parts):
                if (trial.id, trial.attempt, state.global_step) == (0, 1, 11):
                    os.kill(os.getpid(), signal.SIGKILL)

        writer.LARGE = 1  # So that even these files are written in the background.
        parts = lambda: {"callbacks": [Killer()]}  # noqa: E731
        trainer = bert.trainer(parts=parts, max_steps=trial.max_steps, save_steps=1)
        fit(trainer, trial)
        trainer.save_state()

    sweep = rung.run(
        train,
        dir="sweep",
        cpus=1,
        trials=2,
        space={"unused": {"uniform": [0, 1]}},
        metric="eval_loss",
        rank_by="last",
        checkpoints={"every": 4},
        scheduler={"type": "none", "report_every": 2, "max_steps": 14},
    )
    plain = bert.trainer(max_steps=14, save_strategy="no", output_dir="plain")
    plain.train()
    best = sweep.best(trial=0)
    assert [len(each["attempts"]) for each in sweep.trials(sort="trial")] == [2, 1]
    bert.assert_same(best.state_dict(), plain.model.state_dict())
    assert names_in("trainer_output/sweep") == {"trial-0", "trial-1"}
    assert names_in("trainer_output/sweep/trial-0") == {"trainer_state.json"}

    rung_program("best", "sweep", "--out", "model/")
    assert "optimizer.pt" in names_in(best.checkpoint)
    assert names_in("model") == {"config.json", "model.safetensors", "training_args.bin"}
    loaded = transformers.AutoModelForSequenceClassification.from_pretrained("model")
    assert bert.trainer(lambda: loaded).evaluate()["eval_loss"] == best.metrics["eval_loss"]


def test_an_invited_worker_s_population_starts_from_init_weights_and_breeds_rates(tmp_path_factory):
    outside = tmp_path_factory.mktemp("outside")
    given = bert.classifier()
    given.classifier.bias.data.fill_(100)
    given.save_pretrained("given")

    def train(trial):
        trainer = bert.trainer(learning_rate=trial.config["lr"], num_train_epochs=2)
        fit(trainer, trial)
        trial.note(rate=trainer.lr_scheduler.base_lrs[0])

    sweep = rung.run(
        train,
        cpus=0,
        listen="127.0.0.1:0",
        invite=outside / "invitation",
        wait=False,
        space={"lr": {"loguniform": [1e-3, 3e-2]}},
        metric="eval_loss",
        init_weights="given/model.safetensors",
        scheduler={"type": "pbt", "population": 2, "max_epochs": 2, "mutate": ["lr"]},
    )
    wait_until((outside / "invitation").exists)
    worker = ["rung", "worker", "--invite", outside / "invitation", "--cpus=1", "--wait=1s"]
    subprocess.run([*hiding(Path.cwd()), *worker], cwd=outside, check=True, timeout=240)
    sweep.wait()
    [child] = [each for each in sweep.trials() if each["parent"] is not None]
    assert child["state"] == "completed"
    assert child["notes"]["rate"] == child["config"]["lr"]
    assert sweep.best().state_dict()["classifier.bias"].min() > 99


def test_every_repeat_has_another_seed_than_the_trainers():
    def train(trial):
        writer.LARGE = 1  # So that the best weights too are written in the background.
        best = {"load_best_model_at_end": True, "eval_strategy": "epoch", "save_strategy": "epoch"}
        fit(bert.trainer(**best), trial)

    scheduler = {"type": "none", "max_epochs": 3}
    sweep = rung.run(train, cpus=1, trials=1, repeats=2, metric="eval_loss", scheduler=scheduler)
    plain = bert.trainer(save_strategy="no")
    plain.train()
    losses = [sweep.metrics(trial)[-1]["metrics"]["eval_loss"] for trial in (0, 1)]
    assert len({*losses, plain.evaluate()["eval_loss"]}) == 3


def test_two_ranks_go_on_after_a_pause_in_mid_epoch_as_the_trainer_alone():
    # An epoch has three steps, so the pause is within the second.
    scheduler = {"report_every": 2, "min_steps": 4, "max_steps": 8, "reduction_factor": 2}
    sweep = rung.run(TWO_RANKS, cpus=2, space={"lr": {"choice": [0.02, 1e-6]}}, scheduler=scheduler)
    winner = next(each for each in sweep.trials() if each["state"] == "completed")
    assert (len(winner["attempts"]), winner["notes"]) == (2, {"compared": True})


def test_plain_accelerate_runs_trial_after_trial_on_two_ranks():
    space = {"precision": {"choice": ["no", "bf16"]}}
    scheduler = {"report_every": 2, "min_steps": 4, "max_steps": 8, "reduction_factor": 2}
    sweep = rung.run(TWO_RANKS, cpus=2, space=space, scheduler=scheduler)
    assert not [each for each in sweep.trials() if each["state"] == "failed"]
    best = sweep.best(where="precision=no")
    model = bert.classifier().eval()
    model.load_state_dict(best.state_dict())
    loss = model(**torch.utils.data.default_collate(bert.VALIDATION)).loss
    assert loss.item() == best.metrics["eval_loss"]


@pytest.fixture
def example():
    for name in ("huggingface", "digits"):
        shutil.copytree(ROOT / "examples" / name, name, ignore=shutil.ignore_patterns("runs"))
    shorter = ["--set=scheduler.report_every=5", "--set=scheduler.max_steps=10"]
    return ["huggingface/sweep.yaml", *shorter]


def test_the_example_passes_the_pause_check(example):
    rung_program("check", *example, "--pause")


def test_the_example_goes_from_a_sweep_to_onnx_runtime(example, monkeypatch):
    rung_program("run", *example, "--dir=sweep", "--cpus=1", "--set=trials=2")
    rung_program("best", "sweep", "--out", "model/")
    monkeypatch.setattr(sys, "argv", ["to_onnx.py", "model/", "model.onnx"])
    runpy.run_path("huggingface/to_onnx.py")

    session = onnxruntime.InferenceSession("model.onnx")

    def logits(words, mask):
        inputs = {"input_ids": words.numpy(), "attention_mask": mask.numpy()}
        return torch.from_numpy(session.run(["logits"], inputs)[0])

    rows = runpy.run_path("huggingface/train.py")["ROWS"][:300]
    words, labels = (torch.tensor([row[key] for row in rows]) for key in ("input_ids", "labels"))
    loss = torch.nn.functional.cross_entropy(logits(words, torch.ones_like(words)), labels)
    assert loss.item() == pytest.approx(rung.Sweep("sweep").best().metrics["eval_loss"], rel=1e-5)

    model = transformers.AutoModelForSequenceClassification.from_pretrained("model")
    words, mask = words[:3, :20], (torch.arange(20) < torch.tensor([[20], [11], [4]])).long()
    torch.testing.assert_close(logits(words, mask), model(words, mask).logits)
