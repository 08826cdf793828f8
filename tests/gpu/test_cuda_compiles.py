"""Without a GPU, the code that calls CUDA can at least be compiled."""

import sys
from pathlib import Path

import pytest

from harness import ROOT
from installing import from_environment_script, run

pytestmark = pytest.mark.system


def environment(file):
    return Path(from_environment_script("environment_for", ROOT / "tests" / file))


@pytest.mark.parametrize("age", ["oldest", "newest"])
def test_the_graph_s_back_end_compiles_against_cuda_s_headers(age):
    pytorch = environment("packaging/pytorch_oldest.yml") if age == "oldest" else Path(sys.prefix)
    cuda = environment("gpu/cuda_headers.yml") / "targets/x86_64-linux"
    options = ["-std=c++20", "-fsyntax-only", "-Wall", "-Wextra", "-Werror", f"-I{ROOT}"]
    # A CPU build of PyTorch has CUDA's headers too, but for the one that CMake would write.
    options.append("-DC10_CUDA_NO_CMAKE_CONFIGURE_FILE")
    options += [f"-isystem{prefix}/include" for prefix in (pytorch, cuda)]
    assert run("g++", *options, ROOT / "trainer/graphs/cuda.cc").stderr == ""
