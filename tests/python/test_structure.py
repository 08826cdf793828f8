"""How the modules of the Python package may depend on one another."""

import ast
import graphlib
import importlib.util
from pathlib import Path

import pytest

import rung

# Names of our own private fields that PyTorch, Lightning, transformers or Optuna use too.
ALSO_THEIRS = {"_modules", "_results", "_fixed_params", "_storage", "_trial_id"}


def modules_in(package):
    """Each one's syntax tree and package, by its name."""
    found = {}
    for path in package.rglob("*.py"):
        parts = path.relative_to(package.parent).with_suffix("").parts
        name = ".".join(parts).removesuffix(".__init__")
        found[name] = ast.parse(path.read_text()), ".".join(parts[:-1])
    return found


def imports_of(name, modules):
    """Each module that it imports anywhere, with a name that it takes from there, or ""."""
    tree, package = modules[name]
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from ((alias.name, "") for alias in node.names if alias.name in modules)
        elif isinstance(node, ast.ImportFrom):
            source = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            for alias in node.names:
                if f"{source}.{alias.name}" in modules:
                    yield f"{source}.{alias.name}", ""
                elif source in modules:
                    yield source, alias.name


def circle_in(modules, depth=None):
    """Among the modules, or among the packages whose names have `depth` parts."""
    graph = {}
    for name in modules:
        for source, _ in imports_of(name, modules):
            user, used = (".".join(each.split(".")[:depth]) for each in (name, source))
            if user != used:
                graph.setdefault(user, set()).add(used)
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        return error.args[1]
    return []


def is_private(name):
    return name.startswith("_") and not name.endswith("_")


def members_in(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.ClassDef):
            yield from (each.name for each in node.body if isinstance(each, ast.FunctionDef))
            yield from (each.target.id for each in node.body if isinstance(each, ast.AnnAssign))
        elif isinstance(node, ast.Attribute) and ast.unparse(node.value) == "self":
            yield node.attr


def uses_of_private_names(modules):
    """A subclass may use its base's, through `self`."""
    members = {name: set(members_in(tree)) for name, (tree, _) in modules.items()}
    ours = set(filter(is_private, set().union(*members.values()))) - ALSO_THEIRS
    for name, (tree, _) in modules.items():
        yield from (f"{name}: {each}" for _, each in imports_of(name, modules) if is_private(each))
        of_others = ours - members[name]
        for node in ast.walk(tree):
            if isinstance(node, ast.Attribute) and node.attr in of_others:
                yield f"{name}: {ast.unparse(node)}"


@pytest.fixture(scope="module")
def modules():
    return modules_in(Path(rung.__file__).parent)


@pytest.mark.parametrize("depth", [None, 2], ids=["modules", "packages"])
def test_no_imports_run_in_a_circle(modules, depth):
    assert circle_in(modules, depth) == []


def test_no_module_uses_the_private_names_of_another(modules):
    assert list(uses_of_private_names(modules)) == []


def test_these_checks_can_fail(tmp_path):
    (package := tmp_path / "faulty").mkdir()
    (package / "a.py").write_text("class A:\n def _hidden(self):\n  from .b import _secret")
    (package / "b.py").write_text("from . import a\na.A()._hidden()")
    faulty = modules_in(package)
    assert set(circle_in(faulty)) == {"faulty.a", "faulty.b"}
    assert set(uses_of_private_names(faulty)) == {"faulty.a: _secret", "faulty.b: a.A()._hidden"}
