"""Starts the trials of a Python script by forking an interpreter that has imported its libraries.

The worker runs this file as `PYTHON -c SOURCE FILE` or `PYTHON -c SOURCE -m MODULE`, with a stream
socket as descriptor 3. It must work in any Python from 3.9, with the standard library alone.
Each message is a JSON object on a line of its own:

    server  {"ready": true}, or {"refused": WHY}
    worker  {"argv": [...], "folder": PATH, "environment": {...}, "output": PATH}
    server  {"pid": N}, once the trial leads a session, in its folder; or {"refused": WHY}
    server  {"code": C, "signal": S}, when the trial has ended

When the socket closes, the server kills any trial that is running, and exits.

The server imports libraries in the script's own order, and stops at the first statement that
could influence a later import, or at the first import whose outcome trials cannot share.
"""

from __future__ import annotations

import sys

# `-c` puts the working folder first, where a file such as random.py would stand in for a module
# that is needed here. With -P or -I it does not, and neither does a script get its own folder.
SCRIPT_FOLDER_IS_SEARCHED = sys.path[:1] == [""]
if SCRIPT_FOLDER_IS_SEARCHED:
    del sys.path[0]
STARTUP_MODULES = set(sys.modules)

# ruff: noqa: E402
import ast
import builtins
import contextlib
import ctypes
import functools
import gc
import io
import json
import linecache
import os
import random
import re
import runpy
import select
import signal
import tempfile
import time
import warnings
import weakref
from collections.abc import Callable, Iterator, Sequence
from importlib.machinery import ModuleSpec, SourceFileLoader
from types import FrameType, FunctionType, MethodType, ModuleType, TracebackType
from typing import Any, NamedTuple, NoReturn

SOCKET = 3
RETREAT_VARIABLE = "RUNG_FORK_SERVER_RETREAT"
STANDARD_LIBRARY = os.path.dirname(random.__file__) + os.sep
LIBC = ctypes.CDLL(None)


class Refusal(Exception):
    """Why trials had better start afresh."""


def send(**message: object) -> None:
    data = json.dumps(message).encode() + b"\n"
    with contextlib.suppress(ConnectionError):  # The next read tells that the worker has gone.
        write_all(SOCKET, data)


def write_all(descriptor: int, data: bytes) -> None:
    while data:
        data = data[os.write(descriptor, data) :]


def read_file(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read()


# Which imports come before anything that could influence them


def find_spec(name: str, path: Sequence[str] | None = None) -> ModuleSpec | None:
    """Unlike importlib.util.find_spec, this imports no parent and ignores sys.modules."""
    for finder in sys.meta_path:
        if not isinstance(finder, Watch) and hasattr(finder, "find_spec"):
            try:
                spec = finder.find_spec(name, path)
            except KeyError:  # A nested namespace package, which looks for its imported parent.
                spec = ModuleSpec(name, None, is_package=True)
                folders = (os.path.join(each, name.rpartition(".")[2]) for each in path or [])
                spec.submodule_search_locations = list(filter(os.path.isdir, folders))
            if spec is not None:
                return spec
    return None


def places_of(spec: ModuleSpec) -> list[str]:
    if spec.has_location and spec.origin:
        return [spec.origin]
    return list(spec.submodule_search_locations or [])


def is_installed(path: str) -> bool:
    return "/site-packages/" in path or "/dist-packages/" in path


def is_users(spec: ModuleSpec) -> bool:
    """Editable installs count as the user's, since they may change while a sweep runs."""
    return not all(
        is_installed(place) or place.startswith(STANDARD_LIBRARY) or "/lib-dynload/" in place
        for place in places_of(spec)
    )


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
    """At a statement after which imports may turn out differently."""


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
                warnings.simplefilter("ignore")  # They are the trial's to show.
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
        """Scripts often try for a library that they can do without."""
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


# Whether trials can share what an import did

# Modules that are known to keep nothing of what they ask for, or whose copy renew_libraries()
# replaces. A name also stands for the modules below it.
MAY_ASK = {
    "the working folder": (
        *("inspect", "sysconfig", "multiprocessing.process"),
        *("torch._dynamo.config", "torch._inductor.config"),
    ),
    "the command line": (),
    "the script's file": ("inspect",),
    "the process's id": ("logging", "multiprocessing", "tempfile", "fsspec", "joblib", "psutil"),
    "random bytes": (
        *("multiprocessing.process", "numpy.random.mtrand"),
        *("scipy.stats", "torch.distributed._composable"),
    ),
    "a temporary folder": ("torch.distributed.nn.jit.instantiator",),
}
GO_BETWEENS = ("os", "posixpath", "pathlib", "collections.abc", "random", "secrets", "uuid")


def is_among(module: str, names: Sequence[str]) -> bool:
    return any(module == name or module.startswith(name + ".") for name in names)


class WatchedArguments(list[str]):
    """sys.argv during the imports, when only the name of a script's file is known."""

    on_read: Callable[[], None]

    def __getitem__(self, index: Any) -> Any:
        if index != 0 or super().__getitem__(0) == "-m":
            self.on_read()
        return super().__getitem__(index)

    def __iter__(self) -> Iterator[str]:
        self.on_read()
        return super().__iter__()

    def __len__(self) -> int:
        self.on_read()
        return super().__len__()

    def __contains__(self, word: object) -> bool:
        self.on_read()
        return super().__contains__(word)


class Spy:
    """Stands in for a function, and tells of each call. Libraries may keep it for good."""

    def __init__(self, owner: object, name: str, notice: Callable[..., None]) -> None:
        self._owner, self._name, self._original = owner, name, getattr(owner, name)
        self._notice: Callable[..., None] | None = notice
        functools.update_wrapper(self, self._original)
        setattr(owner, name, self)

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        if self._notice:
            self._notice(*arguments, **options)
        return self._original(*arguments, **options)

    def __get__(self, instance: object, kind: type | None = None) -> Callable[..., Any]:
        # In a class, a built-in function does not become a method.
        binds = instance is not None and isinstance(self._original, FunctionType)
        return MethodType(self, instance) if binds else self

    def withdraw(self) -> None:
        self._notice = None
        if getattr(self._owner, self._name) is self:  # Or else a library has patched it too.
            setattr(self._owner, self._name, self._original)


class Watch:
    """Notices a library doing, as it is imported, what each trial must do for itself."""

    def __init__(self, first_word: str) -> None:
        self.variables: set[str] = set()
        self.generators: list[random.Random] = []
        self.arguments = WatchedArguments([first_word])
        self.arguments.on_read = functools.partial(self._note, "the command line")
        self._objection = ""
        self._is_on = False
        self._folder = os.getcwd()
        self._descriptors: dict[str, str] = {}
        self._shared_memory: set[str] = set()

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        questions = [
            (os, "getcwd", "the working folder"),
            (os, "getcwdb", "the working folder"),
            (os, "getpid", "the process's id"),
            (os, "urandom", "random bytes"),
            (random, "_urandom", "random bytes"),
            (tempfile, "mkdtemp", "a temporary folder"),
        ]
        spies = [
            *(Spy(o, name, functools.partial(self._note, what)) for o, name, what in questions),
            Spy(type(os.environ), "__getitem__", self._note_variable),
            Spy(type(os.environ), "__setitem__", self._note_variable),
            Spy(random.Random, "seed", self._note_generator),
        ]
        random.gauss(0, 1)  # Leaves a spare value in the state, which seeding clears.
        self._descriptors, self._shared_memory = open_descriptors(), shared_memory()
        script = vars(sys.modules["__main__"])
        script["__getattr__"] = self._note_missing_name
        sys.argv = self.arguments
        sys.meta_path.insert(0, self)
        self._is_on = True
        try:
            yield
        finally:
            self._is_on = False
            sys.meta_path.remove(self)
            del script["__getattr__"]
            for spy in spies:
                spy.withdraw()

    def _note_missing_name(self, name: str) -> NoReturn:
        if name == "__file__":
            self._note("the script's file")
        raise AttributeError(f"module '__main__' has no attribute '{name}'")

    def _note(self, what: str, *_: object, **__: object) -> None:
        if not self._is_on:
            return
        frame: FrameType | None = sys._getframe()
        while frame and (
            frame.f_globals is globals()
            or is_among(frame.f_globals.get("__name__", ""), GO_BETWEENS)
            or (what == "a temporary folder" and frame.f_globals is vars(tempfile))
        ):
            frame = frame.f_back
        asker = frame.f_globals.get("__name__", "") if frame else ""
        if asker == "importlib._bootstrap":  # A compiled module has no frame but its importer's.
            while frame and frame.f_code.co_name != "_find_and_load_unlocked":
                frame = frame.f_back
            asker = frame.f_locals["name"] if frame else asker
        if not is_among(asker, MAY_ASK[what]):
            self._objection = self._objection or f"{asker} asks for {what} as it is imported"

    def _note_variable(self, _: object, name: str | bytes, *__: object) -> None:
        # Copying the whole environment, as for a subprocess, shows no interest in any of it.
        if sys._getframe(2).f_code.co_name not in ("__iter__", "copy"):
            self.variables.add(os.fsdecode(name))

    def _note_generator(
        self, generator: random.Random, a: object = None, *_: object, **__: object
    ) -> None:
        self.generators = [each for each in self.generators if each is not generator]
        if a is None:
            self.generators.append(generator)

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        """Keeps a library from importing a module of the user's, though it may look for one."""
        if sys._getframe(2).f_code.co_name != "_find_and_load_unlocked":
            return None
        if path is not None and all(map(is_installed, path)):
            return None
        spec = find_spec(name, path)
        if spec is not None and is_users(spec):
            self._objection = self._objection or f"it imports {places_of(spec)[0]}"
            raise ImportError(name)
        return spec

    def objection_to(self, step: Import) -> str:
        """Runs an import. Returns why trials cannot share the outcome, or "" if they can."""
        try:
            step.run()
        except BaseException as error:
            return self._objection or f"it raises {type(error).__name__}"
        if self._objection:
            return self._objection
        if os.readlink("/proc/self/cwd") != self._folder:
            return "it changes the working folder"
        cuda = sys.modules.get("torch.cuda")
        if cuda is not None and cuda.is_initialized():
            return "it starts CUDA"
        if has_lasting_threads():
            return "it starts threads"
        # This also finds a GPU's driver that anything but PyTorch has started.
        for number, path in open_descriptors().items():
            if self._descriptors.get(number) != path and path not in ("/dev/null", "/dev/urandom"):
                return f"it keeps {path} open"
        if shared_memory() - self._shared_memory:
            return "it sets up shared memory"
        if has_seeded_generator():
            return "it seeds a global generator"
        return ""


def open_descriptors() -> dict[str, str]:
    found = {}
    for number in os.listdir("/proc/self/fd"):
        with contextlib.suppress(FileNotFoundError):  # The listing's own has been closed.
            found[number] = os.readlink(f"/proc/self/fd/{number}")
    return found


def shared_memory() -> set[str]:
    lines = os.fsdecode(read_file("/proc/self/maps")).splitlines()
    # LLVM's OpenMP marks each process with a mapping, and makes a new one after a fork.
    return {line for line in lines if " rw-s " in line and "__KMP_REGISTERED_LIB" not in line}


def has_lasting_threads() -> bool:
    def count() -> int:
        names = []
        for task in os.listdir("/proc/self/task"):
            with contextlib.suppress(OSError):  # It has just ended.
                names.append(read_file(f"/proc/self/task/{task}/comm"))
        return sum(not name.startswith(b"jemalloc") for name in names)  # It is made for forks.

    if count() > 1:
        # OpenBLAS ends its threads at a fork, and starts them again when it needs them.
        if (child := fork()) == 0:
            os._exit(0)
        os.waitpid(child, 0)
    return count() > 1


def has_seeded_generator() -> bool:
    numpy, torch = sys.modules.get("numpy.random.mtrand"), sys.modules.get("torch")
    return (
        random.getstate()[2] is None
        or (numpy is not None and numpy._rand._bit_generator._seed_seq is None)
        # PyTorch seeds itself with 53 random bits or more, and people with fewer.
        or (torch is not None and torch.initial_seed() < 2**32)
    )


def fork() -> int:
    if len(os.listdir("/proc/self/task")) == 1:
        return os.fork()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Of threads, which has_lasting_threads() has judged.
        return os.fork()


# Making a fork look like a fresh process


def use_streams_made_for_a_pipe() -> None:
    """Python's streams remember whether their first file was a terminal, or could seek."""
    ends = os.pipe()
    for number, name in ((1, "stdout"), (2, "stderr")):
        old = getattr(sys, f"__{name}__")
        os.dup2(ends[1], number)
        raw = io.FileIO(number, "w", closefd=False)
        raw.name = f"<{name}>"
        new = io.TextIOWrapper(
            raw if old.write_through else io.BufferedWriter(raw),
            old.encoding,
            old.errors,
            newline="\n",
            line_buffering=name == "stderr" and not old.write_through,
            write_through=old.write_through,
        )
        vars(new)["mode"] = "w"
        setattr(sys, f"__{name}__", new)
        if getattr(sys, name) is old:
            setattr(sys, name, new)
    for end in ends:
        os.close(end)


def install_main_module() -> None:
    """Before the imports, since some libraries keep hold of it."""
    script = ModuleType("__main__")
    vars(script).update(__builtins__=builtins)
    if sys.version_info < (3, 14):
        vars(script).update(__annotations__={})
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(sys.modules["__main__"]))
    sys.modules["__main__"] = script
    # Or tracebacks would show our lines for code that the script gave to exec().
    linecache.cache.pop("<string>", None)
    getattr(linecache, "_interactive_cache", {}).clear()


def searched_folders(target: list[str]) -> list[str]:
    """The entries of sys.path that depend on the working folder."""
    first = os.getcwd() if target[0] == "-m" else os.path.dirname(os.path.realpath(target[0]))
    listed = "" if sys.flags.ignore_environment else os.environ.get("PYTHONPATH", "")
    others = [os.path.abspath(each) for each in listed.split(os.pathsep) if listed]
    return [first, *others] if SCRIPT_FOLDER_IS_SEARCHED else others


def set_title(words: list[str]) -> None:
    """Shows a command in `ps`, in place of this file's text."""
    start, end = map(int, read_file("/proc/self/stat").rpartition(b")")[2].split()[45:47])
    title = os.fsencode(" ".join(words)) + b"\0"
    if len(title) < end - start:
        # Linux reads up to the first NUL only if the last byte is not one.
        ctypes.memmove(start, title.ljust(end - start - 1, b"\0") + b" ", end - start)


def renew_libraries(generators: list[random.Random], old_folder: str) -> None:
    """Does again what the common libraries do once for each process. `random` sees to itself."""
    for generator in generators:
        generator.seed()
    if numpy := sys.modules.get("numpy.random"):
        numpy.seed()
    if torch := sys.modules.get("torch"):
        torch.default_generator.seed()
    if (dynamo := sys.modules.get("torch._dynamo.config")) and hasattr(dynamo, "debug_dir_root"):
        root = "debug_dir_root"
        if getattr(dynamo, root) == os.path.join(old_folder, "torch_compile_debug"):
            setattr(dynamo, root, os.path.abspath("torch_compile_debug"))
    if process := sys.modules.get("multiprocessing.process"):
        vars(process)["ORIGINAL_DIR"] = os.getcwd()
        process.current_process().authkey = os.urandom(32)
    if threading := sys.modules.get("threading"):
        threading.main_thread()._set_native_id()
    if logging := sys.modules.get("logging"):
        in_seconds = isinstance(logging._startTime, float)
        vars(logging)["_startTime"] = time.time() if in_seconds else time.time_ns()


def hide_our_frames_from_the_traceback() -> None:
    """The interpreter then reports the error and sets the exit status, as it always does."""
    hook = sys.excepthook

    def report(kind: type[BaseException], error: BaseException, step: TracebackType | None) -> None:
        while step is not None and step.tb_frame.f_globals is globals():
            step = step.tb_next
        sys.excepthook = hook
        hook(kind, error.with_traceback(step), step)

    sys.excepthook = report


# Ending a fork quickly
#
# Taking PyTorch apart costs many times what the fork did. So the interpreter shuts down as ever,
# with its threads, exit handlers and the trial's own modules, but passes over what was preloaded.


class OnRelease:
    def __init__(self, action: Callable[[], None]) -> None:
        self._action = action

    def __del__(self) -> None:
        self._action()


def skip_preloaded_destructors() -> None:
    """C's exit handlers run last first, so those of whatever the trial loads come before these."""
    if hasattr(LIBC, "on_exit"):
        LIBC.on_exit(LIBC._exit, None)
        LIBC.__cxa_atexit(LIBC.fflush, None, None)


def skip_unregistering_operators() -> None:
    """PyTorch does that in exit handlers, which take longer than all the rest of a short trial."""
    registry = getattr(weakref.finalize, "_registry", {})
    unregister = getattr(sys.modules.get("torch.library"), "_del_library", None)
    for finalizer, details in registry.items():
        if details.func is unregister:
            finalizer.atexit = False


def skip_preloaded_modules(preloaded: dict[str, ModuleType], status: int | None) -> None:
    """Without a status, the interpreter goes on to the very end, and finds its own."""

    def finish() -> None:
        finalize_survivors()
        if status is not None:
            with contextlib.suppress(OSError):  # The interpreter will meet it again, and report it.
                for stream in (sys.__stdout__, sys.__stderr__):
                    with contextlib.suppress(ValueError):  # It was closed or detached.
                        if stream is not None:
                            stream.flush()
                ctypes.pythonapi.exit(status)

    def hide() -> None:
        last = ModuleType("last")
        vars(last)["release"] = OnRelease(finish)
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(last))
        own = {name: each for name, each in sys.modules.items() if preloaded.get(name) is not each}
        sys.modules.clear()
        sys.modules.update({"<last>": last, **own})  # Modules are emptied last first.

    # The interpreter drops sys.ps2 after the exit handlers, just before it turns to the modules.
    sys.ps2 = OnRelease(hide)


def finalize_survivors() -> None:
    """Closes what the trial made and a preloaded module still leads to, such as through a cache."""

    def depth(thing: object) -> int:
        """A wrapper must be closed before the file that it writes to."""
        if not issubclass(type(thing), io.IOBase):
            return 0
        layers = (io.TextIOWrapper, None, (io.BufferedWriter, io.BufferedRandom), io.FileIO)
        return next((n for n, kind in enumerate(layers, 1) if kind and isinstance(thing, kind)), 2)

    survivors = gc.get_objects()  # Without the preloaded objects, which are frozen.
    kinds = {
        kind
        for kind in set(map(type, survivors))
        if any(type(vars(base).get("__del__")) is FunctionType for base in kind.__mro__)
        or io.IOBase.__base__ in kind.__mro__
    }
    kinds.discard(OnRelease)  # One of which is calling this.
    # A queue's pipes hold nothing back, and its thread may have been stopped while closing one.
    kinds = {kind for kind in kinds if kind.__module__ != "multiprocessing.connection"}
    for thing in sorted((each for each in survivors if type(each) in kinds), key=depth):
        ctypes.pythonapi.PyObject_CallFinalizer(ctypes.py_object(thing))
    for thing in survivors:
        if type(thing) is dict and "__spec__" in thing and "__builtins__" in thing:
            thing.clear()  # A module's names, which may hold files that only C knows how to close.


def remove_openmp_mark(process: int) -> None:
    """LLVM's OpenMP leaves this to a destructor, which was skipped."""
    with contextlib.suppress(OSError):
        os.unlink(f"/dev/shm/__KMP_REGISTERED_LIB_{process}_{os.getuid()}")


# The server

# Read by C as the interpreter and the libraries load, where the watch cannot see it.
LOAD_TIME_PREFIXES = ("PYTHON", "LD_", "LC_", "OMP_", "KMP_", "MKL_", "OPENBLAS_")


class Server:
    def __init__(self) -> None:
        self._target = sys.argv[1:]
        self._command = [os.fsdecode(w) for w in read_file("/proc/self/cmdline").split(b"\0")[:-1]]
        self._interpreter = self._command[: -len(self._target) - 2]
        self._retreat = os.environ.pop(RETREAT_VARIABLE, None)
        self._environment = dict(os.environ)
        self._folder = os.getcwd()
        self._searched = searched_folders(self._target)
        if SCRIPT_FOLDER_IS_SEARCHED:
            sys.path.insert(0, self._searched[0])
        self._plan = Plan(self._target)
        self._watch = Watch(self._target[0])
        self._imports: list[Import] = []
        self._printed = b""
        self._preloaded: dict[str, ModuleType] = {}
        self._unread = b""

    def preload(self) -> None:
        for name in sorted({name.partition(".")[0] for name in sys.modules} - STARTUP_MODULES):
            if (spec := find_spec(name)) and is_users(spec):
                raise Refusal(f"{places_of(spec)[0]} hides a module of the standard library")
        count, reason = json.loads(self._retreat) if self._retreat else (None, self._plan.end)
        self._imports = self._plan.imports[:count]
        self._require_gain(self._imports, reason)

        install_main_module()
        with self._capturing_output(), self._watch.watching():
            objections = enumerate(map(self._watch.objection_to, self._imports))
            failure = next(((index, why) for index, why in objections if why), None)
        if failure:
            self._start_again_without(*failure)
        main = sys.modules["__main__"]
        self._preloaded = {name: each for name, each in sys.modules.items() if each is not main}
        skip_unregistering_operators()
        set_title([*self._interpreter, "(rung's fork server)"])
        gc.freeze()  # A collection would otherwise copy most of this process's memory.

    @staticmethod
    def _require_gain(imports: list[Import], reason: str) -> None:
        if not any(step.is_installed for step in imports):
            raise Refusal(reason or "the script imports no installed library")

    @contextlib.contextmanager
    def _capturing_output(self) -> Iterator[None]:
        """What is still in a buffer afterwards stays there, for each trial to inherit."""
        saved = {number: os.dup(number) for number in (1, 2)}
        use_streams_made_for_a_pipe()
        with tempfile.TemporaryFile(buffering=0) as capture:
            for number in saved:
                os.dup2(capture.fileno(), number)
            try:
                yield
            finally:
                for number, copy in saved.items():
                    os.dup2(copy, number)
                    os.close(copy)
            capture.seek(0)
            self._printed = capture.read()

    def _start_again_without(self, index: int, objection: str) -> NoReturn:
        """An import cannot be undone, but those before it may be worth having."""
        reason = f"trials cannot share `{self._imports[index].statement}`: {objection}"
        self._require_gain(self._imports[:index], reason)
        os.chdir(self._folder)
        os.set_inheritable(SOCKET, True)
        remove_openmp_mark(os.getpid())
        environment = {**self._environment, RETREAT_VARIABLE: json.dumps([index, reason])}
        os.execve(sys.executable, self._command, environment)

    def serve(self) -> Callable[[], object]:
        """Returns only in a trial's process, with what runs the script."""
        while True:
            request = self._receive()
            try:
                self._check(request)
                failures, child = os.pipe(), fork()
            except (Refusal, OSError) as reason:
                send(refused=str(reason))
                continue
            if child == 0:
                os.close(failures[0])
                self._enter_trial(request, failures[1])
                return self._become_script(request)
            os.close(failures[1])
            with open(failures[0], "rb") as pipe:
                failure = pipe.read()
            if failure:
                os.waitpid(child, 0)
                send(refused=os.fsdecode(failure))
                continue
            send(pid=child)
            status = self._wait_for(child)
            send(code=max(status, 0), signal=max(-status, 0))

    def _receive(self) -> dict[str, Any]:
        while b"\n" not in self._unread:
            if not self._read_more():
                leave()
        line, _, self._unread = self._unread.partition(b"\n")
        return dict(json.loads(line))

    def _read_more(self) -> bool:
        try:
            data = os.read(SOCKET, 1 << 16)
        except ConnectionError:
            return False
        self._unread += data
        return bool(data)

    def _check(self, request: dict[str, Any]) -> None:
        if request["argv"][: len(self._target)] != self._target:
            raise Refusal(f"this server is for {' '.join(self._target)}")
        for name, value in request["environment"].items():
            matters = name in self._watch.variables or name.startswith(LOAD_TIME_PREFIXES)
            if matters and value != self._environment.get(name):
                raise Refusal(f"{name} differs between trials, and is read as libraries load")
        own_copy = None
        sources = {file: read_file(file) for file in self._plan.sources}
        if self._target[0] != "-m":
            own_copy = read_file(os.path.join(request["folder"], self._target[0]))
            sources[next(iter(sources))] = own_copy
        if sources != self._plan.sources:
            plan = Plan(self._target, own_copy)
            wanted = [step.statement for step in plan.imports[: len(self._imports)]]
            if wanted != [step.statement for step in self._imports]:
                raise Refusal("the script's imports have been edited")
            self._plan = plan

    def _wait_for(self, child: int) -> int:
        """Returns the exit code, or minus the signal."""
        try:
            watched, patience = [SOCKET, os.pidfd_open(child)], None
        except (OSError, AttributeError):  # Before Linux 5.3, or in a Python built for that.
            watched, patience = [SOCKET], 0.005
        while (ended := os.waitpid(child, os.WNOHANG))[0] == 0:
            if SOCKET in select.select(watched, [], [], patience)[0] and not self._read_more():
                os.killpg(child, signal.SIGKILL)
                os.waitpid(child, 0)
                remove_openmp_mark(child)
                leave()
        for descriptor in watched[1:]:
            os.close(descriptor)
        remove_openmp_mark(child)
        return os.waitstatus_to_exitcode(ended[1])

    @staticmethod
    def _enter_trial(request: dict[str, Any], failures: int) -> None:
        try:
            os.setsid()
            LIBC.prctl(1, ctypes.c_ulong(signal.SIGKILL))  # PR_SET_PDEATHSIG: end with the server.
            os.close(SOCKET)
            output = os.open(request["output"], os.O_WRONLY)
            os.dup2(output, 1)
            os.dup2(output, 2)
            os.close(output)
            os.chdir(request["folder"])
            os.environ.update(request["environment"])
        except (OSError, ValueError) as error:
            write_all(failures, os.fsencode(f"the trial could not be set up: {error}"))
            os._exit(1)
        os.close(failures)

    def _become_script(self, request: dict[str, Any]) -> Callable[[], object]:
        words = request["argv"]
        is_module = words[0] == "-m"
        sys.argv = ["-m", *words[2:]] if is_module else list(words)
        self._watch.arguments[:] = sys.argv
        if sys.version_info >= (3, 10):
            sys.orig_argv[:] = [*self._interpreter, *words]
        set_title([*self._interpreter, *words])
        for old, new in zip(self._searched, searched_folders(self._target)):
            if old != new and old in sys.path:
                sys.path[sys.path.index(old)] = new
        renew_libraries(self._watch.generators, self._folder)
        skip_preloaded_destructors()

        names = vars(sys.modules["__main__"])
        # Thawed, so that the script's objects are collected at the end.
        ctypes.pythonapi.PyObject_GC_UnTrack(ctypes.py_object(names))
        ctypes.pythonapi.PyObject_GC_Track(ctypes.py_object(names))
        moved = [os.fsencode(folder + os.sep) for folder in (self._folder, os.getcwd())]
        printed = self._printed
        for path in map(os.fsencode, self._plan.sources):  # Warnings name the importing file.
            printed = printed.replace(path, path.replace(moved[0], moved[1], 1))
        write_all(1, printed)
        if is_module:
            return functools.partial(vars(runpy)["_run_module_as_main"], words[1])
        file = os.path.join(os.getcwd(), words[0])
        loader = SourceFileLoader("__main__", file)
        names.update(__file__=file, __cached__=None, __loader__=loader)
        code = compile(read_file(file), file, "exec", dont_inherit=True)
        return functools.partial(exec, code, names)

    def end_trial(self, status: int | None) -> None:
        if self._target[0] != "-m":  # Python flushes after a file, but not after a module.
            for name in ("stderr", "stdout"):
                with contextlib.suppress(Exception):
                    getattr(sys, name).flush()
        skip_preloaded_modules(self._preloaded, status)


def leave() -> NoReturn:
    """Without the libraries' exit handlers and buffered output, which belong to the trials."""
    remove_openmp_mark(os.getpid())
    os._exit(0)


def ready_server() -> Server:
    os.set_inheritable(SOCKET, False)
    os.set_blocking(SOCKET, True)
    try:
        server = Server()
        server.preload()
    except Exception as error:
        send(refused=str(error) if isinstance(error, Refusal) else f"preloading failed: {error!r}")
        leave()
    send(ready=True)
    return server


if __name__ == "__main__":
    # Not in a function, so that the script has only this one frame beneath it.
    server = ready_server()
    try:
        server.serve()()
    except SystemExit as leaving:
        code = 0 if leaving.code is None else leaving.code
        server.end_trial(code & 0xFF if isinstance(code, int) else 1)
        raise
    except BaseException as error:
        # An interrupt ends in a signal, and the script's own hook may choose a status.
        is_plain = isinstance(error, Exception) and sys.excepthook is sys.__excepthook__
        server.end_trial(1 if is_plain else None)
        hide_our_frames_from_the_traceback()
        raise
    server.end_trial(0)
