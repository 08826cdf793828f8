"""A Trainer script that knows nothing of rung, under `rung tune`."""

import json
import subprocess
import sys

import pytest
import torch
from transformers import AutoModelForSequenceClassification

SCRIPT = """
import sys, torch
from transformers import BertConfig, BertForSequenceClassification, Trainer, TrainingArguments
torch.manual_seed(0)
sizes = dict(hidden_size=8, num_hidden_layers=1, num_attention_heads=1, intermediate_size=8)
model = BertForSequenceClassification(BertConfig(vocab_size=9, **sizes))
def rows(flip): return [{"input_ids": [i, i], "labels": int(i % 2 != flip(i))} for i in range(1, 9)]
settings = TrainingArguments(
    "out", learning_rate=float(sys.argv[1]), num_train_epochs=5, per_device_train_batch_size=1,
    eval_strategy="epoch", save_strategy=sys.argv[2], use_cpu=True, report_to="none",
)
data = dict(train_dataset=rows(lambda i: 0), eval_dataset=rows(lambda i: i > 5))
trainer = Trainer(model, settings, **data)
trainer.train()
trainer.save_model()
print(trainer.evaluate())
"""


@pytest.mark.parametrize("saves", ["epoch", "no"])
def test_the_best_epoch_comes_as_a_folder_that_from_pretrained_reads(tmp_path, saves):
    def rung(*words):
        return subprocess.check_output(["rung", *words], cwd=tmp_path, text=True)

    (tmp_path / "train.py").write_text(SCRIPT)
    rung("tune", "--dir", "s", "--", sys.executable, "train.py", "choice(0.03)", saves)
    losses = [row["metrics"]["eval_loss"] for row in json.loads(rung("metrics", "s", "--json"))]
    assert len(losses) == 5 and min(losses) < losses[-1]
    rung("best", "s", "--out", "model/")
    assert not (tmp_path / "model/optimizer.pt").exists()
    model = AutoModelForSequenceClassification.from_pretrained(tmp_path / "model")
    ids = torch.arange(1, 9)
    loss = model(ids[:, None].expand(8, 2), labels=(ids % 2 != (ids > 5)).long()).loss
    assert loss.item() == pytest.approx(min(losses), abs=1e-5)


DIVERGING = """
import sys, torch, transformers
class Net(torch.nn.Linear):
    def forward(self, x, labels):
        return {"loss": (super().forward(x)[:, 0] - labels).square().mean()}
rows = [{"x": row[:4], "labels": row[4]} for row in torch.linspace(-2, 2, 80).view(16, 5)]
settings = transformers.TrainingArguments(
    "out", learning_rate=float(sys.argv[1]), max_steps=60, logging_steps=20, optim="sgd",
    max_grad_norm=0, use_cpu=True, report_to="none", disable_tqdm=True,
)
transformers.Trainer(Net(4, 1), settings, train_dataset=rows).train()
"""


def test_a_diverged_script_does_not_win_with_a_loss_of_0(tmp_path):
    (tmp_path / "train.py").write_text(DIVERGING)
    script = [sys.executable, "train.py", "choice(0.01,1000)"]
    subprocess.run(["rung", "tune", "--dir=s", "--metric=loss", "--", *script], cwd=tmp_path)
    rows = json.loads(subprocess.check_output(["rung", "metrics", "s", "--json"], cwd=tmp_path))
    sound, diverged = (
        [row["metrics"]["loss"] for row in rows if row["trial"] == n] for n in (0, 1)
    )
    assert len(sound) == 3 and min(sound) > 0
    assert set(diverged) == {"nan"}
