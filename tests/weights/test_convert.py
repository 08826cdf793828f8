"""Finding the weights, changing keys and dtypes, keeping the rest, and guarding the output."""

import argparse
import collections
import enum
import io
import math
import resource
import zipfile
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

from harness import rung
from weights.checkpoints import (
    assert_same,
    change_pickle,
    convert,
    network,
    prefixed,
    saved,
    text_opcode,
    uninstalled_class,
)


def stepped_optimizer(model):
    optimizer = torch.optim.Adam(model.parameters())
    model(torch.randn(5, 3)).sum().backward()
    optimizer.step()
    return optimizer.state_dict()


WRAPPINGS = {
    "state_dict": lambda w, o: {"epoch": 1, "state_dict": w, "optimizer_states": [o]},
    "model": lambda w, o: {"ema": {"w": torch.ones(2)}, "model": w, "loss": torch.tensor(0.5)},
    "module": lambda w, o: {"module": w, "rng_state": torch.get_rng_state()},
    "model_state_dict": lambda w, o: {"model_state_dict": w, "opt": o},
    "tuple": lambda w, o: (w, o),
    "lists": lambda w, o: {"models_state_dict": [w], "optimizers_state_dict": [o]},
    "any name": lambda w, o: {"net": w, "best": {"loss": torch.tensor(0.5)}, "adam": o},
    "in an object": lambda w, o: argparse.Namespace(weights=w, step=3),
    "among others": lambda w, o: {**w, "epoch": 3, "adam": o},
}


@pytest.mark.parametrize("wrapping", WRAPPINGS)
def test_finds_wrapped_weights(source, out, wrapping):
    model = network()
    saved(source, WRAPPINGS[wrapping](model.state_dict(), stepped_optimizer(model)))
    found, said = convert(source, out)
    assert_same(found, model.state_dict())
    assert "left out" in said


def test_ambiguity_lists_the_candidates_and_key_chooses(source, out):
    first, second = network().state_dict(), {"w": torch.ones(2)}
    saved(source, {"gan": {"generator": first, "critics": [second]}})
    refusal = rung("weights", "convert", source, out, status=2).stderr
    assert "--key gan.generator" in refusal and "--key gan.critics.0" in refusal
    assert "gan.generator" in rung("weights", "convert", source, out, "--key=g", status=2).stderr
    assert not out.exists()
    assert_same(convert(source, out, "--key", "gan.critics.0")[0], second)
    both = prefixed("generator.", first) | prefixed("critics.0.", second)
    assert_same(convert(source, out, "--key", "gan")[0], both)


@pytest.mark.parametrize(
    ("prefix", "options", "left"),
    [
        ("module.", [], ""),
        ("_forward_module.module._orig_mod.module.", [], ""),
        ("model._orig_mod.", [], "model."),
        ("model.", [], "model."),
        ("module.", ["--keep-keys"], "module."),
        ("module.model.", ["--strip-prefix", "model."], ""),
        ("module.model.", ["--strip-prefix", "module.model."], ""),
        ("model.module.", ["--strip-prefix", "model"], ""),
        ("model.", ["--strip-prefix", "model.", "--add-prefix", "net."], "net."),
        ("", ["--add-prefix", "module."], "module."),
    ],
)
def test_prefixes(source, out, prefix, options, left):
    weights = network().state_dict()
    found, _ = convert(saved(source, prefixed(prefix, weights)), out, *options)
    assert_same(found, prefixed(left, weights))


def test_module_stays_where_it_is_a_real_name(source, out):
    weights = {"module.weight": torch.ones(1), "n_averaged": torch.tensor(2)}
    assert_same(convert(saved(source, weights), out)[0], weights)


def test_metadata_follows_the_keys(source, out):
    model = network()
    found, said = convert(saved(source, nn.DataParallel(model).state_dict()), out)
    assert found._metadata == model.state_dict()._metadata
    assert "removed the prefix 'module.' from 8 keys" in said
    model.load_state_dict(found, strict=True)


@pytest.mark.parametrize(
    ("has", "wanted"),
    [("model.", ""), ("", "module."), ("a.b.", "c.b."), ("net._orig_mod.", "module.net.")],
)
def test_like_works_out_the_prefixes(source, out, tmp_path, has, wanted):
    weights = network().state_dict()
    reference = saved(tmp_path / "reference.pt", {"state_dict": prefixed(wanted, weights)})
    found, _ = convert(saved(source, prefixed(has, weights)), out, "--like", reference)
    assert_same(found, prefixed(wanted, weights))


def test_prefix_changes_that_make_no_sense_are_refused(source, out, tmp_path):
    saved(source, {"a.w": torch.ones(1), "w": torch.ones(1)})
    other = saved(tmp_path / "other.pt", {"v": torch.ones(1)})
    for options, complaint in [
        (["--strip-prefix", "a."], "two tensors the key 'w'"),
        (["--strip-prefix", "b."], "no key starts with 'b.'"),
        (["--like", other], "no change of prefix"),
    ]:
        assert complaint in rung("weights", "convert", source, out, *options, status=2).stderr
    assert not out.exists()


def test_ties(source, out, tmp_path):
    table = torch.randn(5, 3)
    weights = {"in": table, "out": table.detach(), "transposed": table.T, "equal": table.clone()}
    found, _ = convert(saved(source, weights), out)
    assert found["in"].data_ptr() == found["out"].data_ptr() == found["transposed"].data_ptr()
    assert found["in"].data_ptr() != found["equal"].data_ptr()
    found, _ = convert(source, out, "--dtype", "float16")
    assert found["in"].data_ptr() == found["out"].data_ptr()
    found, said = convert(source, tmp_path / "out.safetensors")
    assert_same(found, weights)
    assert "no ties: out" in said


@pytest.mark.parametrize("name", ["float16", "bfloat16", "float32", "float64"])
def test_dtype_rounds_as_pytorch_does(source, out, name):
    torch.manual_seed(0)
    every_short = torch.arange(-(2**15), 2**15, dtype=torch.int16)
    halves = every_short.view(torch.float16).double()
    weights = {
        "float16": every_short.clone().view(torch.float16),
        "bfloat16": every_short.clone().view(torch.bfloat16),
        "float32": torch.randint(-(2**31), 2**31, (100_000,), dtype=torch.int32).view(
            torch.float32
        ),
        "ties": ((halves[1:] + halves[:-1]) / 2).float(),
        "float64": torch.randn(300, 300, dtype=torch.float64).T * 1e3,
        "steps": torch.tensor([7]),
    }
    for small in ["e4m3fn", "e4m3fnuz", "e5m2", "e5m2fnuz", "e8m0fnu"]:
        weights[small] = torch.arange(256).byte().view(getattr(torch, f"float8_{small}"))
    found, said = convert(saved(source, weights), out, "--dtype", name)
    for key, tensor in weights.items():
        expected = tensor.to(getattr(torch, name)) if tensor.is_floating_point() else tensor
        torch.testing.assert_close(found[key], expected, rtol=0, atol=0, equal_nan=True, msg=key)
    assert ("became infinite" in said) == name.endswith("16")


@pytest.mark.parametrize("protocol", [2, 5])
def test_keep_all_resumes_training_on_the_cpu(source, out, protocol):
    model = network()
    optimizer = stepped_optimizer(model)
    plain = [None, True, -(2**40), 2**100, 1.5, "é", b"", b"\0\xff", {1}, (1,), 1j, bytearray(b"x")]
    plain += [torch.Size([2]), torch.float16, collections.Counter([3, 3])]
    contents = {"model": prefixed("module.", model.state_dict()), "adam": optimizer, "plain": plain}
    saved(source, contents | {"device": torch.device("cuda:1")}, pickle_protocol=protocol)
    if protocol == 2:
        change_pickle(source, text_opcode("cpu"), text_opcode("cuda:1"))
    found, _ = convert(source, out, "--keep-all")
    assert_same(found["model"], model.state_dict())
    assert found["plain"] == plain
    assert found["device"] == torch.device("cpu")
    assert found["adam"]["param_groups"] == optimizer["param_groups"]
    assert_same(found["adam"]["state"][0], optimizer["state"][0])
    torch.optim.Adam(model.parameters()).load_state_dict(found["adam"])


def test_keep_all_makes_strangers_plain(source, out):
    with (
        uninstalled_class("omegaconf", "DictConfig") as config_class,
        uninstalled_class("absent", "Node") as node_class,
    ):
        config, node = config_class(), node_class()
        config._content, config._parent = {"depth": 2}, config
        node.itself = node
        strangers = {
            "args": argparse.Namespace(lr=0.1, data=Path("/data/set"), function=math.sqrt),
            "enum": enum.FlagBoundary.KEEP,
            "buffer": io.BytesIO(b"\x80state"),
            "scalars": [np.float32(0.5), np.int64(2**60 + 1), np.bool_(True), np.uint8(200)],
            "counts": collections.defaultdict(list, a=[1]),
            "config": config,
        }
        saved(source, strangers | {"array": np.eye(2, 3), "node": node, "by_object": {node: 1}})
    found, said = convert(source, out, "--keep-all")
    assert found["args"] == {"lr": 0.1, "data": "/data/set", "function": "math.sqrt"}
    assert (found["enum"], found["buffer"]) == ("keep", b"\x80state")
    assert found["scalars"] == [0.5, 2**60 + 1, True, 200]
    assert (found["counts"], found["config"]) == ({"a": [1]}, {"depth": 2})
    assert torch.equal(found["array"], torch.eye(2, 3, dtype=torch.float64))
    assert found["node"]["itself"] is found["node"]
    assert list(found["by_object"].values()) == [1]
    assert "argparse.Namespace" in said


def test_output_is_aligned_mappable_and_reproducible(source, out):
    weights = network().state_dict()
    convert(saved(source, weights), out)
    first = out.read_bytes()
    mapped = torch.load(out, weights_only=True, mmap=True)
    assert_same(mapped, weights)
    assert all(tensor.data_ptr() % 64 == 0 for tensor in mapped.values())
    assert all(e.compress_type == zipfile.ZIP_STORED for e in zipfile.ZipFile(out).infolist())
    convert(out, out)
    assert out.read_bytes() == first


def test_output_is_whole_or_absent(source, out, tmp_path):
    saved(source, {"w": torch.ones(100_000)})
    out.write_text("precious")
    assert "--force" in rung("weights", "convert", source, out, status=2).stderr

    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000))

    failed = rung("weights", "convert", source, out, "--force", status=1, preexec_fn=small_disk)
    assert f"cannot write {out}" in failed.stderr
    assert out.read_text() == "precious"
    rung("weights", "convert", source, tmp_path / "out.onnx", status=2)
    rung("weights", "convert", source, tmp_path / "out.safetensors", "--keep-all", status=2)
    assert sorted(tmp_path.iterdir()) == [source, out]
