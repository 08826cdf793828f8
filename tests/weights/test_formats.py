"""Every kind of checkpoint converts to the values that PyTorch put in it."""

import argparse
import json
import pickle
import struct
import zipfile

import pytest
import torch
import torch.distributed.checkpoint as dcp
from safetensors.torch import save_file
from torch import nn
from torch.distributed.checkpoint.metadata import ChunkStorageMetadata, MetadataIndex

from harness import SHARED, rung, rung_json
from weights.checkpoints import (
    Call,
    assert_same,
    change_pickle,
    convert,
    network,
    rewrite_zip,
    saved,
    text_opcode,
    uninstalled_class,
)

pytestmark = pytest.mark.filterwarnings("ignore")

IN_SAFETENSORS = [
    *(f"{kind}{width}" for kind in ("int", "uint") for width in (8, 16, 32, 64)),
    *("bool", "float16", "bfloat16", "float32", "float64", "complex64"),
    *("float8_e4m3fn", "float8_e5m2"),
]
OTHER_DTYPES = [
    *("complex32", "complex128", "float8_e4m3fnuz", "float8_e5m2fnuz", "float8_e8m0fnu"),
    *("float4_e2m1fn_x2", "bits1x8", "bits2x4", "bits4x2", "bits8", "bits16"),
]


def random_bits(names):
    """NaNs with payloads, subnormals and all."""
    torch.manual_seed(0)
    return {
        name: torch.randint(2 if name == "bool" else 256, (3, 80), dtype=torch.uint8).view(
            getattr(torch, name)
        )
        for name in names
    }


def test_every_dtype(source, out):
    weights = random_bits(IN_SAFETENSORS + OTHER_DTYPES)
    found, _ = convert(saved(source, weights), out)
    for name, tensor in weights.items():
        assert (found[name].dtype, found[name].shape) == (tensor.dtype, tensor.shape)
        assert bytes(found[name].untyped_storage()) == bytes(tensor.untyped_storage())
    assert [t["dtype"] for t in rung_json("weights", "inspect", source)["tensors"]] == list(weights)


def test_safetensors_in_both_directions(source, out, tmp_path):
    weights = random_bits(IN_SAFETENSORS)
    weights.update({"empty": torch.ones(0, 3), 'é"\\\n': torch.tensor(1.0)})
    safe = tmp_path / "model.safetensors"
    assert_same(convert(saved(source, weights), safe)[0], weights)
    assert list(convert(safe, out)[0]) == list(weights)
    save_file(weights, safe, metadata={"by": "the library"})
    assert_same(convert(safe, out)[0], weights)


@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
@pytest.mark.parametrize("zipped", [True, False])
def test_views_in_each_protocol(source, out, tmp_path, protocol, zipped):
    base = torch.arange(120.0).reshape(4, 5, 6)
    weights = {
        "whole": base,
        "permuted": base.permute(2, 0, 1),
        "slice": base[1:3, ::2, 1:],
        "alone": torch.arange(1000)[10:500:7],
        "expanded": torch.arange(3.0).expand(4, 3),
        "channels_last": torch.randn(2, 3, 4, 5).to(memory_format=torch.channels_last),
        "scalar": base[2, 2, 2],
        "empty": base[4:],
        "parameter": nn.Parameter(torch.randn(2)),
    }
    saved(source, weights, pickle_protocol=protocol, _use_new_zipfile_serialization=zipped)
    found, _ = convert(source, out)
    assert_same(found, weights)
    assert found["alone"].untyped_storage().nbytes() == 70 * 8
    assert_same(convert(source, tmp_path / "out.safetensors")[0], weights)


def test_python_2_legacy_file(source, out):
    def string(text):
        return pickle.SHORT_BINSTRING + bytes([len(text)]) + text.encode()

    # ("storage", FloatStorage, key, device, 6 elements, a view of it from element 2)
    storage = b"(%bctorch.cuda\nFloatStorage\n%b%bK\6(%bK\2K\4ttQ" % tuple(
        map(string, ["storage", "7", "cuda:1", "8"])
    )
    tensor = b"ctorch._utils\n_rebuild_tensor\n(%bK\1(I3\nt(K\1ttR" % storage
    contents = b"\x80\2ccollections\nOrderedDict\n]](%b%bea\x85R." % (string("w"), tensor)
    head = [0x1950A86A20F9469CFC6C, 1001, {"little_endian": True}]
    source.write_bytes(
        b"".join(pickle.dumps(part, 2) for part in head)
        + contents
        + pickle.dumps(["7"], 2)
        + struct.pack("<q6f", 6, *range(6))
    )
    expected = torch.load(source, map_location="cpu", weights_only=False)
    assert expected["w"].tolist() == [3, 4, 5]
    assert_same(convert(source, out)[0], expected)


@pytest.mark.parametrize("zipped", [True, False])
def test_whole_module(source, out, zipped):
    model = network()
    model.register_buffer("cache", torch.ones(2), persistent=False)
    model.again = model[0]
    found, said = convert(saved(source, model, _use_new_zipfile_serialization=zipped), out)
    assert_same(found, model.state_dict())
    assert list(found) == list(model.state_dict())
    assert "whole torch.nn.modules.container.Sequential" in said


def test_torchscript(source, out):
    model = network().eval()
    model[0].not_a_weight = torch.ones(2)
    for script in (torch.jit.script(model), torch.jit.trace(model, torch.randn(2, 3))):
        torch.jit.save(script, source)
        assert_same(convert(source, out)[0], model.state_dict())
    assert rung_json("weights", "inspect", source)["format"] == "torchscript"


def test_file_zipped_again_with_deflate(source, out):
    weights = network().state_dict()
    rewrite_zip(saved(source, weights), compression=zipfile.ZIP_DEFLATED)
    assert_same(convert(source, out)[0], weights)


@pytest.mark.parametrize(("suffix", "save"), [("bin", torch.save), ("safetensors", save_file)])
def test_hugging_face_shards(tmp_path, out, suffix, save):
    weights = network().state_dict()
    weight_map = {key: f"model-{key[0]}.{suffix}" for key in weights}
    for name in set(weight_map.values()):
        save({key: weights[key] for key in weights if weight_map[key] == name}, tmp_path / name)
    index = tmp_path / f"any.{suffix}.index.json"
    index.write_text(json.dumps({"weight_map": weight_map}), encoding="utf-8-sig")
    assert_same(convert(index, out)[0], weights)
    assert_same(convert(tmp_path, out)[0], weights)

    (tmp_path / f"model-1.{suffix}").unlink()
    assert f"model-1.{suffix} does not exist" in rung("weights", "inspect", index, status=2).stderr
    index.write_text(json.dumps({"weight_map": {"w": "../elsewhere.bin"}}))
    assert "outside its folder" in rung("weights", "inspect", index, status=2).stderr


def test_distributed_checkpoint(tmp_path, out):
    model = network()
    optimizer = torch.optim.Adam(model.parameters())
    contents = {"model": model.state_dict(), "optimizer": optimizer.state_dict(), "epoch": 3}
    dcp.save(contents, checkpoint_id=tmp_path / "folder", no_dist=True)
    assert_same(convert(tmp_path / "folder", out)[0], model.state_dict())
    everything, _ = convert(tmp_path / "folder", out, "--keep-all")
    assert everything["epoch"] == 3
    assert everything["optimizer"]["param_groups"][0]["lr"] == 1e-3


def test_distributed_chunks_need_not_form_a_grid(tmp_path, out):
    whole = torch.randn(6, 4, 2)
    boxes = {(0, 0, 0): (2, 1, 2), (2, 0, 0): (4, 1, 2), (0, 1, 0): (6, 3, 1), (0, 1, 1): (6, 3, 1)}
    pieces = {
        str(start): whole[tuple(slice(a, a + n) for a, n in zip(start, size))].clone()
        for start, size in boxes.items()
    }
    dcp.save(pieces, checkpoint_id=tmp_path, no_dist=True)
    # As if each piece were a rank's chunk of one tensor.
    metadata = pickle.loads((tmp_path / ".metadata").read_bytes())
    places = {index.fqn: place for index, place in metadata.storage_data.items()}
    tensor = metadata.state_dict_metadata["(0, 0, 0)"]
    tensor.size = whole.shape
    tensor.chunks = [ChunkStorageMetadata(*map(torch.Size, box)) for box in boxes.items()]
    metadata.state_dict_metadata = {"w": tensor}
    metadata.storage_data = {MetadataIndex("w", start): places[str(start)] for start in boxes}
    (tmp_path / ".metadata").write_bytes(pickle.dumps(metadata))
    assert_same(convert(tmp_path, out)[0], {"w": whole})

    tensor.chunks.pop()
    (tmp_path / ".metadata").write_bytes(pickle.dumps(metadata))
    assert "gap" in rung("weights", "inspect", tmp_path, status=2).stderr


@pytest.mark.parametrize("device", ["cuda:3", "mps", "hpu:0"])
def test_storage_tagged_for_a_device(source, out, device):
    weights = network().state_dict()
    change_pickle(saved(source, weights), text_opcode("cpu"), text_opcode(device))
    found, said = convert(source, out)
    assert_same(found, weights)
    assert f"from {device} to the CPU" in said
    assert rung_json("weights", "inspect", source)["devices"] == [device]


@pytest.mark.parametrize("protocol", [2, 4, 5])
def test_devices_without_storages(source, out, protocol):
    utils = torch._utils
    value = torch.randn(3, 4).bfloat16()
    widened = value.float().numpy()
    rebuilt = (torch.bfloat16, "hpu:0", False)
    contents = {
        "newer": Call(utils._rebuild_device_tensor_from_cpu_tensor, value, *rebuilt),
        "older": Call(utils._rebuild_device_tensor_from_numpy, widened, *rebuilt),
        "fortran": Call(utils._rebuild_device_tensor_from_numpy, widened.T, *rebuilt),
    }
    saved(source, contents, pickle_protocol=protocol)
    expected = {"newer": value, "older": value, "fortran": value.T}
    assert_same(convert(source, out)[0], expected)
    assert rung_json("weights", "inspect", source)["devices"] == ["hpu:0"]
    if protocol == 2:
        change_pickle(source, b"_rebuild_device_tensor_from_numpy", b"_rebuild_xla_tensor")
        assert_same(convert(source, out)[0], expected)


def test_tensors_that_carry_uninstalled_classes_in_cycles(source, out):
    weights = {"parameter": nn.Parameter(torch.randn(3)), "tensor": torch.randn(2)}
    with uninstalled_class("habana_frameworks", "Placement") as placement:
        for tensor in weights.values():
            tensor.placement = placement()
            tensor.placement.itself = tensor.placement
        saved(source, weights)
    with pytest.raises(ModuleNotFoundError):
        torch.load(source, weights_only=False)
    assert_same(convert(source, out)[0], weights)
    assert rung_json("weights", "inspect", source)["foreign_classes"] == [
        "habana_frameworks.Placement"
    ]


def test_special_tensors_pass_through_to_pt_only(source, out, tmp_path):
    dense = torch.eye(3)
    weights = {
        "sparse": dense.to_sparse(),
        "conjugate": (dense * 1j).conj(),
        "quantized": torch.quantize_per_tensor(dense, 0.5, 1, torch.qint8),
        "unset": dense.to("meta"),
    }
    found, said = convert(saved(source, weights), out)
    assert torch.equal(found["sparse"].to_dense(), dense)
    assert torch.equal(found["conjugate"].resolve_conj(), dense * -1j)
    assert torch.equal(found["quantized"].dequantize(), dense)
    inspected = rung_json("weights", "inspect", source)
    assert [t["shape"] for t in inspected["tensors"]] == [[3, 3]] * 4
    assert (inspected["parameters"], inspected["tensors"][2]["dtype"]) == (36, "qint8")
    assert found["unset"].is_meta and "no values: unset" in said
    refusal = rung("weights", "convert", source, tmp_path / "out.safetensors", status=2).stderr
    assert "'sparse' is no dense tensor" in refusal


PUBLIC_FILES = {
    "resnet20_dataparallel.th": lambda x: {
        k.removeprefix("module."): v for k, v in x["state_dict"].items()
    },
    "burn_legacy_views.pt": lambda x: x,
    "determined_optimizer.pth": lambda x: x["models_state_dict"][0],
    "lightning_cuda.ckpt": lambda x: x["state_dict"],
    "chemprop_v1_namespace.pt": lambda x: x["state_dict"],
    "gopickle_bf16_proto4.pt": lambda x: {"tensor": x},
    "candle_fortran.pth": lambda x: x,
    "gaudi_class_mock.pt": lambda x: x,
    "burn_multi_layer.safetensors": lambda x: x,
}


class Tolerant:
    """A stand-in for the pickle module, which makes up the Gaudi classes."""

    load = staticmethod(pickle.load)

    class Unpickler(pickle.Unpickler):
        def find_class(self, module, name):
            return argparse.Namespace if "habana" in module else super().find_class(module, name)


@pytest.mark.shared
@pytest.mark.parametrize("name", PUBLIC_FILES)
def test_public_file(out, name):
    path = SHARED / "checkpoints" / name
    contents = torch.load(path, map_location="cpu", weights_only=False, pickle_module=Tolerant)
    assert_same(convert(path, out)[0], PUBLIC_FILES[name](contents))
    convert(path, out, "--keep-all")


@pytest.mark.shared
def test_public_distributed_folder(out):
    folder = SHARED / "checkpoints" / "dcp_2rank"
    expected = {"model": nn.Sequential(nn.Linear(32, 32), nn.ReLU(), nn.Linear(32, 2)).state_dict()}
    dcp.load(expected, checkpoint_id=folder, no_dist=True)
    assert_same(convert(folder, out)[0], expected["model"])
