"""When the wheel builds its trainer, and where it keeps it. The compiler here only pretends."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from harness import wait_until
from installing import SYSTEM_PATH, install, run

COMPILER = f"""#!{sys.executable} -S
import json, os, sys, time
home = os.path.dirname(sys.argv[0])
if "-dM" in sys.argv:
    print("#define __GNUC__", os.environ.get("GCC", 12))
elif "-c" in sys.argv or "-o" in sys.argv:
    print(json.dumps(sys.argv), file=open(home + "/calls", "a"), flush=True)
    while os.path.exists(home + "/hold"):
        time.sleep(0.01)
    if os.environ.get("FAULT") in sys.argv:
        sys.exit("In file included from unit0.cc:\\nATen.h:1:1: error: no such thing")
if "-o" in sys.argv:
    print("#!/bin/sh\\nexit", os.environ.get("STATUS", 2), file=open(sys.argv[-1], "w"))
    os.chmod(sys.argv[-1], 0o755)
"""


class Host:
    """Has the files of a PyTorch from pip, and a home of its own."""

    def __init__(self, venv, folder):
        self.folder, self.rung = folder, venv / "bin/rung"
        self.packages, self.cache = folder / "packages", folder / "home/.cache/rung/trainers"
        for name in ("home", "tmp"):
            (folder / name).mkdir()
        (folder / "g++").write_text(COMPILER)
        (folder / "g++").chmod(0o755)
        self.variables = {
            "HOME": str(folder / "home"),
            "TMPDIR": str(folder / "tmp"),
            "CXX": str(folder / "g++"),
            "CUDA_HOME": str(folder / "no toolkit"),
            "PYTHONPATH": str(self.packages),
        }
        self.install_pytorch("2.9.1+cpu")

    def add(self, *names, text=""):
        for name in names:
            (self.packages / name).parent.mkdir(parents=True, exist_ok=True)
            (self.packages / name).write_text(text)

    def install_pytorch(self, version, cuda=None, strings="__cxx11"):
        self.add("torch/__init__.py", text="raise SystemExit('it takes seconds to import')")
        self.add("torch/version.py", text=f"__version__ = {version!r}\ncuda: str = {cuda!r}\n")
        self.add("torch/include/ATen/ATen.h", "torch/lib/libtorch_cpu.so")
        self.add("torch/lib/libc10.so", text=strings)
        if cuda:
            self.add("torch/lib/libtorch_cuda.so")

    def build(self, wrapper=(), status=0, **variables):
        words = [*wrapper, self.rung, "build-trainer"]
        return run(*words, status=status, **self.variables | variables)

    def program(self, wrapper=(), **variables):
        return Path(self.build(wrapper, **variables).stdout.strip())

    def refusal(self, **variables):
        return self.build(status=1, **variables).stderr.splitlines()[-1]

    def start(self, log):
        with open(log, "w") as file:
            return subprocess.Popen(
                [self.rung, "build-trainer"],
                env={"PATH": SYSTEM_PATH, **self.variables},
                stdout=file,
                stderr=file,
                start_new_session=True,
            )

    def calls(self):
        file = self.folder / "calls"
        return list(map(json.loads, file.read_text().splitlines())) if file.exists() else []

    def links(self):
        return sum("-o" in call for call in self.calls())


@pytest.fixture(scope="module")
def venv(wheel, tmp_path_factory):
    return install(wheel, tmp_path_factory.mktemp("wheel") / "a venv, with a comma")


@pytest.fixture
def host(venv, tmp_path):
    return Host(venv, tmp_path)


def mounting(command):
    return ["unshare", "--mount", "--map-root-user", "sh", "-c", f'{command} && exec "$@"', "sh"]


def test_it_is_built_once_and_then_needs_no_compiler(host):
    first = host.build()
    assert "Building the trainer for PyTorch 2.9.1+cpu" in first.stderr
    assert Path(first.stdout.strip()).is_relative_to(host.cache)
    again = host.build(CXX="/no/compiler")
    assert (again.stdout, again.stderr, host.links()) == (first.stdout, "", 1)


def test_its_progress_comes_as_events_to_programs(host):
    events = list(map(json.loads, host.build(RUNG_EVENTS="json").stderr.splitlines()))
    assert [event["text"].split()[0] for event in events] == ["Building", "Built"]


def test_another_pytorch_gets_another_trainer(host):
    programs = [host.program()]
    host.install_pytorch("2.10.0+cpu")
    programs.append(host.program())
    host.add("torch/lib/libtorch_cpu.so", text="built from other sources, under the same version")
    programs.append(host.program())
    assert len(set(programs)) == host.links() == 3


def test_unlike_hosts_that_share_a_home_each_have_their_own(host):
    here = host.program()
    assert host.program(["setarch", "linux32"]) != here
    assert (host.program(), host.links()) == (here, 2)


def test_two_at_once_build_one(host):
    Path("hold").touch()
    first = host.start("first")
    wait_until(host.calls)
    second = host.start("second")
    wait_until(lambda: "Waiting for another process" in Path("second").read_text())
    Path("hold").unlink()
    assert (first.wait(), second.wait(), host.links()) == (0, 0, 1)
    assert len({Path(log).read_text().splitlines()[-1] for log in ("first", "second")}) == 1


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT])
def test_a_killed_build_leaves_nothing_in_the_way(host, number):
    Path("hold").touch()
    killed = host.start("killed")
    wait_until(lambda: len(host.calls()) == 2)
    os.killpg(killed.pid, number)
    killed.wait()
    Path("hold").unlink()
    program = host.program()
    assert host.links() == 1 and not list(program.parent.glob("build-*"))
    assert "Traceback" not in Path("killed").read_text()


@pytest.mark.parametrize("options", ["ro", "noexec"])
def test_without_a_usable_home_it_goes_among_the_temporary_files(host, options):
    home = mounting(f"mount -t tmpfs -o {options} none {host.folder}/home")
    program = host.program(home)
    assert program.is_relative_to(host.folder / "tmp")
    assert (host.program(home), host.links()) == (program, 1)


def test_a_temporary_folder_that_others_can_write_to_is_not_trusted(host):
    planted = host.program(HOME="/proc")
    planted.parents[1].chmod(0o777)
    assert "set RUNG_CACHE" in host.refusal(HOME="/proc")


def test_a_read_only_cache_that_has_the_trainer_is_used(host):
    cache = host.folder / "image"
    program = host.program(RUNG_CACHE=cache)
    read_only = mounting(f"mount --bind -o ro {cache} {cache}")
    assert (host.program(read_only, RUNG_CACHE=cache), host.links()) == (program, 1)


def test_one_line_says_what_to_install(host):
    assert "apt install g++" in host.refusal(CXX="/no/compiler")
    assert "is version 9; install g++ 11 or later" in host.refusal(GCC=9)
    host.install_pytorch("2.6.0+cu124", strings="")
    assert "old C++ ABI; install PyTorch 2.7 or later" in host.refusal()
    host.install_pytorch("2.3.1")
    assert "PyTorch 2.3.1; install PyTorch 2.7 or later" in host.refusal()
    shutil.rmtree(host.packages)
    assert "pip install torch" in host.refusal()
    assert host.calls() == []


def test_a_failed_build_names_its_error_and_is_not_kept(host):
    told = host.refusal(FAULT="-c")
    assert "error: no such thing" in told
    assert "In file included" in Path(told.split("The rest is in ")[1].rstrip(".")).read_text()
    assert "does not start" in host.refusal(STATUS=127)
    assert "Built the trainer" in host.build().stderr


@pytest.mark.parametrize(
    ("cuda", "folders"),
    [("13.0", ["cu13"] * 4), ("12.8", ["cuda_runtime", "cublas", "cusparse", "cusolver"])],
)
def test_cuda_s_files_are_found_where_pip_puts_them(host, cuda, folders):
    host.install_pytorch("2.11.0", cuda)
    without_headers = host.program()
    assert "-DRUNG_WITH_CUDA=1" in host.calls()[0]

    headers = zip(folders, ["cuda_runtime", "cublas_v2", "cusparse", "cusolverDn"])
    runtime = f"nvidia/{folders[0]}/lib/libcudart.so.{cuda[:2]}"
    host.add(runtime, *(f"nvidia/{folder}/include/{name}.h" for folder, name in headers))
    host.add("nvidia/nccl/include/nccl.h", "triton/backends/nvidia/include/crt/host_config.h")
    assert host.program() != without_headers
    *_, compile, link = host.calls()
    wanted = [*(f"nvidia/{each}" for each in [*folders, "nccl"]), "triton/backends/nvidia"]
    assert {f"-isystem{host.packages}/{each}/include" for each in wanted} <= set(compile)
    assert "-DUSE_C10D_NCCL" in compile and str(host.packages / runtime) in link

    without_nccl = host.build(RUNG_CACHE="other", FAULT="-DUSE_C10D_NCCL").stderr
    assert "without NCCL, so ranks will use Gloo" in without_nccl and "Built" in without_nccl
