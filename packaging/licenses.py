"""The licences of the libraries that a package of rung carries."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

from conda_records import Environment, Package
from project import ROOT

# No file of theirs is shipped, but their code is inside the programs.
COMPILED_IN = ["cli11", "cpp-httplib", "eigen", "fast_float", "nlohmann_json", "plotly"]

_PUBLIC_DOMAIN = "blessing"  # SQLite's, which has no licence file.

_NOTICE = """\
rung is under the licence in LICENSE. It carries these libraries as conda-forge built them. Each
has its licence in the folder of its name, and the recipe of each build, which names its source
code, is in conda-forge's feedstock for that package.

"""


def write_licenses(folder: Path, environment: Environment, bundled: Iterable[Package]) -> None:
    packages = {*bundled, *(environment.packages[name] for name in COMPILED_IN)}
    folder.mkdir(parents=True)
    (folder / "LICENSE").write_bytes((ROOT / "LICENSE").read_bytes())
    notice = _NOTICE
    for package in sorted(packages, key=lambda package: package.name):
        terms = "public domain" if package.license == _PUBLIC_DOMAIN else package.license
        notice += f"{package.name} {package.version} ({package.build}): {terms}\n"
        for file in _license_files(environment, package):
            (folder / package.name).mkdir(exist_ok=True)
            (folder / package.name / file.name).write_bytes(file.read_bytes())
    (folder / "NOTICE").write_text(notice)


def _license_files(environment: Environment, package: Package) -> list[Path]:
    if package.license == _PUBLIC_DOMAIN:
        return []
    if "GCC-exception" in package.license:
        # GCC's packages hold only the exception, so the GPL itself comes from another under it.
        exception = [name for name in package.files if name.startswith("share/licenses/")]
        gpl = _license_files(environment, environment.packages["readline"])
        return [*(environment.prefix / name for name in exception), *gpl]
    files = [path for path in package.unpacked.glob("info/licenses/**/*") if path.is_file()]
    if not files:
        raise SystemExit(
            f"The licence of {package.name} is not in {package.unpacked}. If conda's package cache "
            f"was cleaned, delete {environment.prefix} and try again."
        )
    return files
