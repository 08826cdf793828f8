"""The pickles of an earlier release name the modules that the package had then."""

import json
import pickle
import zipfile
import zlib

import pytest
import torch

import rung
from rung._checkpoints.state_files import read_state
from rung._function import layout
from rung._function.loading import StoredFunction
from rung.tune._rules import Rules

OLD_MODULES = {
    "Result": "_result",
    "RungError": "_errors",
    "Sweep": "_sweep",
    "Trial": "_trial",
    "ValidationSampler": "_sampler",
    "Ensemble": "_ensemble",
    "main": "_main",
    "run": "_run",
    "uniform": "_distributions",
}


def naming(module, name):
    return f"crung.{module}\n{name}\n".encode()


@pytest.mark.parametrize("name", OLD_MODULES)
def test_a_stored_function_finds_what_has_moved(tmp_path, name):
    objects = naming("_objects", "Objects") + pickle.EMPTY_TUPLE + pickle.REDUCE
    stored = pickle.STOP.join([objects, naming(OLD_MODULES[name], name), pickle.dumps({})])
    manifest = {"name": name, "python": layout.PYTHON, "checksum": zlib.crc32(stored), "arrays": []}
    (tmp_path / "function").mkdir()
    (tmp_path / "function/function.pkl").write_bytes(stored)
    (tmp_path / "function/function.json").write_text(json.dumps(manifest))

    loaded = StoredFunction(tmp_path).load()
    assert loaded.function is getattr(rung, name) and loaded.objects.by_name() == {}


def test_so_does_a_checkpoint(tmp_path):
    stored = naming("_sampler", "ValidationSampler") + pickle.STOP
    (tmp_path / "plain.pkl").write_bytes(stored)
    torch.save(None, tmp_path / "new.pt")
    with (
        zipfile.ZipFile(tmp_path / "new.pt") as new,
        zipfile.ZipFile(tmp_path / "old.pt", "w") as old,
    ):
        for name in new.namelist():
            old.writestr(name, stored if name.endswith("data.pkl") else new.read(name))

    assert read_state(tmp_path, "plain") is read_state(tmp_path, "old") is rung.ValidationSampler


@pytest.mark.parametrize(
    ("module", "name"),
    [("schedulers._schedulers", "FIFOScheduler"), ("search._searchers", "OptunaSearch")],
)
def test_so_do_rays_schedulers_and_searchers(tmp_path, module, name):
    (tmp_path / "plain.pkl").write_bytes(naming(f"tune.{module}", name) + pickle.STOP)
    package = getattr(rung.tune, module.partition(".")[0])
    assert read_state(tmp_path, "plain") is getattr(package, name)


def test_the_rules_of_an_earlier_experiment_are_read(tmp_path):
    unset = "name metric mode required is_strict stop is_open_ended fail_fast num_to_keep keep_by"
    stored = dict.fromkeys([*unset.split(), "keep_order", "rounds", "quiet"])
    details = {"tune": {**stored, "max_failures": 2, "cpus": 1}}
    (tmp_path / "function").mkdir()
    (tmp_path / "function/function.json").write_text(json.dumps({"details": details}))
    assert Rules.of(tmp_path) == Rules(**stored, judges=True)
