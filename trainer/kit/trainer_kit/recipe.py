"""What is compiled and linked, and with which options."""

from __future__ import annotations

import hashlib
import json
import os
from pathlib import Path

from .pytorch import PyTorch

SYSTEM_LIBRARIES = [Path(f"/usr/{name}") for name in ("lib", "lib64", "lib/x86_64-linux-gnu")]


class Recipe:
    def __init__(self, kit: Path, pytorch: PyTorch) -> None:
        self.kit, self.pytorch = kit, pytorch
        self._manifest = json.loads((kit / "manifest.json").read_text())

    def with_less_of_cuda(self) -> tuple[Recipe, str] | None:
        """For when CUDA's headers do not compile: the next best, and what that means."""
        cuda = self.pytorch.cuda
        if cuda is None:
            return None
        less = cuda._replace(has_nccl=False) if cuda.has_nccl else None
        loss = "NCCL, so ranks will use Gloo" if less else "CUDA graphs, so steps will run eagerly"
        return Recipe(self.kit, self.pytorch._replace(cuda=less)), loss

    def units(self) -> list[list[str]]:
        """The sources, in groups that are each compiled as one."""
        *others, last = self._manifest["units"]
        back_end = "cuda" if self.pytorch.cuda else "none"
        return [*others, [*last, f"trainer/graphs/{back_end}.cc"]]

    def compile_options(self) -> list[str]:
        torch, sources = self.pytorch, self.kit / "sources"
        cuda = torch.cuda
        theirs = [torch.include, torch.include / "torch/csrc/api/include"]
        return [
            "-std=c++20",
            "-O1",  # The hot loops are in the libraries, PyTorch's and ours.
            "-w",
            "-fPIC",
            "-pthread",
            "-DNDEBUG",
            "-DUSE_DISTRIBUTED",
            "-DUSE_C10D_GLOO",
            f"-DRUNG_WITH_CUDA={int(torch.has_cuda)}",
            *(["-DUSE_C10D_NCCL"] if cuda and cuda.has_nccl else []),
            f"-I{sources}",
            f"-I{sources}/trainer/include",
            *(f"-isystem{folder}" for folder in theirs + (cuda.includes if cuda else [])),
            f"-idirafter{sources}/trainer/parallel/stand_ins",
        ]

    def link_options(self) -> list[str]:
        torch = self.pytorch
        names = ["torch", "torch_cpu", "c10"] + ["torch_cuda", "c10_cuda"] * torch.has_cuda
        shared = [torch.lib / f"lib{name}.so" for name in names]
        shared += [torch.cuda.runtime] if torch.cuda else []
        shared += [self.kit.parent / name for name in self._manifest["shared"]]
        folders = dict.fromkeys(str(library.parent) for library in shared)
        return [
            "-pthread",
            "-s",
            "-Wl,--gc-sections,--exclude-libs=ALL,--start-group",
            *(str(self.kit / name) for name in self._manifest["archives"]),
            # CUDA's kernels register themselves when their library is loaded.
            "-Wl,--end-group,--no-as-needed",
            *map(str, shared),
            # What PyTorch's libraries need, they find themselves. An RPATH, unlike a RUNPATH,
            # comes before LD_LIBRARY_PATH, which may lead to another LibTorch.
            "-Wl,--allow-shlib-undefined,--disable-new-dtags",
            *(word for folder in folders for word in ("-Xlinker", f"-rpath={folder}")),
        ]

    def key(self) -> str:
        """Differs wherever a trainer could not be used for another.

        The compiler is no part of it: any one's trainer will do, also on a host that has none.
        """
        library = (self.pytorch.lib / "libtorch_cpu.so").stat()
        facts = [
            self._manifest["digest"],
            self.pytorch.version,
            library.st_size,
            self.compile_options(),
            self.link_options(),
            os.uname().machine,
            os.confstr("CS_GNU_LIBC_VERSION"),
            _system_cpp_libraries(),
        ]
        return f"{self.pytorch.version}-{hashlib.sha256(repr(facts).encode()).hexdigest()[:16]}"


def _system_cpp_libraries() -> list[str]:
    """Such as libstdc++.so.6.0.30."""
    links = (folder / "libstdc++.so.6" for folder in SYSTEM_LIBRARIES)
    return [link.resolve().name for link in links if link.exists()]
