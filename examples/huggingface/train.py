"""Tunes a small BERT with Hugging Face's Trainer. Run it with `rung run sweep.yaml`.

So that nothing need be downloaded, the BERT starts from random weights, and reads each image of a
digit as a text of 64 words. For a pretrained one, call from_pretrained instead.
"""

import csv
from pathlib import Path

from transformers import (
    BertConfig,
    BertForSequenceClassification,
    EvalPrediction,
    Trainer,
    TrainingArguments,
)

import rung
from rung.huggingface import fit

with open(Path(__file__).parent / "../digits/digits.csv") as file:
    ROWS = [
        {"labels": int(row.pop("label")), "input_ids": [1 + int(each) for each in row.values()]}
        for row in csv.DictReader(file)
    ]


def accuracy(outputs: EvalPrediction) -> dict[str, float]:
    return {"accuracy": (outputs.predictions.argmax(-1) == outputs.label_ids).mean()}


def train(trial: rung.Trial) -> None:
    config = BertConfig(
        vocab_size=18,
        max_position_embeddings=64,
        hidden_size=32,
        intermediate_size=64,
        num_hidden_layers=trial.config["layers"],
        num_attention_heads=2,
        num_labels=10,
    )
    arguments = TrainingArguments(
        output_dir="runs/trainer",
        learning_rate=trial.config["lr"],
        weight_decay=trial.config["weight_decay"],
        per_device_train_batch_size=32,
        per_device_eval_batch_size=100,
        max_steps=trial.max_steps or -1,
        use_cpu=trial.device == "cpu",
        disable_tqdm=True,
    )
    trainer = Trainer(
        BertForSequenceClassification(config),
        arguments,
        train_dataset=ROWS[300:],
        eval_dataset=ROWS[:300],
        compute_metrics=accuracy,
    )
    fit(trainer, trial)


if __name__ == "__main__":
    rung.main(train, defaults={"lr": 3e-3, "weight_decay": 0.01, "layers": 1})
