"""pip, given a checkout or a git URL."""

import os
import shutil
import sys
import tarfile
from pathlib import Path

import pytest

from harness import ROOT
from installing import CACHE, bare_environment, offline, pip, run, run_the_starter_sweep, run_tool


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    """A repository of its own, since ours may have uncommitted changes."""
    folder = tmp_path_factory.mktemp("checkout")
    listing = run_tool("git", "-C", ROOT, "ls-files", "--cached", "--others", "--exclude-standard")
    for name in filter(lambda name: (ROOT / name).is_file(), listing.splitlines()):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, folder / name)
    git = ["git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for words in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "--message=Add rung"]):
        run(*git, *words)
    return folder


@pytest.mark.system
def test_a_git_url_gives_the_whole_wheel(checkout, tmp_path):
    venv = bare_environment(tmp_path / "venv")
    # The cache has the environment, and ccache there has the objects.
    run(*pip(venv), "install", *offline(), f"git+{checkout.as_uri()}", RUNG_CACHE=CACHE)
    run_the_starter_sweep(venv / "bin/rung")


def test_without_conda_a_checkout_says_what_is_missing(checkout, tmp_path):
    tools = tmp_path / "tools"
    tools.mkdir()
    for name in ("bash", "cat", "cut", "dirname", "sed", "sha256sum", "uname"):
        (tools / name).symlink_to(shutil.which(name))
    words = [*pip(bare_environment(tmp_path / "venv")), "install", *offline(), checkout]
    told = run(*words, status=1, path=tools, HOME=tmp_path).stderr
    assert "needs micromamba, mamba or conda" in told and "pip install ./python" in told


def test_a_source_archive_holds_all_that_builds_the_wheel(checkout, tmp_path):
    hook = f"import build_backend; print(build_backend.build_sdist('{tmp_path}'))"
    name = run(sys.executable, "-B", "-c", hook, cwd=checkout / "packaging").stdout.strip()
    with tarfile.open(name) as archive:
        names = {member.partition("/")[2] for member in archive.getnames()}
    assert names == {"PKG-INFO", *run_tool("git", "-C", checkout, "ls-files").splitlines()}


@pytest.mark.parametrize("source", ["{}/python", "git+file://{}#subdirectory=python"])
def test_the_python_package_alone_uses_the_programs_on_the_path(checkout, source, tmp_path):
    alone = ["--isolated", "wheel", "--no-index", "--no-build-isolation", "--no-cache-dir"]
    alone.append("--no-deps")
    run(sys.executable, "-m", "pip", *alone, source.format(checkout))
    venv = bare_environment(tmp_path / "venv")
    run(*pip(venv), "install", *offline(), *tmp_path.glob("rung-*-py3-none-any.whl"))
    (package,) = venv.glob("lib/*/site-packages/rung")
    assert (package / "py.typed").exists() and os.access(package / "_shims/python", os.X_OK)

    run_tool("rung", "init")
    cell = "import rung; rung.run('sweep.yaml', set={'trials': 1}); print(rung.__version__)"
    told = run(venv / "bin/python", "-c", cell, status=1).stderr
    assert "cannot find the `rung` program" in told and "pip install ." in told
    programs = Path(shutil.which("rung")).parent
    version = run(venv / "bin/python", "-c", cell, path=programs).stdout.strip()
    assert version in run_tool("rung", "--version")
