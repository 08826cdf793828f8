"""The Trainer's files when they are written while it trains on, against those written at once."""

import threading
from pathlib import Path

import pytest
import torch
import transformers

from huggingface import bert
from python.conftest import OneTrial
from rung._checkpoints import writer
from rung.huggingface import fit

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture(autouse=True)
def with_every_file_large(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(writer, "LARGE", 1)


class SlowDisk(OneTrial, transformers.TrainerCallback):
    """Lets no write begin until the next epoch has changed the model and the optimizer."""

    def __init__(self, folder, monkeypatch):
        super().__init__(folder, max_epochs=3)
        self.files_at_reports, self.written = [], []
        self.go_on = threading.Event()
        write = writer.Writer._write

        def held_back(*arguments):
            assert self.go_on.wait(60)
            self.go_on.clear()
            write(*arguments)

        monkeypatch.setattr(writer.Writer, "_write", held_back)

    def on_epoch_end(self, *arguments, **parts):
        if self.reports and self.reports[-1].get("writing"):
            self.go_on.set()

    def ask(self, report):
        decision = super().ask(report)
        self.files_at_reports.append(self.files())
        return decision

    def tell(self, message):
        assert message["type"] == "written", message
        self.written.append(message["epoch"])

    def train(self, model=bert.classifier):
        def train(trial):
            fit(bert.trainer(model, parts=lambda: {"callbacks": [self]}), trial)

        attempt = self.attempt(train, metric="eval_loss", background_writing=True)
        self.go_on.set()
        attempt.close()


class Bare(torch.nn.Module):
    """Has no save_pretrained."""

    def __init__(self):
        super().__init__()
        self.inner = bert.classifier()

    def forward(self, input_ids, labels):
        return self.inner(input_ids, labels=labels)


@pytest.mark.parametrize("model", [bert.classifier, bert.with_adapter, Bare])
def test_each_checkpoint_is_as_it_was_at_its_report(model, tmp_path, monkeypatch):
    at_once = OneTrial(tmp_path / "at once", 3)
    at_once.attempt(lambda trial: fit(bert.trainer(model), trial), metric="eval_loss")
    late = SlowDisk(tmp_path / "late", monkeypatch)
    late.train(model)

    [weights] = (name for name in at_once.files() if name.endswith(".safetensors"))
    assert late.written == [1, 2, 3] and late.files() == at_once.files()
    for epoch, files in enumerate(late.files_at_reports, start=1):
        assert set(late.files()) - set(files) == {weights, "optimizer.pt"}
        ours, theirs = late.checkpoint(epoch), at_once.checkpoint(epoch)
        assert (ours / weights).read_bytes() == (theirs / weights).read_bytes()
        ours, theirs = (torch.load(folder / "optimizer.pt") for folder in (ours, theirs))
        assert ours["param_groups"] == theirs["param_groups"]
        bert.assert_same(ours["state"], theirs["state"])


def test_a_method_of_the_user_s_own_finds_the_file_that_it_has_saved(tmp_path, monkeypatch):
    class Renaming(transformers.BertForSequenceClassification):
        def save_pretrained(self, folder, **options):
            super().save_pretrained(folder, **options)
            Path(folder, "model.safetensors").rename(Path(folder, "mine.safetensors"))

    worker = SlowDisk(tmp_path, monkeypatch)
    worker.train(lambda: Renaming(transformers.BertConfig(**bert.CONFIG)))
    assert worker.written == [] and "mine.safetensors" in worker.files()


def test_without_the_memory_for_a_copy_the_files_are_written_at_once(tmp_path, monkeypatch):
    monkeypatch.setattr("rung.huggingface._writing.memory_to_spare", lambda: 50)
    worker = SlowDisk(tmp_path, monkeypatch)
    worker.train()
    assert worker.written == [] and "optimizer.pt" in worker.files_at_reports[0]
