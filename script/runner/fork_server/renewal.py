"""Making a fork look like a fresh process."""

from __future__ import annotations

import builtins
import ctypes
import io
import linecache
import os
import random
import sys
import time
from types import ModuleType, TracebackType
from typing import Any

from .system import read_file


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
    """Before the imports, since some libraries keep a reference to it."""
    script = ModuleType("__main__")
    vars(script).update(__builtins__=builtins)
    if sys.version_info < (3, 14):
        vars(script).update(__annotations__={})
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(sys.modules["__main__"]))
    sys.modules["__main__"] = script
    # Or tracebacks would show our lines for code that the script gave to exec().
    linecache.cache.pop("<string>", None)
    getattr(linecache, "_interactive_cache", {}).clear()


def searched_folders(target: list[str], with_scripts_folder: bool) -> list[str]:
    """The entries of sys.path that depend on the working folder."""
    first = os.getcwd() if target[0] == "-m" else os.path.dirname(os.path.realpath(target[0]))
    listed = "" if sys.flags.ignore_environment else os.environ.get("PYTHONPATH", "")
    others = [os.path.abspath(each) for each in listed.split(os.pathsep) if listed]
    return [first, *others] if with_scripts_folder else others


def set_title(words: list[str]) -> None:
    """Shows a command in `ps`, in place of this package's text."""
    start, end = map(int, read_file("/proc/self/stat").rpartition(b")")[2].split()[45:47])
    title = os.fsencode(" ".join(words)) + b"\0"
    if len(title) < end - start:
        # Linux reads up to the first NUL only if the last byte is not one.
        ctypes.memmove(start, title.ljust(end - start - 1, b"\0") + b" ", end - start)


def renew_libraries(generators: list[random.Random], old_folder: str) -> None:
    """Does again what the common libraries do once for each process. `random` reseeds itself."""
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


def hide_our_frames_from_the_traceback(our_globals: dict[str, Any]) -> None:
    """The interpreter then reports the error and sets the exit status, as it always does."""
    hook = sys.excepthook

    def report(kind: type[BaseException], error: BaseException, step: TracebackType | None) -> None:
        while step is not None and step.tb_frame.f_globals is our_globals:
            step = step.tb_next
        sys.excepthook = hook
        hook(kind, error.with_traceback(step), step)

    sys.excepthook = report
