"""Whether trials can share what an import did."""

from __future__ import annotations

import contextlib
import functools
import os
import random
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from importlib.machinery import ModuleSpec
from types import FrameType, FunctionType, MethodType, ModuleType
from typing import Any, NoReturn

from .modules import PassiveFinder, find_spec, is_installed, is_users, places_of
from .plan import Import
from .system import has_lasting_threads, open_descriptors, shared_memory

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
WRAPPER_MODULES = ("os", "posixpath", "pathlib", "collections.abc", "random", "secrets", "uuid")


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


class CallReporter:
    """Replaces a function, and reports each call. It still works if a library keeps it."""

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

    def uninstall(self) -> None:
        self._notice = None
        if getattr(self._owner, self._name) is self:  # Or else a library has patched it too.
            setattr(self._owner, self._name, self._original)


class Watch(PassiveFinder):
    """Notices if an import does something that each trial must do for itself."""

    def __init__(self, first_word: str) -> None:
        self.variables: set[str] = set()
        self.generators: list[random.Random] = []
        self.arguments = WatchedArguments([first_word])
        self.arguments.on_read = functools.partial(self._note, "the command line")
        self._problem = ""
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
        reporters = [
            *(
                CallReporter(o, name, functools.partial(self._note, what))
                for o, name, what in questions
            ),
            CallReporter(type(os.environ), "__getitem__", self._note_variable),
            CallReporter(type(os.environ), "__setitem__", self._note_variable),
            CallReporter(random.Random, "seed", self._note_generator),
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
            for reporter in reporters:
                reporter.uninstall()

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
            or is_among(frame.f_globals.get("__name__", ""), WRAPPER_MODULES)
            or (what == "a temporary folder" and frame.f_globals is vars(tempfile))
        ):
            frame = frame.f_back
        asker = frame.f_globals.get("__name__", "") if frame else ""
        if asker == "importlib._bootstrap":  # A compiled module has no frame but its importer's.
            while frame and frame.f_code.co_name != "_find_and_load_unlocked":
                frame = frame.f_back
            asker = frame.f_locals["name"] if frame else asker
        if not is_among(asker, MAY_ASK[what]):
            self._problem = self._problem or f"{asker} asks for {what} as it is imported"

    def _note_variable(self, _: object, name: str | bytes, *__: object) -> None:
        # Copying the whole environment, as for a subprocess, does not count as reading it.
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
            self._problem = self._problem or f"it imports {places_of(spec)[0]}"
            raise ImportError(name)
        return spec

    def problem_with(self, step: Import) -> str:
        """Runs an import. Returns why trials cannot share the outcome, or "" if they can."""
        try:
            step.run()
        except BaseException as error:
            return self._problem or f"it raises {type(error).__name__}"
        if self._problem:
            return self._problem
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


def has_seeded_generator() -> bool:
    numpy, torch = sys.modules.get("numpy.random.mtrand"), sys.modules.get("torch")
    return (
        random.getstate()[2] is None
        or (numpy is not None and numpy._rand._bit_generator._seed_seq is None)
        # PyTorch seeds itself with 53 random bits or more, and people with fewer.
        or (torch is not None and torch.initial_seed() < 2**32)
    )
