"""Installs what is already built, in each way offered, and uses it away from the checkout."""

import os
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from harness import ROOT

BUILD = Path(os.environ.get("RUNG_BUILD", ROOT / "build"))
PIP = [sys.executable, "-m", "pip", "--isolated", "--quiet", "--no-cache-dir"]
OFFLINE = ["--no-index", "--no-build-isolation"]
# An empty folder is mounted over the checkout, for this command alone.
HIDING_THE_CHECKOUT = [
    *["unshare", "--mount", "--map-root-user"],
    *["sh", "-c", 'mount -t tmpfs none "$0" && exec "$@"', ROOT],
]

TUNE = """
import rung, sys
assert rung.__file__.startswith(sys.prefix)
script = "import rung; rung.main(lambda trial: trial.report({'val_loss': 2}))"
sweep = rung.run({
    "command": [sys.executable, "-c", script],
    "scheduler": {"type": "none", "max_epochs": 1},
})
print(rung.__version__, sweep.best().metrics["val_loss"])
"""


def run(*command, cwd=None, path=None):
    """With `path`, nothing of the development environment is passed on."""
    environment = None if path is None else {"PATH": f"{path}:/usr/bin:/bin"}
    return subprocess.check_output(list(map(str, command)), cwd=cwd, env=environment, text=True)


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    prefix = tmp_path_factory.mktemp("installed")
    run("cmake", "--install", BUILD, "--prefix", prefix)
    return prefix


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("package")
    run("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", folder)
    (archive,) = folder.glob("rung-*.tar.gz")
    with tarfile.open(archive) as contents:
        contents.extractall(folder, filter="data")
    return folder / archive.name.removesuffix(".tar.gz")


@pytest.fixture(params=["installed", "unpacked"])
def prefix(request):
    return request.getfixturevalue(request.param)


def test_no_program_looks_for_libraries_in_the_checkout(prefix):
    programs = sorted((prefix / "bin").iterdir())
    assert [program.name for program in programs] == [
        "rung",
        "rung-grpc",
        "rung-guard",
        "rung-trainer",
    ]
    for program in programs:
        libraries = run("ldd", program, path=prefix / "bin")
        assert "not found" not in libraries and f"{BUILD}/" not in libraries
    assert "- libtorch=" in (prefix / "share/rung/libraries.yml").read_text()


@pytest.mark.parametrize(
    "wrapper",
    [[], pytest.param(HIDING_THE_CHECKOUT, marks=pytest.mark.system)],
    ids=["clean environment", "checkout gone"],
)
def test_the_built_in_trainer_runs_a_sweep(prefix, wrapper, tmp_path):
    sweep = prefix / "share/rung/examples/digits/sweep.yaml"
    small = ["--set=trials=1", "--set=scheduler={type: none, max_epochs: 1}"]
    place = {"cwd": tmp_path, "path": prefix / "bin"}
    run(*wrapper, "rung", "run", sweep, "--dir=sweep", *small, **place)
    run(*wrapper, "rung", "best", "sweep", "--out=best.pt", **place)
    assert (tmp_path / "best.pt").stat().st_size > 1_000


def wheel(installed, folder):
    source = shutil.copytree(installed / "share/rung/python", folder / "source")
    run(*PIP, "wheel", *OFFLINE, "--wheel-dir", folder, source)
    return next(folder.glob("rung-*-py3-none-any.whl"))


def git_url(installed, folder):
    # A repository of its own, since the checkout may be an export or have uncommitted changes.
    shutil.copytree(installed / "share/rung/python", folder / "python")
    git = ["git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for words in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "--message=Add rung"]):
        run(*git, *words)
    return f"git+{folder.as_uri()}#subdirectory=python"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_the_python_package_installs_and_runs_a_sweep(installed, source, tmp_path):
    run(sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv")
    (site,) = tmp_path.glob("venv/lib/python3*/site-packages")
    run(*PIP, "install", *OFFLINE, "--target", site, source(installed, tmp_path / "origin"))
    shutil.rmtree(tmp_path / "origin")

    output = run(tmp_path / "venv/bin/python", "-c", TUNE, cwd=tmp_path, path=installed / "bin")
    version, loss = output.split()
    assert loss == "2.0" and version in run(installed / "bin/rung", "--version")
    assert (site / "rung/py.typed").exists()


def test_look_ups_load_neither_grpc_nor_libtorch(installed):
    libraries = run("ldd", installed / "bin/rung", path=installed / "bin")
    assert "libsqlite3" in libraries
    assert not [name for name in ("libgrpc", "libprotobuf", "libtorch") if name in libraries]


def test_rung_names_a_program_that_is_missing_beside_it(installed, tmp_path):
    shutil.copy(installed / "bin/rung", tmp_path)
    done = subprocess.run([tmp_path / "rung", "run", "sweep.yaml"], capture_output=True, text=True)
    assert done.returncode == 1 and f"{tmp_path}/rung-grpc is missing" in done.stderr
