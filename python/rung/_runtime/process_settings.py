"""The settings of a process that one trial could change for the next: how to read and set each."""

from __future__ import annotations

import contextlib
import functools
import gc
import operator
import os
import signal
import sys
import warnings
from collections.abc import Iterator
from typing import Any, Callable, NamedTuple


class Setting(NamedTuple):
    """If the value is a dict or a list, an import's changes are kept entry by entry."""

    name: str
    read: Callable[[], Any]
    write: Callable[[Any], object]


def settings() -> Iterator[Setting]:
    """Those of Python, and of the libraries that have been imported so far."""
    yield from _PYTHON
    for library, of_library in _LIBRARIES.items():
        module = sys.modules.get(library)
        if module is not None:
            yield from of_library(module)


def _attribute(name: str, root: Any, path: str) -> Setting:
    parent, _, last = path.rpartition(".")

    def write(value: Any) -> None:
        setattr(operator.attrgetter(parent)(root) if parent else root, last, value)

    return Setting(name, functools.partial(operator.attrgetter(path), root), write)


def _read_environment() -> dict[bytes, bytes]:
    return dict(os.environ._data)  # type: ignore[attr-defined]  # Decoding takes 100 times longer.


def _write_environment(wanted: dict[bytes, bytes]) -> None:
    present = _read_environment()
    for name in present.keys() - wanted.keys():
        del os.environb[name]
    for name, value in wanted.items():
        if present.get(name) != value:
            os.environb[name] = value


def _read_umask() -> int:
    mask = os.umask(0o077)
    os.umask(mask)
    return mask


def _list_in_sys(name: str) -> Setting:
    def write(items: list[str]) -> None:
        getattr(sys, name)[:] = items

    return Setting(f"sys.{name}", lambda: list(getattr(sys, name)), write)


def _write_filters(filters: list[Any]) -> None:
    warnings.resetwarnings()
    warnings.filters.extend(filters)  # type: ignore[attr-defined]


_streams_kept_open: list[Any] = []


def _stream(name: str) -> Setting:
    def write(original: Any) -> None:
        if getattr(original, "closed", False):  # If it is detached this raises, to the same effect.
            return
        replacement = getattr(sys, name)
        with contextlib.suppress(OSError, ValueError, AttributeError):
            if replacement.fileno() <= 2:  # Collecting it would close the descriptor.
                _streams_kept_open.append(replacement)
        setattr(sys, name, original)

    return Setting(f"sys.{name}", lambda: getattr(sys, name), write)


def _handler(name: str) -> Setting:
    number = getattr(signal, name)

    def write(handler: Any) -> None:
        if name == "SIGALRM":  # The trial's timer would otherwise end the process.
            signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(number, handler)

    return Setting(name, functools.partial(signal.getsignal, number), write)


_PYTHON = [
    Setting("working folder", os.getcwd, os.chdir),
    Setting("environment", _read_environment, _write_environment),
    Setting("umask", _read_umask, os.umask),
    Setting("recursion limit", sys.getrecursionlimit, sys.setrecursionlimit),
    Setting("gc", gc.isenabled, lambda enabled: gc.enable() if enabled else gc.disable()),
    Setting("warnings", lambda: list(warnings.filters), _write_filters),
    _attribute("sys.excepthook", sys, "excepthook"),
    *map(_list_in_sys, ["path", "argv"]),
    *map(_stream, ["stdin", "stdout", "stderr"]),
    # Not SIGCHLD, whose handler PyTorch's loaders install only once in a process.
    *map(_handler, ["SIGINT", "SIGTERM", "SIGHUP", "SIGUSR1", "SIGUSR2", "SIGALRM", "SIGPIPE"]),
]


@functools.cache
def _of_logging(logging: Any) -> list[Setting]:
    def loggers() -> list[Any]:
        known = list(logging.root.manager.loggerDict.values())
        return [logging.root, *(each for each in known if type(each) is not logging.PlaceHolder)]

    # Only what differs from a new logger is listed, so one that a trial made is reset too.
    def read() -> dict[tuple[Any, str], Any]:
        state: dict[tuple[Any, str], Any] = {}
        for each in loggers():
            if each.level:
                state[each, "level"] = each.level
            if each.handlers:
                state[each, "handlers"] = list(each.handlers)
            if each.filters:
                state[each, "filters"] = list(each.filters)
            if each.disabled:
                state[each, "disabled"] = True
            if not each.propagate:
                state[each, "propagate"] = False
        return state

    def write(state: dict[tuple[Any, str], Any]) -> None:
        for each in {logger for logger, _ in (*read(), *state)}:
            handlers = list(state.get((each, "handlers"), []))
            for handler in set(each.handlers) - set(handlers):
                with contextlib.suppress(OSError, ValueError):
                    handler.flush()  # It stays open, since the next trial may add it again.
            each.handlers = handlers
            each.filters = list(state.get((each, "filters"), []))
            each.disabled = state.get((each, "disabled"), False)
            each.propagate = state.get((each, "propagate"), True)
            if each.level != (level := state.get((each, "level"), logging.NOTSET)):
                each.setLevel(level)

    return [
        Setting("loggers", read, write),
        Setting("logging.disable", lambda: logging.root.manager.disable, logging.disable),
    ]


@functools.cache
def _of_numpy(numpy: Any) -> list[Setting]:
    return [Setting("numpy.seterr", lambda: numpy.geterr(), lambda modes: numpy.seterr(**modes))]


@functools.cache
def _of_torch(torch: Any) -> list[Setting]:
    def pair(getter: str, setter: str) -> Setting:
        # Looked up when used: older versions lack some, as does a PyTorch that is half imported.
        return Setting(
            f"torch.{getter}",
            lambda: getattr(torch, getter)(),
            lambda value: getattr(torch, setter)(value),
        )

    def autocast(device: str) -> Setting:
        return Setting(
            f"torch.autocast on {device}",
            lambda: torch.is_autocast_enabled(device),
            lambda enabled: torch.set_autocast_enabled(device, enabled),
        )

    backends = [
        *("cudnn.enabled", "cudnn.benchmark", "cudnn.deterministic", "cudnn.allow_tf32"),
        "mkldnn.enabled",
        # These come after the older switches for the same thing, whose setters overwrite them.
        *("fp32_precision", "cudnn.fp32_precision", "cudnn.conv.fp32_precision"),
        *("cudnn.rnn.fp32_precision", "cuda.matmul.fp32_precision", "mkldnn.matmul.fp32_precision"),
    ]
    return [
        pair("get_default_dtype", "set_default_dtype"),
        pair("is_grad_enabled", "set_grad_enabled"),
        pair("is_anomaly_enabled", "set_anomaly_enabled"),
        pair("get_num_threads", "set_num_threads"),
        pair("get_deterministic_debug_mode", "set_deterministic_debug_mode"),
        pair("get_float32_matmul_precision", "set_float32_matmul_precision"),
        Setting(
            "torch.get_default_device",
            lambda: torch.get_default_device(),
            # Any device, even the CPU, would put a Python call before each of PyTorch's.
            lambda device: torch.set_default_device(None if device.type == "cpu" else device),
        ),
        *map(autocast, ["cpu", "cuda"]),
        *(_attribute(f"torch.backends.{path}", torch, f"backends.{path}") for path in backends),
    ]


@functools.cache
def _of_accelerate(module: Any) -> list[Setting]:
    # These singletons would hold on to a trial's precision, and to its process group once gone.
    def shared_state(name: str) -> Setting:
        def write(values: dict[str, Any]) -> None:
            getattr(module, name)._shared_state.clear()
            getattr(module, name)._shared_state.update(values)

        return Setting(name, lambda: dict(getattr(module, name)._shared_state), write)

    return [*map(shared_state, ["PartialState", "AcceleratorState", "GradientState"])]


_LIBRARIES = {
    "logging": _of_logging,
    "numpy": _of_numpy,
    "torch": _of_torch,
    "accelerate.state": _of_accelerate,
}
