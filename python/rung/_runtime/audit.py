"""Finds what changes from epoch to epoch, but is in no checkpoint."""

from __future__ import annotations

import collections
import contextlib
import enum
import functools
import random
import sys
import types
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from .._base.pytorch import is_a, is_module
from .._checkpoints.checkpointed import Checkpointed, state_of
from .._checkpoints.digests import digest_of
from .loops import users_frames
from .seeds import generators_of, has_persistent_workers

_MOST_LISTED = 10
_MOST_MEMBERS = 100  # Of a list, dict or object. More than that is data, which is only counted.
_DEEPEST = 3
_LIBRARIES = {"rung", "torch", "numpy", "lightning", "pytorch_lightning", "lightning_fabric"}
_LIBRARIES |= {"logging", "threading", "multiprocessing", "tqdm", "contextlib"}
_CONTAINERS = (list, tuple, dict, set, collections.deque)


class _Kind(enum.IntEnum):
    """From the likeliest reason for a resumed trial to differ, to the least likely."""

    OPTIMIZER = enum.auto()
    SCHEDULER = enum.auto()
    STATEFUL = enum.auto()
    LOADER = enum.auto()
    GENERATOR = enum.auto()
    NUMBER = enum.auto()
    DATA = enum.auto()


class _Finding(NamedTuple):
    kind: _Kind
    description: str
    thing: Any
    digest: bytes | None
    """None for state that cannot be read, and so always counts as changed."""


class Audit:
    """Compares what the training function holds at the start and at the end of each epoch."""

    def __init__(self, caller: types.CodeType, *, is_quick: bool) -> None:
        """`caller` is the function that calls the training function.

        A quick audit finds only the state that every resumed trial would need.
        """
        self.is_quick = is_quick
        self._caller = caller
        self._ignored: list[Any] = []
        self._before_loop: set[str] | None = None
        self._previous: dict[str, _Finding] = {}
        self._found: dict[str, _Finding] = {}

    def ignore_loaders(self, loaders: Iterable[Any]) -> None:
        """These are seeded for each epoch, and need no saving."""
        for loader in loaders:
            self._ignored += [loader, *generators_of(loader)]

    def observe(self, objects: Checkpointed) -> None:
        """Must be called from within the training function, whose variables it reads."""
        scan = _QuickScan(objects, []) if self.is_quick else _Scan(objects, self._ignored)
        findings = dict(scan.findings(_variables(self._caller)))
        for name, now in findings.items():
            then = self._previous.get(name)
            if then is None or (now.digest is not None and now.digest == then.digest):
                continue
            # What each epoch makes afresh, such as its loss, carries nothing over.
            is_the_same = now.kind < _Kind.NUMBER and now.thing is then.thing
            if is_the_same or (name in (self._before_loop or ()) and not self.is_quick):
                self._found.setdefault(name, now)
        if self._before_loop is None:
            self._before_loop = set(findings)
        self._previous = findings

    def unsaved(self) -> list[str]:
        found = sorted(self._found.values(), key=lambda finding: finding.kind)
        return [finding.description for finding in found[:_MOST_LISTED]]


class _Scan:
    """One pass over everything that the script's running functions can reach."""

    def __init__(self, objects: Checkpointed, ignored: list[Any]) -> None:
        given = (objects.model, *objects.others.values())
        self._given = {id(each): each for each in given if each is not None}
        self._seen = {id(each): each for each in (*ignored, *_global_generators())}

    @functools.cached_property
    def _saved(self) -> set[bytes]:
        """Digests of all that is saved, so that a part of another object's state counts too."""
        saved: set[bytes] = set()
        for thing in self._given.values():
            for state in _states_saved_by(thing):
                digest_of(state, saved)
        return saved

    def findings(self, variables: Mapping[str, Any]) -> Iterator[tuple[str, _Finding]]:
        # Breadth first, so that each thing goes by its shortest name.
        queue = collections.deque((name, thing, 0) for name, thing in variables.items())
        while queue:
            name, thing, depth = queue.popleft()
            # Inspecting an object, such as a dead proxy, may raise. That must not fail the trial.
            with contextlib.suppress(Exception):
                if isinstance(thing, (int, float)) or id(thing) not in self._seen:
                    self._seen[id(thing)] = thing
                    if finding := self._examine(name, thing):
                        yield name, finding
                    if depth < _DEEPEST and _has_members(thing):
                        queue.extend((*member, depth + 1) for member in _members(name, thing))

    def _examine(self, name: str, thing: Any) -> _Finding | None:
        if id(thing) in self._given or isinstance(thing, (type, types.ModuleType)):
            return None
        if isinstance(thing, (int, float)):
            return _finding(_Kind.NUMBER, name, thing, thing)
        if _is_loader(thing):
            return self._examine_loader(name, thing)
        if (state := _generator_state(thing)) is not None:
            kind = _Kind.GENERATOR
        elif _is_stateful(thing):
            kind, state = _kind_of_stateful(thing), _state_if_readable(thing)
        elif _is_array(thing):
            kind, state = _Kind.DATA, thing
        elif isinstance(thing, _CONTAINERS):
            return _finding(_Kind.DATA, name, thing, len(thing))
        else:
            return None
        parts = state.values() if is_module(thing) and state is not None else [state]
        if all(digest_of(part) in self._saved for part in parts) and kind is not _Kind.DATA:
            return None
        finding = _finding(kind, name, thing, state)
        return None if finding.digest in self._saved else finding

    def _examine_loader(self, name: str, loader: Any) -> _Finding | None:
        kind = _with_article(loader)
        if has_persistent_workers(loader):
            return _Finding(_Kind.LOADER, f"{name} ({kind} with persistent workers)", loader, None)
        states = [each.get_state() for each in generators_of(loader)]
        if not states or all(digest_of(state) in self._saved for state in states):
            return None
        description = f"{name} ({kind} with its own generator, which belongs in loaders=)"
        return _Finding(_Kind.LOADER, description, loader, digest_of(states))


class _QuickScan(_Scan):
    """Reads no state unless it meets an optimizer, a scheduler or a trained module not given."""

    @functools.cached_property
    def _unsaved_parameters(self) -> set[int]:
        given = self._given.values()
        groups = [group for each in given for group in getattr(each, "param_groups", ())]
        saved = [each for module in filter(is_module, given) for each in module.parameters()]
        return {id(each) for group in groups for each in group["params"]} - set(map(id, saved))

    def _examine(self, name: str, thing: Any) -> _Finding | None:
        if not _is_stateful(thing) or id(thing) in self._given:
            return None
        if is_module(thing):
            is_essential = any(id(each) in self._unsaved_parameters for each in thing.parameters())
        elif (kind := _kind_of_stateful(thing)) is _Kind.OPTIMIZER:
            # Plain SGD has only its rate, which the script may set from the epoch.
            has_momentum = any(group.get("momentum") for group in thing.param_groups)
            is_essential = has_momentum or type(thing).__name__ != "SGD"
        else:
            # Warm restarts are often told the epoch, with a fraction, at every step.
            is_given_epoch = isinstance(getattr(thing, "T_cur", None), float)
            is_essential = kind is _Kind.SCHEDULER and not is_given_epoch
        return super()._examine(name, thing) if is_essential else None


def _finding(kind: _Kind, name: str, thing: Any, state: Any) -> _Finding:
    return _Finding(kind, f"{name} ({_with_article(thing)})", thing, digest_of(state))


def _with_article(thing: Any) -> str:
    name = type(thing).__name__
    return f"{'an' if name[0] in 'AEIOaeio' or name.startswith('SGD') else 'a'} {name}"


def _in_library(module: object) -> bool:
    return str(module).partition(".")[0] in _LIBRARIES


def _variables(caller: types.CodeType) -> dict[str, Any]:
    """Those of the script's functions between `caller` and here, and the globals they name."""
    found: dict[str, Any] = {}
    for frame in reversed(users_frames(caller)):
        if not _in_library(frame.f_globals.get("__name__")):
            names = _globals_named(frame.f_code, frame.f_globals, set())
            named = {name: frame.f_globals[name] for name in sorted(names)}
            found = {**named, **frame.f_locals, **found}
    return found


def _globals_named(code: types.CodeType, scope: Mapping[str, Any], found: set[str]) -> set[str]:
    """Follows calls of the script's other functions, too."""
    for name in code.co_names:
        if name in scope and name not in found:
            found.add(name)
            thing = scope[name]
            if isinstance(thing, types.FunctionType) and thing.__globals__ is scope:
                _globals_named(thing.__code__, scope, found)
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            _globals_named(constant, scope, found)
    return found


def _has_members(thing: Any) -> bool:
    if isinstance(thing, (int, float, str)):
        return False
    return is_module(thing) or not (_is_stateful(thing) or _is_loader(thing))


def _members(name: str, thing: Any) -> list[tuple[str, Any]]:
    if is_module(thing):
        return list(_attributes_of_layers(name, thing))
    if isinstance(thing, (list, tuple, dict)) and len(thing) <= _MOST_MEMBERS:
        items = thing.items() if isinstance(thing, dict) else enumerate(thing)
        return [(f"{name}[{key!r}]", value) for key, value in items]
    if callable(thing) and hasattr(thing, "__name__"):
        return []
    if isinstance(thing, types.ModuleType) or _in_library(type(thing).__module__):
        return []
    attributes = list(getattr(thing, "__dict__", {}).items())[:_MOST_MEMBERS]
    return [(f"{name}.{key}", value) for key, value in attributes]


def _attributes_of_layers(name: str, module: Any) -> Iterator[tuple[str, Any]]:
    """What a module's state dict leaves out, such as a dropout rate that follows a schedule."""
    from .._checkpoints.layout import SWITCHES
    from .._checkpoints.modules import unwrapped

    with unwrapped(module) as bare:
        layers = list(bare.named_modules(prefix=name))
    for path, layer in layers:
        for key, value in vars(layer).items():
            if not key.startswith("_") and key not in SWITCHES:
                yield f"{path}.{key}", value
        for key in sorted(layer._non_persistent_buffers_set):
            yield f"{path}.{key}", layer._buffers[key]


def _states_saved_by(thing: Any) -> list[Any]:
    if hasattr(thing, "saved_parts"):  # Lightning's Trainer.
        return [_state_if_readable(part) for part in thing.saved_parts()]
    return [_state_if_readable(thing)]


def _state_if_readable(thing: Any) -> Any:
    if hasattr(thing, "consolidate_state_dict"):  # Gathering it would need the other ranks.
        thing = getattr(thing, "optim", None)
    try:
        return state_of(thing)
    except Exception:  # The script never asked for this call, so it must not fail the trial.
        return None


def _is_stateful(thing: Any) -> bool:
    return callable(getattr(type(thing), "state_dict", None))


def _is_loader(thing: Any) -> bool:
    return is_a(thing, "DataLoader", "_FabricDataLoader", "Sampler")


def _is_array(thing: Any) -> bool:
    return any(
        library in sys.modules and isinstance(thing, getattr(sys.modules[library], name))
        for library, name in (("torch", "Tensor"), ("numpy", "ndarray"))
    )


def _kind_of_stateful(thing: Any) -> _Kind:
    if hasattr(thing, "param_groups"):
        return _Kind.OPTIMIZER
    return _Kind.SCHEDULER if hasattr(thing, "last_epoch") else _Kind.STATEFUL


def _global_generators() -> list[Any]:
    """rung seeds these for each epoch."""
    names = {"random": "_inst", "numpy.random.mtrand": "_rand", "torch": "default_generator"}
    return [getattr(sys.modules.get(module), name, None) for module, name in names.items()]


def _generator_state(thing: Any) -> Any:
    torch, numpy = sys.modules.get("torch"), sys.modules.get("numpy.random")
    if isinstance(thing, random.Random) and not isinstance(thing, random.SystemRandom):
        return thing.getstate()
    if numpy and isinstance(thing, numpy.Generator):
        return thing.bit_generator.state
    if (torch and isinstance(thing, torch.Generator)) or (
        numpy and isinstance(thing, numpy.RandomState)
    ):
        return thing.get_state()
    return None
