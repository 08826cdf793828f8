"""The installations that have everything, used away from the checkout and from its cache."""

import os
import shutil
import tarfile
from pathlib import Path

import pytest

from harness import ROOT
from installing import (
    BUILD,
    CACHE,
    SMALL_SWEEP,
    from_environment_script,
    hiding,
    run,
    run_a_function,
    run_the_starter_sweep,
    run_tool,
)

WITHOUT_OURS = hiding(ROOT, CACHE)

LINKING_PROJECT = """
cmake_minimum_required(VERSION 3.25)
project(user LANGUAGES C CXX)
find_package(rung REQUIRED)
add_executable(user user.cc)
target_link_libraries(user PRIVATE rung::trainer)
"""

LINKING_SOURCE = """
#include <rung/ensemble.h>

int main(int, char** argv) { return rung::Ensemble(argv[1]).input_size() == 64 ? 0 : 1; }
"""


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    prefix = tmp_path_factory.mktemp("installed")
    run_tool(ROOT / "dev", "install", prefix)
    yield prefix
    shutil.rmtree(prefix)  # It is large, and pytest would keep it.


@pytest.fixture(scope="module")
def from_conda(tmp_path_factory):
    folder = tmp_path_factory.mktemp("conda")
    run_tool(ROOT / "dev", "conda", folder / "channel")
    channels = ["--override-channels", "-c", (folder / "channel").as_uri(), "-c", "conda-forge"]
    create = [from_environment_script("find_conda"), "create", "--yes", "--quiet", *channels]
    run_tool(*create, "--prefix", folder / "environment", "rung")
    yield folder / "environment"
    shutil.rmtree(folder)


@pytest.mark.system
@pytest.mark.parametrize("installation", ["installed", "from_conda"])
def test_the_trainer_predict_and_the_library_need_no_checkout_or_cache(installation, request):
    prefix = request.getfixturevalue(installation)
    rung, digits = prefix / "bin/rung", prefix / "share/rung/examples/digits"
    run(*WITHOUT_OURS, rung, "run", digits / "sweep.yaml", "--dir=sweep", *SMALL_SWEEP)
    run(*WITHOUT_OURS, rung, "predict", "sweep", "--input", digits / "digits.csv", "--out=out.csv")
    assert len(Path("out.csv").read_text().splitlines()) == 1 + 1797

    run(rung, "predict", "sweep", "--export=model")
    Path("CMakeLists.txt").write_text(LINKING_PROJECT)
    Path("user.cc").write_text(LINKING_SOURCE)
    run_tool(
        "cmake",
        "-S.",
        "-Bbuild",
        "-GNinja",
        f"-DCMAKE_PREFIX_PATH={prefix}",
        "-DCMAKE_FIND_USE_CMAKE_ENVIRONMENT_PATH=OFF",
    )
    assert f"Torch_DIR:PATH={prefix}/" in Path("build/CMakeCache.txt").read_text()
    run_tool("cmake", "--build", "build")
    run(*WITHOUT_OURS, "build/user", "model")
    for file in prefix.glob("lib/cmake/rung/*"):
        assert str(CACHE) not in file.read_text()


@pytest.mark.system
def test_the_conda_package_runs_scripts_with_its_own_python(from_conda):
    run_the_starter_sweep(from_conda / "bin/rung", WITHOUT_OURS)
    run_a_function(from_conda / "bin/python", WITHOUT_OURS)


def test_an_installation_can_be_repeated_and_moved(installed, tmp_path):
    run_tool(ROOT / "dev", "install", installed)
    moved = installed.rename(tmp_path / "moved")
    try:
        names = sorted(os.listdir(moved / "bin"))
        assert names == ["rung", "rung-grpc", "rung-guard", "rung-script", "rung-trainer"]
        for name in names:
            libraries = run("ldd", moved / "bin" / name).stdout
            assert "not found" not in libraries and f"{CACHE}/" not in libraries
    finally:
        moved.rename(installed)


def test_cpack_s_archive_runs_the_built_in_trainer(tmp_path):
    run_tool("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", tmp_path)
    (archive,) = tmp_path.glob("rung-*.tar.gz")
    with tarfile.open(archive) as contents:
        contents.extractall(tmp_path, filter="data")
    prefix = tmp_path / archive.name.removesuffix(".tar.gz")
    assert "- libtorch=" in (prefix / "share/rung/libraries.yml").read_text()
    assert f"{BUILD}/" not in run("ldd", *prefix.glob("bin/*")).stdout
    run(prefix / "bin/rung", "run", prefix / "share/rung/examples/digits/sweep.yaml", *SMALL_SWEEP)


def test_look_ups_load_neither_grpc_nor_libtorch():
    libraries = run("ldd", BUILD / "bin/rung").stdout
    assert "libsqlite3" in libraries
    assert not [name for name in ("libgrpc", "libprotobuf", "libtorch") if name in libraries]


def test_rung_names_a_program_that_is_missing_beside_it(tmp_path):
    shutil.copy(BUILD / "bin/rung", tmp_path)
    told = run(tmp_path / "rung", "run", "sweep.yaml", status=1).stderr
    assert f"{tmp_path}/rung-grpc is missing" in told
