"""Which imports come before anything that could influence them."""

from __future__ import annotations

import ast
import os
import re
import warnings
from importlib.machinery import ModuleSpec
from typing import NamedTuple

from .modules import find_spec, is_installed, is_users, places_of
from .system import read_file


class Import(NamedTuple):
    """An import of one library, and where the user wrote it."""

    statement: str
    importer: str
    file: str
    line: int
    is_installed: bool

    def run(self) -> None:
        # A warning names the importing line, and is shown or hidden by the importing module.
        code = compile("\n" * (self.line - 1) + self.statement, self.file, "exec")
        exec(code, {"__name__": self.importer})


class Place(NamedTuple):
    """One of the user's modules."""

    name: str
    package: str
    file: str


class PlanEnds(Exception):
    """Raised at a statement that could change what later imports do."""


# Calls and decorators that are usual among imports and definitions, and set nothing up.
HARMLESS_CALLS = {
    *("getLogger", "TypeVar", "NewType", "namedtuple", "field", "dataclass", "Path"),
    *("dict", "list", "set", "frozenset", "tuple", "float", "int", "range"),
    *("property", "setter", "staticmethod", "classmethod", "abstractmethod", "overload"),
    *("cache", "lru_cache", "cached_property", "contextmanager", "no_grad", "inference_mode"),
}


def last_name(node: ast.AST | None) -> str:
    if isinstance(node, ast.Call):
        return last_name(node.func)
    return str(getattr(node, "id", None) or getattr(node, "attr", ""))


def is_inert(node: ast.AST) -> bool:
    """Whether running this does no more than bind names in its own module or class."""
    if isinstance(node, ast.Call) and last_name(node) not in HARMLESS_CALLS:
        return False
    if isinstance(node, (ast.Attribute, ast.Subscript)) and not isinstance(node.ctx, ast.Load):
        return False
    if any(last_name(each) not in HARMLESS_CALLS for each in getattr(node, "decorator_list", [])):
        return False
    if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)):
        return all(map(is_inert, [node.args, *getattr(node, "decorator_list", [])]))
    if isinstance(node, ast.stmt) and not isinstance(
        node, (ast.Expr, ast.Assign, ast.AnnAssign, ast.ClassDef, ast.Pass)
    ):
        return False
    return all(map(is_inert, ast.iter_child_nodes(node)))


class Plan:
    """The leading imports of libraries by a script and by its own modules. It runs none of them."""

    def __init__(self, target: list[str], source: bytes | None = None) -> None:
        self.imports: list[Import] = []
        self.sources: dict[str, bytes] = {}
        self.end = ""
        self._followed: set[str] = set()
        try:
            if target[0] == "-m":
                self._follow_main_module(target[1])
            else:
                self._follow(Place("__main__", "", os.path.abspath(target[0])), source)
        except PlanEnds as end:
            self.end = str(end)
        self._add_what_optimizers_import()

    def _add_what_optimizers_import(self) -> None:
        """PyTorch's first optimizer imports torch._dynamo, which is as slow as torch itself."""
        text = b"".join(self.sources.values())
        torch = [step for step in self.imports if re.match(r"\w+ torch\b", step.statement)]
        # It reads variables of its own, which the script might set first.
        if torch and b"optim" in text and not re.search(rb"TORCH\w*_|DYNAMO|dotenv", text):
            self.imports.append(torch[0]._replace(statement="import torch._dynamo"))

    def _follow_main_module(self, name: str) -> None:
        path = None
        parts = [*name.split("."), "__main__"]
        for count in range(1, len(parts) + 1):
            spec = find_spec(".".join(parts[:count]), path)
            if spec is None:
                break
            if spec.submodule_search_locations is None:
                self._follow(Place("__main__", spec.parent or "", spec.origin or ""))
                return
            self._import(spec.name, [], Place("runpy", "", "<frozen runpy>"), 1)
            path = list(spec.submodule_search_locations)
        raise PlanEnds(f"there is no module {name} to run")

    def _follow(self, place: Place, source: bytes | None = None) -> None:
        try:
            self.sources[place.file] = read_file(place.file) if source is None else source
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # The trial will show them itself.
                tree = ast.parse(self.sources[place.file])
        except (OSError, SyntaxError, ValueError):
            raise PlanEnds(f"{place.file} cannot be read as Python") from None
        self._walk(tree.body, place)

    def _walk(self, statements: list[ast.stmt], place: Place) -> None:
        for node in statements:
            if isinstance(node, ast.Import):
                for alias in node.names:
                    self._import(alias.name, [], place, node.lineno)
            elif isinstance(node, ast.ImportFrom):
                base = place.package.rsplit(".", node.level - 1)[0] if node.level else ""
                module = ".".join(filter(None, [base, node.module]))
                self._import(module, [alias.name for alias in node.names], place, node.lineno)
            elif isinstance(node, ast.Try):
                self._walk(self._taken_by_try(node), place)
            elif isinstance(node, ast.If) and (holds := self._holds(node.test, place)) is not None:
                self._walk(node.body if holds else node.orelse, place)
            elif not is_inert(node):
                raise PlanEnds(f"{place.file}:{node.lineno} could influence later imports")

    @staticmethod
    def _holds(test: ast.expr, place: Place) -> bool | None:
        if ast.unparse(test) == "__name__ == '__main__'":
            return place.name == "__main__"
        return False if ast.unparse(test) in ("TYPE_CHECKING", "typing.TYPE_CHECKING") else None

    @staticmethod
    def _taken_by_try(node: ast.Try) -> list[ast.stmt]:
        """The statements that will run. Scripts often guard an optional import with `try`."""
        first, wanted = node.body[0], ""
        if isinstance(first, ast.Import):
            wanted = first.names[0].name
        elif isinstance(first, ast.ImportFrom) and not first.level:
            wanted = first.module or ""
        if wanted and node.handlers and find_spec(wanted.partition(".")[0]) is None:
            caught = node.handlers[0].type
            if not caught or last_name(caught) in ("ImportError", "ModuleNotFoundError"):
                return [*node.handlers[0].body, *node.finalbody]
        return [*node.body, *node.orelse, *node.finalbody]

    def _import(self, module: str, names: list[str], place: Place, line: int) -> None:
        if module == "__future__":
            return
        top = find_spec(module.partition(".")[0]) if module else None
        if top is not None and not is_users(top):
            statement = f"from {module} import {', '.join(names)}" if names else f"import {module}"
            installed = any(map(is_installed, places_of(top)))
            self.imports.append(Import(statement, place.name, place.file, line, installed))
            return
        path: list[str] | None = None
        parts = module.split(".")
        for count in range(1, len(parts) + 1):
            spec = find_spec(".".join(parts[:count]), path) if top else None
            if spec is None:
                raise PlanEnds(f"{place.file}:{line} imports {module}, which was not found")
            self._follow_once(spec)
            path = list(spec.submodule_search_locations or [])
        if path and names == ["*"]:  # Its __all__ may name modules.
            raise PlanEnds(f"{place.file}:{line} imports * from a package")
        for name in names if path else []:
            if spec := find_spec(f"{module}.{name}", path):
                self._follow_once(spec)

    def _follow_once(self, spec: ModuleSpec) -> None:
        if spec.name not in self._followed and spec.has_location:
            self._followed.add(spec.name)
            self._follow(Place(spec.name, spec.parent or "", spec.origin or ""))
