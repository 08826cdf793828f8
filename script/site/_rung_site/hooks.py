"""Tells the witness what PyTorch does. The hooks only look, and compiled code leaves them out."""

from __future__ import annotations

import atexit
import functools
import json
import os
import sys
from typing import Any

import torch

from . import frameworks, guard
from .imports import when_imported
from .parents_values import watch_optimizers
from .witness import Witness

_is_compiling = getattr(getattr(torch, "compiler", None), "is_compiling", lambda: False)


def _watch_modules(witness: Witness) -> None:
    """A forward hook would slow every layer down. This costs inner layers one call."""
    original = torch.nn.Module.__call__

    def call(module: torch.nn.Module, /, *arguments: Any, **options: Any) -> Any:
        if witness.inside or _is_compiling():
            return original(module, *arguments, **options)
        witness.inside = True
        try:
            witness.on_call(module)
            return original(module, *arguments, **options)
        finally:
            witness.inside = False

    def hide_from_the_compiler(dynamo: Any) -> None:
        """After a graph break, torch.compile would also compile the hooks that it meets."""
        quick = (call, Witness.on_call, Witness.on_step, Witness.on_backward)
        for function in quick:
            dynamo.eval_frame.skip_code(function.__code__)
        for name in ("on_training", "on_evaluating", "before_step"):
            setattr(witness, name, dynamo.disable(getattr(witness, name)))

    load = torch.nn.Module.load_state_dict

    @functools.wraps(load)
    def tell_and_load(*arguments: Any, **options: Any) -> Any:
        witness.on_loading()
        return load(*arguments, **options)

    torch.nn.Module.__call__ = call  # type: ignore[method-assign]
    torch.nn.Module.load_state_dict = tell_and_load  # type: ignore[method-assign]
    when_imported("torch._dynamo", "witness", hide_from_the_compiler)


def _watch_training(witness: Witness) -> None:
    def before_step(*_: object) -> None:
        if not _is_compiling():
            witness.on_step()

    def differentiating(original: Any) -> Any:
        @functools.wraps(original)
        def run(*arguments: Any, **options: Any) -> Any:
            if not witness.has_stepped and not _is_compiling():
                witness.on_backward()
            return original(*arguments, **options)

        return run

    set_up = torch.optim.Optimizer.__init__

    @functools.wraps(set_up)
    def set_up_and_tell(*arguments: Any, **options: Any) -> None:
        set_up(*arguments, **options)
        witness.on_optimizer(arguments[0])

    torch.optim.Optimizer.__init__ = set_up_and_tell  # type: ignore[method-assign]
    sys.modules["torch.optim.optimizer"].register_optimizer_step_pre_hook(before_step)
    # Both backward() and grad() end there, and the compiler knows those two by their identity.
    if hasattr(torch.autograd, "_engine_run_backward"):
        engine = torch.autograd._engine_run_backward
        torch.autograd._engine_run_backward = differentiating(engine)
    else:
        torch.autograd.backward = differentiating(torch.autograd.backward)


def _watch_graphs(witness: Witness) -> None:
    """A step that was captured as a CUDA graph runs none of the other hooks again."""
    kind: Any = torch.cuda.CUDAGraph
    begin, end, replay = kind.capture_begin, kind.capture_end, kind.replay

    def capture_begin(graph: Any, *arguments: Any, **options: Any) -> None:
        begin(graph, *arguments, **options)
        witness.steps_captured = 0

    def capture_end(graph: Any) -> None:
        graph._trains, witness.steps_captured = bool(witness.steps_captured), None
        end(graph)

    def replay_and_tell(graph: Any) -> None:
        if getattr(graph, "_trains", False):
            witness.on_step()
        replay(graph)

    kind.capture_begin, kind.capture_end, kind.replay = capture_begin, capture_end, replay_and_tell


def install() -> None:
    if not hasattr(sys.modules.get("torch.optim.optimizer"), "register_optimizer_step_pre_hook"):
        return  # Before PyTorch 2.0.
    witness = Witness()
    _watch_modules(witness)
    _watch_training(witness)
    _watch_graphs(witness)
    frameworks.install(witness)
    watch_optimizers(torch, lambda: json.loads(os.getenv("RUNG_MUTATIONS", "{}")), guard.refuse)
    atexit.register(witness.on_exit)
    os.register_at_fork(after_in_child=witness.on_fork)
