"""Preloads the libraries, and forks a trial for each of the worker's requests."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import gc
import json
import os
import runpy
import select
import signal
import sys
import tempfile
from collections.abc import Callable, Iterator
from importlib.machinery import SourceFileLoader
from types import ModuleType
from typing import Any, NoReturn

from .ending import (
    remove_openmp_mark,
    skip_preloaded_destructors,
    skip_preloaded_modules,
    skip_unregistering_operators,
)
from .modules import find_spec, is_users, places_of
from .plan import Import, Plan
from .renewal import (
    install_main_module,
    renew_libraries,
    searched_folders,
    set_title,
    use_streams_made_for_a_pipe,
)
from .system import LIBC, fork, read_file, write_all
from .watch import Watch

SOCKET = 3
RESTART_VARIABLE = "RUNG_FORK_SERVER_RESTART"
# Read by C as the interpreter and the libraries load, where the watch cannot see it.
LOAD_TIME_PREFIXES = ("PYTHON", "LD_", "LC_", "OMP_", "KMP_", "MKL_", "OPENBLAS_")


class Refusal(Exception):
    """The reason why trials must start as new processes."""


def send(**message: object) -> None:
    data = json.dumps(message).encode() + b"\n"
    with contextlib.suppress(ConnectionError):  # The next read tells that the worker has gone.
        write_all(SOCKET, data)


class Server:
    def __init__(self, startup_modules: set[str], searches_scripts_folder: bool) -> None:
        self._startup_modules = startup_modules
        self._searches_scripts_folder = searches_scripts_folder
        self._target = sys.argv[2:]
        self._command = [os.fsdecode(w) for w in read_file("/proc/self/cmdline").split(b"\0")[:-1]]
        self._interpreter = self._command[: -len(self._target) - 3]
        self._restart = os.environ.pop(RESTART_VARIABLE, None)
        self._environment = dict(os.environ)
        self._folder = os.getcwd()
        self._searched = searched_folders(self._target, self._searches_scripts_folder)
        if searches_scripts_folder:
            sys.path.insert(0, self._searched[0])
        self._plan = Plan(self._target)
        self._watch = Watch(self._target[0])
        self._imports: list[Import] = []
        self._printed = b""
        self._preloaded: dict[str, ModuleType] = {}
        self._unread = b""

    def preload(self) -> None:
        for name in sorted(
            {name.partition(".")[0] for name in sys.modules} - self._startup_modules
        ):
            if (spec := find_spec(name)) and is_users(spec):
                raise Refusal(f"{places_of(spec)[0]} hides a module of the standard library")
        count, reason = json.loads(self._restart) if self._restart else (None, self._plan.end)
        self._imports = self._plan.imports[:count]
        self._require_installed_library(self._imports, reason)

        install_main_module()
        with self._capturing_output(), self._watch.watching():
            problems = enumerate(map(self._watch.problem_with, self._imports))
            failure = next(((index, why) for index, why in problems if why), None)
        if failure:
            self._start_again_without(*failure)
        main = sys.modules["__main__"]
        self._preloaded = {name: each for name, each in sys.modules.items() if each is not main}
        skip_unregistering_operators()
        set_title([*self._interpreter, "(rung's fork server)"])
        gc.freeze()  # A collection would otherwise copy most of this process's memory.

    @staticmethod
    def _require_installed_library(imports: list[Import], reason: str) -> None:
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

    def _start_again_without(self, index: int, problem: str) -> NoReturn:
        """An import cannot be undone, so the server starts again with only those before it."""
        reason = f"trials cannot share `{self._imports[index].statement}`: {problem}"
        self._require_installed_library(self._imports[:index], reason)
        os.chdir(self._folder)
        os.set_inheritable(SOCKET, True)
        remove_openmp_mark(os.getpid())
        environment = {**self._environment, RESTART_VARIABLE: json.dumps([index, reason])}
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
                return self._prepare_script(request)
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
                exit_server()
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
            watched, poll_seconds = [SOCKET, os.pidfd_open(child)], None
        except (OSError, AttributeError):  # Before Linux 5.3, or in a Python built for that.
            watched, poll_seconds = [SOCKET], 0.005
        while (ended := os.waitpid(child, os.WNOHANG))[0] == 0:
            if SOCKET in select.select(watched, [], [], poll_seconds)[0] and not self._read_more():
                os.killpg(child, signal.SIGKILL)
                os.waitpid(child, 0)
                remove_openmp_mark(child)
                exit_server()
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

    def _prepare_script(self, request: dict[str, Any]) -> Callable[[], object]:
        words = request["argv"]
        is_module = words[0] == "-m"
        sys.argv = ["-m", *words[2:]] if is_module else list(words)
        self._watch.arguments[:] = sys.argv
        if sys.version_info >= (3, 10):
            sys.orig_argv[:] = [*self._interpreter, *words]
        set_title([*self._interpreter, *words])
        for old, new in zip(
            self._searched, searched_folders(self._target, self._searches_scripts_folder)
        ):
            if old != new and old in sys.path:
                sys.path[sys.path.index(old)] = new
        renew_libraries(self._watch.generators, self._folder)
        skip_preloaded_destructors()

        names = vars(sys.modules["__main__"])
        # Unfrozen, so that the script's objects are collected at the end.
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
        frozen = sys.modules.get("_rung_site.frozen")
        source = frozen.source_before_edit(file) if frozen else None
        code = compile(
            read_file(file) if source is None else source, file, "exec", dont_inherit=True
        )
        return functools.partial(exec, code, names)

    def end_trial(self, status: int | None) -> None:
        if self._target[0] != "-m":  # Python flushes after a file, but not after a module.
            for name in ("stderr", "stdout"):
                with contextlib.suppress(Exception):
                    getattr(sys, name).flush()
        skip_preloaded_modules(self._preloaded, status)


def exit_server() -> NoReturn:
    """Without the libraries' exit handlers and buffered output, which belong to the trials."""
    remove_openmp_mark(os.getpid())
    os._exit(0)


def ready_server(startup_modules: set[str], searches_scripts_folder: bool) -> Server:
    os.set_inheritable(SOCKET, False)
    os.set_blocking(SOCKET, True)
    try:
        server = Server(startup_modules, searches_scripts_folder)
        server.preload()
    except Exception as error:
        send(refused=str(error) if isinstance(error, Refusal) else f"preloading failed: {error!r}")
        exit_server()
    send(ready=True)
    return server
