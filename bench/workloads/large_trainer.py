"""usage: python large_trainer.py rung|plain WIDTH STEPS FOLDER

Hugging Face's Trainer, which saves after every step. At a width of 768 that is 803 MB.
"""

from __future__ import annotations

import sys
from typing import Any

import torch
import transformers
from large_state import Pace

contestant, width, steps, folder = sys.argv[1], int(sys.argv[2]), int(sys.argv[3]), sys.argv[4]


class Pacing(transformers.TrainerCallback):
    def __init__(self) -> None:
        self._pace = Pace(share=width / 768)

    def on_step_begin(self, *arguments: Any, **parts: Any) -> None:
        self._pace.begin()

    def on_step_end(self, *arguments: Any, **parts: Any) -> None:
        self._pace.end()


def trainer() -> transformers.Trainer:
    config = transformers.BertConfig(hidden_size=width, num_hidden_layers=6)
    return transformers.Trainer(
        transformers.BertForSequenceClassification(config),
        transformers.TrainingArguments(folder, max_steps=steps, save_steps=1, use_cpu=True),
        train_dataset=[{"input_ids": torch.arange(4), "labels": 0}] * 8 * steps,
        callbacks=[Pacing()],
    )


if contestant == "rung":
    import rung
    from rung.huggingface import fit

    rung.main(lambda trial: fit(trainer(), trial))
else:
    trainer().train()
