"""What every package of rung says of itself, and the Python files that it holds."""

from __future__ import annotations

import re
import shutil
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent

SUMMARY = "A hyperparameter sweep runner for PyTorch"
LICENSE = "Apache-2.0"
COMMAND = "rung = _rung_launcher:main"


def _quoted_setting(file: str, name: str) -> str:
    found = re.search(rf'^{name} = "(.*)"$', (ROOT / file).read_text(), re.MULTILINE)
    if found is None:
        raise SystemExit(f"{file} does not set {name}")
    return found[1]


def _quoted_list(file: str, name: str) -> list[str]:
    found = re.search(rf"^{name} = \[(.*)\]$", (ROOT / file).read_text(), re.MULTILINE)
    if found is None:
        raise SystemExit(f"{file} does not set {name} on one line")
    return re.findall('"(.*?)"', found[1])


VERSION = _quoted_setting("python/rung/__init__.py", "__version__")
REQUIRES_PYTHON = _quoted_setting("python/pyproject.toml", "requires-python")
DEPENDENCIES = _quoted_list("python/pyproject.toml", "dependencies")


def copy_python_package(site_packages: Path) -> Path:
    """Returns the folder in which the package looks for its programs."""
    ignore = shutil.ignore_patterns("__pycache__", ".*")
    shutil.copytree(ROOT / "python/rung", site_packages / "rung", ignore=ignore)
    shutil.copy(ROOT / "python/_rung_launcher.py", site_packages)
    programs = site_packages / "rung/bin"
    programs.mkdir()
    return programs


def files_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.is_symlink() or path.is_file())
