"""Makes checkpoints for the tests of `rung weights`, and has PyTorch judge the results."""

import io
import pickle
import sys
import types
import zipfile
from contextlib import contextmanager

import torch
from safetensors.torch import load_file
from torch import nn

from harness import rung


def network():
    """Has parameters, buffers, a module without either, and versions in its _metadata."""
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(3, 4), nn.BatchNorm1d(4), nn.ReLU(), nn.Linear(4, 2, False))
    model(torch.randn(5, 3))
    return model


def prefixed(prefix, weights):
    return {prefix + key: value for key, value in weights.items()}


def saved(path, contents, **options):
    torch.save(contents, path, **options)
    return path


def load(path):
    if path.suffix == ".safetensors":
        return load_file(path)
    assert zipfile.ZipFile(path).testzip() is None
    return torch.load(path, weights_only=True)


def convert(source, output, *options):
    """Returns what PyTorch loads from the output, and what rung said."""
    said = rung("weights", "convert", source, output, "--force", *options).stdout
    return load(output), said


def bits(tensor):
    packed = torch.empty(tensor.shape, dtype=tensor.dtype).copy_(tensor.detach())
    return packed.reshape(-1).view(torch.uint8).numpy().tobytes()


def assert_same(found, expected):
    assert expected and sorted(found) == sorted(expected)
    for key, tensor in expected.items():
        assert (found[key].dtype, found[key].shape) == (tensor.dtype, tensor.shape), key
        assert found[key].device.type == "cpu"
        assert bits(found[key]) == bits(tensor), key


def rewrite_zip(path, change=lambda name, data: data, compression=zipfile.ZIP_STORED):
    with (
        zipfile.ZipFile(io.BytesIO(path.read_bytes())) as old,
        zipfile.ZipFile(path, "w", compression) as new,
    ):
        for name in old.namelist():
            if (data := change(name, old.read(name))) is not None:
                new.writestr(name, data)
    return path


def text_opcode(text):
    return pickle.BINUNICODE + len(text).to_bytes(4, "little") + text.encode()


def change_pickle(path, old, new):
    def change(name, data):
        if not name.endswith("data.pkl"):
            return data
        assert old in data
        return data.replace(old, new, 1)

    return rewrite_zip(path, change)


def zip_of_pickle(path, data):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("archive/data.pkl", data)
    return path


class Call:
    """Is pickled as a call of `function`."""

    def __init__(self, function, *arguments):
        self.reduced = function, arguments

    def __reduce_ex__(self, protocol):
        return self.reduced


@contextmanager
def uninstalled_class(module, name):
    """A class that can be pickled for now, and cannot be imported afterwards."""
    made = type(name, (), {"__module__": module})
    sys.modules[module] = types.ModuleType(module)
    setattr(sys.modules[module], name, made)
    try:
        yield made
    finally:
        del sys.modules[module]
