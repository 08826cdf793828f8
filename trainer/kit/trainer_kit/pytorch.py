"""Where pip or conda has put PyTorch's headers and libraries, and CUDA's."""

from __future__ import annotations

import importlib.util
import os
import re
import sys
from pathlib import Path
from typing import NamedTuple

from . import Missing

# Fused optimizers came to the CPU in 2.4. pip's builds had GCC 4's std::string until 2.7.
OLDEST = (2, 4)
_REMEDY = "install PyTorch 2.7 or later, as with `pip install --upgrade torch`"


class Cuda(NamedTuple):
    includes: list[Path]
    runtime: Path
    """libcudart."""
    has_nccl: bool


class PyTorch(NamedTuple):
    version: str
    include: Path
    lib: Path
    has_cuda: bool
    cuda: Cuda | None
    """None also in a CUDA build, if CUDA's headers are not installed."""

    def require_modern_strings(self) -> None:
        if b"__cxx11" not in (self.lib / "libc10.so").read_bytes():
            raise Missing(
                f"the built-in trainer cannot use this build of PyTorch {self.version}, which has "
                f"an old C++ ABI; {_REMEDY}."
            )


def find_pytorch() -> PyTorch:
    spec = importlib.util.find_spec("torch")
    if spec is None or spec.origin is None:
        raise Missing(
            f"the built-in trainer needs PyTorch, which {sys.executable} lacks; install it, as "
            "with `pip install torch`."
        )
    package = Path(spec.origin).parent
    facts = dict(re.findall(r"^(\w+)\b.* = '(.*)'$", (package / "version.py").read_text(), re.M))
    version = facts["__version__"]
    if tuple(map(int, re.findall(r"\d+", version)[:2])) < OLDEST:
        raise Missing(f"the built-in trainer cannot use PyTorch {version}; {_REMEDY}.")
    # conda keeps the files in the environment's own lib/ and include/, and links to the former.
    lib = (package / "lib/libtorch_cpu.so").resolve().parent
    include = package / "include" if (package / "include/ATen").is_dir() else lib.parent / "include"
    has_cuda = (lib / "libtorch_cuda.so").exists()
    cuda = _find_cuda(package, lib, facts["cuda"].split(".")[0]) if has_cuda else None
    return PyTorch(version, include, lib, has_cuda, cuda)


def _find_cuda(package: Path, lib: Path, major: str) -> Cuda | None:
    packages = package.parent
    roots = [
        packages / f"nvidia/cu{major}",  # pip's, since CUDA 13.
        *sorted(packages.glob("nvidia/[!c]*")),
        *sorted(packages.glob("nvidia/cu[!0-9]*")),
        *sorted(lib.parent.glob("targets/*-linux")),  # conda's.
        packages / "triton/backends/nvidia",  # pip has crt/ nowhere else.
        lib.parent,
        *sorted(Path(os.environ.get("CUDA_HOME", "/usr/local/cuda")).glob("targets/*-linux")),
    ]

    def first_with(name: str) -> Path | None:
        return next((root for root in roots if (root / name).exists()), None)

    runtime = f"lib/libcudart.so.{major}"
    for_graphs = [first_with(f"include/{name}.h") for name in ("cuda_runtime", "crt/host_config")]
    for_nccl = [first_with(f"include/{name}.h") for name in _NCCL_HEADERS]
    runtime_root = first_with(runtime)
    if runtime_root is None or not all(for_graphs):
        return None
    has_nccl = all(for_nccl)
    used = {*for_graphs, *(for_nccl if has_nccl else ())}
    includes = [root / "include" for root in roots if root in used]
    return Cuda(includes, runtime_root / runtime, has_nccl)


_NCCL_HEADERS = ("nccl", "cublas_v2", "cusparse", "cusolverDn")
"""All that PyTorch's header for NCCL includes."""
