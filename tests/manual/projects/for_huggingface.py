"""The `my_project` that the guide to Hugging Face imports."""

from transformers import BertConfig, BertForSequenceClassification

train_set = eval_set = [{"input_ids": [1 + row % 2, 3], "labels": row % 2} for row in range(16)]


def make_model():
    sizes = {"vocab_size": 4, "hidden_size": 8, "intermediate_size": 8}
    return BertForSequenceClassification(
        BertConfig(num_hidden_layers=1, num_attention_heads=1, **sizes)
    )
