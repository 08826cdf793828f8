"""The wheel, installed into bare virtual environments that are never activated."""

import json
import os
import re
import shutil
import struct
import subprocess
import sys
import urllib.request
import zipfile
from pathlib import Path

import pytest

from harness import ROOT
from installing import (
    CACHE,
    SMALL_SWEEP,
    SYSTEM_PATH,
    bare_environment,
    from_environment_script,
    hiding,
    install,
    offline,
    pip,
    run,
    run_a_function,
    run_the_starter_sweep,
    run_tool,
)

HERE = Path(__file__).parent

TELLING_SCRIPT = """
import json, os, sys, rung

def train(trial):
    found = {"prefix": sys.prefix, "maps": open("/proc/self/maps").read()}
    json.dump({**found, "variables": dict(os.environ)}, open("found.json", "w"))
    trial.report({"val_loss": 1})

rung.main(train)
"""


@pytest.fixture(scope="module")
def venv(wheel, tmp_path_factory):
    return install(wheel, tmp_path_factory.mktemp("wheel") / "a venv")


@pytest.fixture
def rung(venv):
    return venv / "bin/rung"


@pytest.fixture
def telling_sweep(tmp_path):
    """Writes a sweep.yaml, and gives a PATH that leads to another `python` and another `rung`."""
    Path("tell.py").write_text(TELLING_SCRIPT)
    Path("sweep.yaml").write_text("command: [python, tell.py]\n")
    (tmp_path / "decoys").mkdir()
    for name in ("python", "python3", "rung"):
        (tmp_path / "decoys" / name).symlink_to("/bin/false")
    return f"{tmp_path}/decoys:{SYSTEM_PATH}"


def found_by_the_trial():
    return json.loads(Path("found.json").read_text())


def test_it_is_small_and_auditwheel_accepts_it(wheel):
    assert wheel.name.endswith("-py3-none-manylinux_2_28_x86_64.whl")
    assert wheel.stat().st_size <= 30_000_000
    verdict = " ".join(run_tool("auditwheel", "show", wheel).split())
    needs = re.search(r'consistent with the following platform tag: "manylinux_2_(\d+)_', verdict)
    assert needs and int(needs[1]) <= 28, verdict


def test_it_carries_the_licences_and_no_trace_of_where_it_was_built(wheel):
    with zipfile.ZipFile(wheel) as archive:
        names = archive.namelist()
        assert not [name for name in names if bytes(CACHE) in archive.read(name)]
    licensed = {Path(name).parent.name for name in names if "/licenses/" in name}
    assert licensed >= {"libgrpc", "libprotobuf", "libabseil", "openssl", "libstdcxx", "plotly"}


def test_its_programs_export_nothing_and_take_only_glibc_from_the_host(venv):
    (package,) = venv.glob("lib/*/site-packages/rung")
    glibc = re.compile(r"linux-vdso|/lib64/ld-linux|lib(c|m|dl|rt|pthread|resolv)\.so")
    other_libraries = {"LD_LIBRARY_PATH": f"{os.environ['CONDA_PREFIX']}/lib"}
    for name in ("rung", "rung-grpc", "rung-guard", "rung-script"):
        assert run_tool("nm", "--dynamic", "--defined-only", package / "bin" / name) == ""
        for line in run("ldd", package / "bin" / name, **other_libraries).stdout.splitlines():
            assert glibc.match(line.strip()) or f"=> {package}/" in line


def test_the_version_takes_under_50_ms(rung):
    def processor_seconds():  # Unlike the time on the clock, these are the same on a busy machine.
        with subprocess.Popen([rung, "--version"], stdout=subprocess.DEVNULL, env={}) as process:
            usage = os.wait4(process.pid, 0)[2]
        return usage.ru_utime + usage.ru_stime

    assert min(processor_seconds() for _ in range(10)) < 0.05


@pytest.mark.system
@pytest.mark.parametrize("age", ["oldest", "newest"])
def test_a_sweep_runs_on_each_end_of_the_pythons(wheel, tmp_path, age):
    python = Path(from_environment_script("environment_for", HERE / f"python_{age}.yml"))
    venv = bare_environment(tmp_path / "venv", python / "bin/python")
    run(venv / "bin/python", "-m", "ensurepip")
    run(venv / "bin/python", "-m", "pip", "--isolated", "install", *offline(), wheel)
    run_the_starter_sweep(venv / "bin/rung", hiding(ROOT, os.environ["CONDA_PREFIX"]))
    look_up = "import rung; print(len(rung.Sweep('runs/sweep').trials()))"
    assert run(venv / "bin/python", "-c", look_up).stdout == "18\n"
    run_a_function(venv / "bin/python", hiding(ROOT, os.environ["CONDA_PREFIX"]))


@pytest.mark.system
def test_a_sweep_runs_on_glibc_2_28(wheel, tmp_path):
    """In a root folder of that glibc, a Python and the wheel, and nothing else."""
    python = from_environment_script("environment_for", HERE / "python_oldest.yml")
    venv = bare_environment(tmp_path / "work/venv", f"{python}/bin/python")
    run(venv / "bin/python", "-m", "ensurepip")
    run(venv / "bin/python", "-m", "pip", "--isolated", "install", *offline(), wheel)
    sysroot = run_tool(os.environ["CXX"], "-print-sysroot")
    root = tmp_path / "root"
    mounts = {"/lib64": f"{sysroot}/lib64"}
    mounts.update({folder: folder for folder in ("/dev", "/proc", python, f"{tmp_path}/work")})
    script = "".join(
        f"mkdir -p {root}{inside} && mount --rbind {source} {root}{inside} && "
        for inside, source in mounts.items()
    )
    script += f'mkdir -p {root}/tmp && exec unshare --root={root} --wd={tmp_path}/work "$@"'
    inside = ["unshare", "--mount", "sh", "-c", script, "sh"]

    version = "import os; print(os.confstr('CS_GNU_LIBC_VERSION'))"
    assert run(*inside, venv / "bin/python", "-c", version).stdout == "glibc 2.28\n"
    run_the_starter_sweep(venv / "bin/rung", inside)


def test_python_is_the_environment_s_and_gets_nothing_of_ours(rung, venv, telling_sweep):
    run(rung, "run", "sweep.yaml", path=telling_sweep)
    found = found_by_the_trial()
    assert found["prefix"] == str(venv)
    assert "-rung.so" not in found["maps"]
    disturbing = re.compile("^LD_|GRPC|PROTO|SSL|PYTHONHOME")
    assert found["variables"]["PYTHONPATH"].endswith("/.scratch/python/site")
    assert not list(filter(disturbing.search, found["variables"]))


def test_a_kernel_finds_the_programs_and_is_the_sweep_s_python(venv, telling_sweep):
    cell = "import rung; print(rung.run('sweep.yaml').best().metrics)"
    assert run(venv / "bin/python", "-c", cell, path=telling_sweep).stdout == "{'val_loss': 1.0}\n"
    assert found_by_the_trial()["prefix"] == str(venv)


def test_a_python_outside_any_environment_is_the_sweep_s_too(venv, telling_sweep, tmp_path):
    (site_packages,) = venv.glob("lib/*/site-packages")
    plain = tmp_path / "plain"  # An installation with no `python`, as Debian's is.
    (plain / "bin").mkdir(parents=True)
    shutil.copy(sys.executable, plain / "bin/python3.x")
    (plain / "lib").symlink_to(Path(sys.base_prefix, "lib"))
    cell = "import rung; rung.run('sweep.yaml')"
    run(plain / "bin/python3.x", "-c", cell, path=telling_sweep, PYTHONPATH=site_packages)
    assert found_by_the_trial()["prefix"] == str(plain)


def test_under_pipx_python_is_the_one_on_the_path(wheel, venv, telling_sweep, tmp_path):
    tool = install(wheel, tmp_path / "tool")
    (tool / "pipx_metadata.json").write_text("{}")
    run(tool / "bin/rung", "run", "sweep.yaml", path=f"{venv}/bin:{telling_sweep}")
    assert found_by_the_trial()["prefix"] == str(venv)


def test_weights_and_the_dashboard_work(rung, mixed):
    header = json.dumps({"w": {"dtype": "F32", "shape": [2], "data_offsets": [0, 8]}}).encode()
    Path("in.safetensors").write_bytes(struct.pack("<Q", len(header)) + header + bytes(8))
    run(rung, "weights", "convert", "in.safetensors", "out.pt")
    run(rung, "weights", "check", "out.pt", "--like", "in.safetensors")

    command = [rung, "dashboard", mixed.dir, "--port=0"]
    with subprocess.Popen(command, env={}, stdout=subprocess.PIPE, text=True) as server:
        try:
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            with direct.open(server.stdout.readline().strip()) as page:
                assert b"<html" in page.read()
        finally:
            server.terminate()


@pytest.mark.system
def test_slurm_s_workers_join_over_tls_and_use_the_same_python(rung, venv, slurm, telling_sweep):
    slurm.head.environment = {**slurm.head.environment, "PATH": telling_sweep, "PYTHONPATH": ""}
    slurm.head.run(rung, "run", "sweep.yaml", "--set=launcher={type: slurm}", cwd=Path.cwd())
    found = found_by_the_trial()
    assert found["prefix"] == str(venv) and "SLURM_JOB_ID" in found["variables"]


def test_without_pytorch_the_trainer_says_in_one_line_how_to_get_it(rung):
    digits = ROOT / "examples/digits"
    run_tool("rung", "run", digits / "sweep.yaml", "--dir=sweep", *SMALL_SWEEP)
    for words in (
        ["run", digits / "sweep.yaml"],
        ["check", digits / "sweep.yaml"],
        ["resume", "sweep", "--trials=2"],
        ["predict", "sweep", "--input", digits / "digits.csv", "--out=out.csv"],
    ):
        (line,) = run(rung, *words, status=1).stderr.splitlines()
        assert "pip install torch" in line
    assert not Path("runs").exists()


def test_uninstalling_leaves_nothing(wheel, tmp_path):
    before = set(bare_environment(tmp_path / "venv").rglob("*"))
    venv = install(wheel, tmp_path / "venv")
    run_the_starter_sweep(venv / "bin/rung")
    run(*pip(venv), "uninstall", "--yes", "rung", "cloudpickle")
    assert set(venv.rglob("*")) <= before


def test_the_gpu_checks_ask_for_pytorch(venv):
    told = run(venv / "bin/python", "-m", "rung.check_gpus", status=1).stderr
    assert told.startswith("The checks need PyTorch")
