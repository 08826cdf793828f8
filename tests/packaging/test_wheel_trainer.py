"""The trainer that the wheel builds with Debian's compilers, where our checkout is not."""

import csv
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from harness import ROOT, wait_until
from installing import SYSTEM_PATH, from_environment_script, hiding, install, run

pytestmark = pytest.mark.system

HERE = Path(__file__).parent
SHORT = ["--trials=2", "--set=scheduler={type: none, max_epochs: 4}"]
TUNE = ["tune", "digits.csv", "--target=label", *SHORT]


class Installed:
    def __init__(self, wheel, folder, python, compiler):
        self.venv = install(wheel, folder / "venv", python)
        settings = self.venv / "pyvenv.cfg"
        settings.write_text(settings.read_text().replace("packages = false", "packages = true"))
        self.variables = {"HOME": str(folder), "CXX": compiler}
        self.told = self.rung("build-trainer")

    def rung(self, *words):
        wrapper = hiding(ROOT, os.environ["CONDA_PREFIX"])
        return run(*wrapper, self.venv / "bin/rung", *words, **self.variables)


@pytest.fixture(scope="module")
def newest(wheel, tmp_path_factory):
    return Installed(wheel, tmp_path_factory.mktemp("newest"), sys.executable, "g++")


@pytest.fixture(scope="module")
def oldest(wheel, tmp_path_factory):
    prefix = from_environment_script("environment_for", HERE / "pytorch_oldest.yml")
    return Installed(wheel, tmp_path_factory.mktemp("oldest"), f"{prefix}/bin/python", "g++-11")


@pytest.fixture(autouse=True)
def digits(outside_the_checkout):
    shutil.copy(ROOT / "examples/digits/digits.csv", ".")


def losses(installed, folder):
    rows = json.loads(installed.rung("metrics", folder, "--json").stdout)
    return [row["metrics"]["val_loss"] for row in rows]


@pytest.mark.parametrize("age", ["oldest", "newest"])
def test_a_table_is_tuned_and_predicted(request, age):
    installed = request.getfixturevalue(age)
    assert "Built the trainer" in installed.told.stderr
    assert "Building" not in installed.rung(*TUNE, "--dir=sweep").stderr
    installed.rung("predict", "sweep", "--input=digits.csv", "--out=out.csv")
    with open("out.csv") as out, open("digits.csv") as given:
        rows = zip(csv.DictReader(out), csv.DictReader(given))
        right = [next(iter(guess.values())) == row["label"] for guess, row in rows]
    assert sum(right) / 1797 > 0.95
    installed.rung("best", "sweep", "--out=model.pt")
    assert torch.load("model.pt", weights_only=True)["0.weight"].isfinite().all()


@pytest.mark.parametrize("age", ["oldest", "newest"])
def test_two_ranks_train_as_one_does(request, age):
    installed = request.getfixturevalue(age)
    trainer = {
        "data": {"train": {"csv": "digits.csv", "target": "label"}},
        "model": [{"linear": 32}, "tanh", {"linear": 10}],
        "loss": "cross_entropy",
        "optimizer": {"type": "sgd", "lr": 0.05, "momentum": 0.9},
    }
    sweep = {"trainer": trainer, "scheduler": {"type": "none", "max_epochs": 2}}
    Path("sweep.yaml").write_text(json.dumps(sweep))
    installed.rung("run", "sweep.yaml", "--dir=one")
    for transport in ("auto", "gloo"):
        two = ["--cpus=2", "--set=resources.ranks=2", f"--set=trainer.transport={transport}"]
        installed.rung("run", "sweep.yaml", f"--dir={transport}", *two)
        assert losses(installed, transport) == pytest.approx(losses(installed, "one"), rel=1e-3)


def test_the_prebuilt_libraries_need_no_newer_libstdcxx_than_gcc_11_s(oldest):
    symbols = run("objdump", "--dynamic-syms", oldest.told.stdout.strip()).stdout.splitlines()
    newer = [f"GLIBCXX_3.4.{minor}" for minor in range(30, 40)] + ["CXXABI_1.3.14", "CXXABI_1.3.15"]
    # This one has an older version too, which an older library's linker takes.
    wanted = [line for line in symbols if "condition_variable4wait" not in line]
    assert wanted and not [line for line in wanted if any(version in line for version in newer)]


def test_an_invited_worker_finds_its_own_trainer_or_says_what_it_lacks(newest, tmp_path):
    rung = newest.venv / "bin/rung"
    invite = ["--dir=sweep", "--cpus=0", "--listen=127.0.0.1:0", "--invite=invitation"]
    variables = {"PATH": SYSTEM_PATH, **newest.variables}
    with subprocess.Popen([rung, *TUNE, *invite], env=variables) as scheduler:
        try:
            wait_until(Path("invitation").exists)
            worker = ["worker", "--invite=invitation", "--scratch=scratch", "--cpus=1"]
            bare = {"HOME": tmp_path, "CXX": "absent"}
            assert "apt install g++" in run(rung, *worker, status=1, **bare).stderr
            newest.rung(*worker)
            assert scheduler.wait(60) == 0
        finally:
            scheduler.kill()
    assert min(losses(newest, "sweep")) < 0.5


def test_slurm_s_jobs_use_the_trainer_that_the_login_node_built(newest, slurm):
    plain = {"PATH": SYSTEM_PATH, "PYTHONPATH": "", "RUNG_CACHE": "", "XDG_CACHE_HOME": ""}
    slurm.head.environment |= plain | newest.variables | {"CXX": "absent"}
    words = [*TUNE, "--dir=sweep", "--set=launcher={type: slurm}"]
    slurm.head.run(newest.venv / "bin/rung", *words, cwd=Path.cwd())
    assert min(losses(newest, "sweep")) < 0.5 and list(Path("sweep/slurm").iterdir())
