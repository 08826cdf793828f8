"""The examples in Ray's own package that use the function API, under Ray and under rung.tune.

They are read from the peers' environment. For rung, the imports are rewritten and `ray.init` is
deleted. Each runs with --smoke-test and no network, under both.
"""

from __future__ import annotations

import ast
import re
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

from measure import Row, peers_python, ray_python, repeats, scratch_folder
from tuners import common_environment, on_common_cores

# What trains a class, or RLlib's.
CLASS_API = re.compile(r"Trainable|PPO")
OWN_PACKAGES = {"ray", *sys.stdlib_module_names}
LONGEST_SECONDS = 900


def site_packages() -> Path:
    return next(peers_python().parent.parent.glob("lib/python3*/site-packages"))


def needs(example: Path) -> set[str]:
    """The packages that it imports, itself or through another example."""
    modules = set()
    for node in ast.walk(ast.parse(example.read_text())):
        if isinstance(node, ast.Import):
            modules |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom) and node.module:
            modules.add(node.module)
    packages = {module.partition(".")[0] for module in modules}
    for module in modules:
        if module.startswith("ray.tune.examples."):
            packages |= needs(site_packages() / f"{module.replace('.', '/')}.py")
    return packages - OWN_PACKAGES


def function_examples() -> list[Path]:
    folder = site_packages() / "ray/tune/examples"
    texts = {path: path.read_text() for path in sorted(folder.rglob("*.py"))}
    starts = re.compile(r"Tuner\(|tune\.run\(")
    return [
        path for path, text in texts.items() if starts.search(text) and not CLASS_API.search(text)
    ]


def for_rung(source: str) -> str:
    class Rewriter(ast.NodeTransformer):
        def visit_Import(self, node: ast.Import) -> ast.AST:
            node.names = [alias for alias in node.names if alias.name != "ray"]
            return node if node.names else ast.Pass()

        def visit_ImportFrom(self, node: ast.ImportFrom) -> ast.AST:
            node.module = re.sub(r"^ray\b", "rung", node.module or "")
            return node

        def visit_Expr(self, node: ast.Expr) -> ast.AST:
            return ast.Pass() if ast.unparse(node).startswith("ray.init(") else node

    return ast.unparse(Rewriter().visit(ast.parse(source)))


def attempt(name: str, source: str) -> float | str:
    """Its seconds, or the last line of its error."""
    with scratch_folder() as folder:
        (folder / name).write_text(source)
        command = list(map(str, on_common_cores([*ray_python(), name, "--smoke-test"])))
        began = time.perf_counter()
        done = subprocess.run(
            command,
            cwd=folder,
            env=common_environment(),
            capture_output=True,
            text=True,
            timeout=LONGEST_SECONDS,
        )
        seconds = time.perf_counter() - began
    if done.returncode == 0:
        has_failures = re.search(r"^trial \d+ failed|Trials did not complete", done.stderr, re.M)
        return "some trials failed" if has_failures else seconds
    errors = re.findall(r"^[\w.]*(?:Error|Exception): (.*)", done.stderr, re.MULTILINE)
    return str(errors[-1]).split(". ")[0] if errors else f"exit status {done.returncode}"


def run(quick: bool) -> list[Row]:
    everything = function_examples()
    runnable = [
        path
        for path in everything
        if all((site_packages() / name).is_dir() for name in needs(path))
    ]
    rows, counts = [], {"rung": 0, "ray-default": 0}
    for example in runnable[:1] if quick else runnable:
        sources = {"rung": for_rung(example.read_text()), "ray-default": example.read_text()}
        times: dict[str, list[float]] = {tuner: [] for tuner in sources}
        for turn in range(repeats(quick)):
            for tuner, source in sources.items():
                if turn < repeats(quick, tuner) and len(times[tuner]) == turn:
                    outcome = attempt(example.name, source)
                    print(f"bench:   {example.stem} under {tuner}: {outcome}", file=sys.stderr)
                    times[tuner] += [outcome] if isinstance(outcome, float) else []
        for tuner in counts:
            counts[tuner] += bool(times[tuner])
        if times["rung"]:
            theirs = median(times["ray-default"]) if times["ray-default"] else None
            rows.append(
                Row(f"ray_examples: {example.stem}", median(times["rung"]), "s", "Ray", theirs)
            )
    note = (
        f"of {len(runnable)}; {len(everything) - len(runnable)} more import packages that are not "
        "installed"
    )
    passing = counts["ray-default"] or None
    total = Row("ray_examples: pass", counts["rung"], "", "Ray", passing, None, True, note)
    return [*rows, total]
