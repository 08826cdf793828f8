import argparse

import torch

from harness import rung, rung_json
from weights.checkpoints import network, prefixed, saved


def test_inspect(source):
    table = torch.ones(5, 3, dtype=torch.bfloat16)
    saved(source, {"state_dict": {"in": table, "out": table}, "args": argparse.Namespace()})
    described = {"shape": [5, 3], "dtype": "bfloat16", "device": "cpu"}
    assert rung_json("weights", "inspect", source) == {
        "format": "zip",
        "key": "state_dict",
        "candidates": ["state_dict"],
        "top_level": ["state_dict", "args"],
        "devices": ["cpu"],
        "foreign_classes": ["argparse.Namespace"],
        "parameters": 15,
        "tensors": [
            {"key": "in", **described, "tied_to": None},
            {"key": "out", **described, "tied_to": "in"},
        ],
    }
    text = rung("weights", "inspect", source).stdout
    for fact in ["zip", "argparse.Namespace", "15 in 2 tensors", "[5, 3]", "tied to in"]:
        assert fact in text


def test_inspect_lists_everything_when_the_weights_are_ambiguous(source):
    saved(source, {"a": {"w": torch.ones(2)}, "\x1b[2J": {"w": torch.ones(3)}})
    found = rung_json("weights", "inspect", source)
    assert (found["key"], found["parameters"]) == (None, 5)
    assert [tensor["key"] for tensor in found["tensors"]] == ["a.w", "\x1b[2J.w"]
    assert "\x1b" not in rung("weights", "inspect", source).stdout


def test_check_names_each_kind_of_mismatch(source, out):
    weights = network().state_dict()
    reference = saved(out, weights)
    assert "matches" in rung("weights", "check", reference, "--like", reference).stdout
    weights["0.weight"] = torch.ones(1)
    weights["extra.bias"] = weights.pop("0.bias")
    assert rung_json("weights", "check", saved(source, weights), "--like", reference, status=1) == {
        "matches": False,
        "missing": ["0.bias"],
        "unexpected": ["extra.bias"],
        "misshapen": [{"key": "0.weight", "shape": [1], "expected": [4, 3]}],
        "prefix_change": None,
    }


def test_check_gives_the_prefix_change(source, out):
    weights = network().state_dict()
    saved(out, prefixed("net.", weights))
    saved(source, prefixed("module.", weights))
    text = rung("weights", "check", source, "--like", out, status=1).stdout
    assert "To mend them all, strip the prefix 'module.' and add the prefix 'net.'" in text

    del weights["3.weight"]
    saved(source, prefixed("module.", weights))
    change = rung_json("weights", "check", source, "--like", out, status=1)["prefix_change"]
    assert (change["strip"], change["add"]) == ("module.", "net.")
    assert change["remaining"]["missing"] == ["net.3.weight"]
