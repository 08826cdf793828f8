"""`python train.py` outside a sweep: one trial on one rank, in this process, for debugging."""

from __future__ import annotations

import contextlib
import os
import shutil
import socket
import sys
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NoReturn

from .._base.channel import Message, Worker
from .._base.config import Config, resolved
from .._base.metrics import from_json
from .._base.text import printable
from .command_line import CommandLine, parsers_ignoring_our_arguments


class _GivenValues(Config):
    def _raise_missing(self, name: object) -> NoReturn:
        raise KeyError(
            f"trial.config has no '{name}', since no sweep is running. Give it on the command "
            f"line, as in `python {sys.argv[0]} {name}=VALUE`, or in rung.main(train, defaults=...)"
        )


class _PrintingWorker:
    """Prints each report and discards its checkpoint."""

    def __init__(self, folder: Path, command_line: CommandLine, config: Config) -> None:
        self._config = config
        self._folder = folder
        self._command_line = command_line

    def tell(self, message: Message) -> None:
        for name, value in message["notes"].items():
            print(printable(f"note  {name} {value}"), flush=True)

    def ask(self, message: Message) -> Message:
        if message["type"] == "ask":  # Unless the user gave one, the least value or the first.
            first = next(iter(message["distribution"].values()))[0]
            return {"value": self._config.get(message["name"], first)}
        if self._command_line.asks_for_help:
            self._command_line.give_help()
        metrics = from_json(message["metrics"])
        figures = "  ".join(f"{printable(name)} {value:.6g}" for name, value in metrics.items())
        print(f"epoch {message['epoch']}  {figures}", flush=True)
        for warning in message.get("warnings", []):
            print(f"rung: warning: {printable(warning)}", file=sys.stderr)
        if message["last"] or message["epoch"] >= self._command_line.epochs:
            return {"action": "stop"}
        shutil.rmtree(self._folder)
        self._folder.mkdir()
        return {"action": "continue", "checkpoint_dir": str(self._folder)}


_INTERFACE_VARIABLES = ("GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME")


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


@contextlib.contextmanager
def standalone_trial(
    train: object, defaults: Mapping[str, Any]
) -> Iterator[tuple[Worker, Message]]:
    command_line = CommandLine(sys.argv[1:], train)
    config = _GivenValues(resolved(defaults, command_line.values))
    if not command_line.asks_for_help:
        print(f"rung: no sweep is running, so this is one trial of {config}", file=sys.stderr)

    with tempfile.TemporaryDirectory(prefix="rung-") as folder, parsers_ignoring_our_arguments():
        message: Message = {
            **dict.fromkeys(["trial", "seed", "epoch", "rank", "local_rank", "node_rank"], 0),
            **dict.fromkeys(["attempt", "world_size", "local_world_size", "num_nodes"], 1),
            **dict.fromkeys(["metric", "resume_dir", "init_weights"]),
            "config": config,
            "max_epochs": command_line.epochs,
            "device": command_line.device,
            "checkpoint_dir": folder,
            "environment": {
                "MASTER_ADDR": "127.0.0.1",
                "MASTER_PORT": str(_free_port()),
                **{name: "lo" for name in _INTERFACE_VARIABLES if name not in os.environ},
            },
        }
        try:
            yield _PrintingWorker(Path(folder), command_line, config), message
        except KeyError:
            if command_line.asks_for_help:  # With --help, no values are expected.
                command_line.give_help()
            raise
