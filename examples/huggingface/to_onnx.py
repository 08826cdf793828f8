"""Turns the tuned BERT into an ONNX file, for any number of texts of any length that it takes.

rung best runs/huggingface --out model/
python to_onnx.py model/ model.onnx
"""

import argparse

import torch
from transformers import AutoModelForSequenceClassification

parser = argparse.ArgumentParser(description="Turns a tuned BERT into an ONNX file.")
parser.add_argument("folder", help="what `rung best DIR --out FOLDER/` wrote")
parser.add_argument("out", help="the .onnx file to write")
arguments = parser.parse_args()

model = AutoModelForSequenceClassification.from_pretrained(
    arguments.folder, attn_implementation="eager"
)
inputs = {name: torch.ones(2, 8, dtype=torch.int64) for name in ("input_ids", "attention_mask")}
torch.onnx.export(
    model.eval(),
    f=arguments.out,
    kwargs=inputs,
    output_names=["logits"],
    dynamic_shapes={name: {0: "texts", 1: "words"} for name in inputs},
    external_data=False,
)
