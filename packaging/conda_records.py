"""What conda recorded of the packages in the environment that rung was built in."""

from __future__ import annotations

import json
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Package:
    name: str
    version: str
    build: str
    license: str
    url: str
    depends: tuple[str, ...]
    """Names, without versions."""
    files: tuple[str, ...]
    """Relative to the environment."""
    unpacked: Path
    """Its folder in conda's package cache."""


class Environment:
    def __init__(self, prefix: Path) -> None:
        self.prefix = prefix
        packages = map(_read_record, prefix.glob("conda-meta/*.json"))
        self.packages = {package.name: package for package in packages}
        self._owners = {name: each for each in self.packages.values() for name in each.files}

    def owner(self, file: Path) -> Package:
        return self._owners[str(file.resolve().relative_to(self.prefix.resolve()))]

    def with_dependencies(self, packages: Iterable[Package]) -> list[Package]:
        found: dict[str, Package] = {}
        waiting = list(packages)
        while waiting:
            package = waiting.pop()
            if package.name not in found:
                found[package.name] = package
                # Virtual packages, such as __glibc, stand for the host and have no record.
                waiting += [self.packages[n] for n in package.depends if not n.startswith("__")]
        return [found[name] for name in sorted(found)]


def _read_record(path: Path) -> Package:
    record = json.loads(path.read_text())
    return Package(
        name=record["name"],
        version=record["version"],
        build=record["build"],
        license=record.get("license", ""),
        url=record["url"],
        depends=tuple(requirement.split()[0] for requirement in record["depends"]),
        files=tuple(record["files"]),
        unpacked=Path(record["link"]["source"]),
    )
