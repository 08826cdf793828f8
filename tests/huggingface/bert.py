"""A tiny BERT and its Trainer, as a script without rung would make them."""

import torch
import transformers
from torch.utils.data import IterableDataset

WORDS = 20
CONFIG = {
    "vocab_size": WORDS,
    "hidden_size": 8,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "intermediate_size": 16,
    "max_position_embeddings": 6,
}
_TEXTS = torch.randint(1, WORDS, (28, 6), generator=torch.Generator().manual_seed(0))
_ROWS = [{"input_ids": text, "labels": int(text[0] % 2)} for text in _TEXTS]
TRAINING, VALIDATION = _ROWS[:20], _ROWS[20:]


def classifier():
    torch.manual_seed(0)
    return transformers.BertForSequenceClassification(transformers.BertConfig(**CONFIG))


def with_adapter():
    import peft

    return peft.get_peft_model(classifier(), peft.LoraConfig(task_type="SEQ_CLS", r=2))


def language_model():
    torch.manual_seed(0)
    return transformers.BertForMaskedLM(transformers.BertConfig(**CONFIG))


def masking(rows):
    """Draws from the global generator, as DataCollatorForLanguageModeling does."""
    texts = torch.stack([row["input_ids"] for row in rows])
    return {"input_ids": texts * (torch.rand(texts.shape) > 0.3), "labels": texts}


class Stream(IterableDataset):
    def __iter__(self):
        return (TRAINING[index] for index in torch.randperm(len(TRAINING)))


def trainer(model=classifier, parts=None, **arguments):
    """Five batches make an epoch. `parts` gives further arguments of the Trainer itself."""
    arguments = {
        "per_device_train_batch_size": 4,
        "num_train_epochs": 3,
        "learning_rate": 0.02,
        "warmup_steps": 2,
        "logging_steps": 4,
        "use_cpu": True,
        "disable_tqdm": True,
        **arguments,
    }
    given = {"model": model(), "train_dataset": TRAINING, "eval_dataset": VALIDATION}
    given.update(parts() if parts else {})
    return transformers.Trainer(args=transformers.TrainingArguments(**arguments), **given)


def assert_same(first, second):
    torch.testing.assert_close(dict(first), dict(second), rtol=0, atol=0)
