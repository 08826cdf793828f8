"""A file that is not what it should be is named as what it is, and nothing in one is run."""

import gzip
import json
import os
import zipfile

import pytest
import torch
from safetensors.torch import save

from harness import rung, rung_json
from weights.checkpoints import (
    Call,
    assert_same,
    change_pickle,
    convert,
    network,
    rewrite_zip,
    saved,
    zip_of_pickle,
)


def refusal(path, *options):
    before = sorted(path.parent.iterdir())
    done = rung("weights", "convert", path, path.parent / "out.safetensors", *options, status=2)
    assert path.name in done.stderr
    assert sorted(path.parent.iterdir()) == before
    return done.stderr


def safetensors_with(header):
    text = json.dumps(header).encode()
    return len(text).to_bytes(8, "little") + text + bytes(16)


@pytest.mark.parametrize(
    ("contents", "complaint"),
    [
        (b"", "empty"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 5\n", "Git LFS pointer"),
        (b"\xef\xbb\xbf\n<!DOCTYPE html><title>Sign in</title>", "web page"),
        ("<html></html>".encode("utf-16"), "web page"),
        (b'{"error": "not found"}', "without a weight_map"),
        (b"Entry not found", '"Entry not found"'),
        (gzip.compress(b"weights", mtime=0), "gzip"),
        (bytes(100), "zeros"),
        (
            safetensors_with({"w": {"dtype": "F32", "shape": [5], "data_offsets": [0, 16]}}),
            "takes 20 bytes",
        ),
        (
            safetensors_with({"w": {"dtype": "F32", "shape": [2**40] * 2, "data_offsets": [0, 0]}}),
            "limit",
        ),
    ],
)
def test_impostors(source, contents, complaint):
    source.write_bytes(contents)
    assert complaint in refusal(source)


def test_truncation_anywhere(source):
    weights = network().state_dict()
    zipped = saved(source, weights).read_bytes()
    legacy = saved(source, weights, _use_new_zipfile_serialization=False).read_bytes()
    for whole in (zipped, legacy, save(weights)):
        for length in [*range(3, len(whole), len(whole) // 12), len(whole) - 1]:
            source.write_bytes(whole[:length])
            assert "truncated" in refusal(source), length


def test_flipped_bit_fails_the_checksum(source, out):
    weights = {"w": torch.full((100,), ord("x"), dtype=torch.uint8)}
    source.write_bytes(saved(source, weights).read_bytes().replace(b"xxxx", b"yxxx", 1))
    assert "fails its checksum" in refusal(source)
    assert convert(source, out, "--skip-checksums")[0]["w"][0] == ord("y")


def test_tensors_are_checked_against_their_storages(source):
    weights = {"w": torch.ones(7, 9)}
    assert "does not fit" in refusal(change_pickle(saved(source, weights), b"K\7K\t", b"K\10K\t"))
    rewrite_zip(saved(source, weights), lambda name, data: None if "data/" in name else data)
    assert "lacks its entry data/0" in refusal(source)


def test_nothing_is_run(source, out, tmp_path):
    weights = network().state_dict()
    saved(source, {"model": weights, "trap": Call(os.mkdir, str(tmp_path / "ran"))})
    assert_same(convert(source, out)[0], weights)
    convert(source, out, "--keep-all")
    assert rung_json("weights", "inspect", source)["foreign_classes"] == ["posix.mkdir"]
    assert not (tmp_path / "ran").exists()


def test_cycles(source, out):
    contents = {"model": {"w": torch.ones(2)}, "list": []}
    contents["list"] += [contents, contents["list"]]
    assert_same(convert(saved(source, contents), out)[0], contents["model"])
    found, _ = convert(source, out, "--keep-all")
    assert found["list"][0] is found


def test_limits(source):
    deep = b"\x80\2" + b"]" * 100_000 + b"a" * 99_999 + b"."
    assert "nested deeper than the limit of 200" in refusal(zip_of_pickle(source, deep))
    assert "limit" in refusal(zip_of_pickle(source, b"\x80\2Nr\xff\xff\xff\xff."))
    assert "limit" in refusal(saved(source, {"w": torch.ones(1).expand(2**40)}))

    doubling = [torch.ones(1)]
    for _ in range(60):
        doubling = [doubling, doubling]
    assert "limit of 500000 keys" in refusal(saved(source, doubling), "--key", ".")

    with zipfile.ZipFile(source, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("archive/data.pkl", bytes(1000))
        archive.getinfo("archive/data.pkl").file_size = 2**40
    assert "limit of 4" in refusal(source)
