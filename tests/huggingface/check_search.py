"""hyperparameter_search(), judged by a plain Trainer with the values that it names."""

import os
import sys

import cloudpickle
import pytest
import transformers

import rung
from harness import ROOT
from huggingface import bert
from rung.huggingface import hyperparameter_search

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", f"{ROOT / 'tests'}{os.pathsep}{os.environ['PYTHONPATH']}")
    cloudpickle.register_pickle_by_value(sys.modules[__name__])


def model_of(width):
    config = transformers.BertConfig(**{**bert.CONFIG, "intermediate_size": width})
    return transformers.BertForSequenceClassification(config)


def model_init(trial):
    return model_of(trial.suggest_int("width", 4, 32) if trial else 4)


def hp_space(trial):
    return {
        "learning_rate": trial.suggest_float("learning_rate", 1e-3, 0.1, log=True),
        "num_train_epochs": trial.suggest_int("num_train_epochs", 2, 4),
        "per_device_train_batch_size": trial.suggest_categorical(
            "per_device_train_batch_size", [2, 8]
        ),
    }


def trainer_of(init, **arguments):
    return bert.trainer(lambda: None, lambda: {"model_init": init}, save_strategy="no", **arguments)


@pytest.mark.parametrize(
    "evaluation", [{}, {"eval_strategy": "epoch"}, {"eval_strategy": "steps", "eval_steps": 2}]
)
def test_the_best_run_is_what_the_trainer_alone_makes_of_its_values(evaluation, capfd):
    trainer = trainer_of(model_init, **evaluation)
    best = hyperparameter_search(trainer, hp_space=hp_space, n_trials=6, cpus=1)
    assert "the Trainer is set to train" not in capfd.readouterr().err
    states = best.run_summary.status()["states"]
    assert (states["failed"], states["stopped"] > 0) == (0, bool(evaluation))

    values = dict(best.hyperparameters)
    width = values.pop("width")
    plain = trainer_of(lambda: model_of(width), **evaluation, **values)
    plain.train()
    assert best.objective == plain.evaluate()["eval_loss"]
    bert.assert_same(best.run_summary.best().state_dict(), plain.model.state_dict())
    assert trainer.model is not None


def test_several_directions_on_two_ranks_with_the_default_space():
    runs = hyperparameter_search(
        trainer_of(bert.classifier),
        compute_objective=lambda metrics: (metrics["eval_loss"], metrics["epoch"]),
        direction=["minimize", "minimize"],
        n_trials=2,
        resources={"ranks": 2},
        cpus=2,
    )
    assert runs
    assert all(run.objective[1] == run.hyperparameters["num_train_epochs"] for run in runs)


def test_what_it_cannot_honour_is_refused_by_name():
    with pytest.raises(rung.RungError, match="model_init"):
        hyperparameter_search(bert.trainer())
    with pytest.raises(rung.RungError, match="'ray'"):
        hyperparameter_search(trainer_of(model_init), backend="ray")
    with pytest.raises(rung.RungError, match="study_name"):
        hyperparameter_search(trainer_of(model_init), study_name="mine")
