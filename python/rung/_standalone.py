"""`python train.py` outside a sweep: one trial on one rank, in this process, for debugging."""

from __future__ import annotations

import argparse
import contextlib
import json
import re
import shutil
import socket
import sys
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NoReturn

from ._channel import Message, Worker
from ._config import Config, resolved
from ._metrics import from_json


class _GivenValues(Config):
    def _lacks(self, name: object) -> NoReturn:
        raise KeyError(
            f"trial.config has no '{name}', since no sweep is running. Give it on the command "
            f"line, as in `python {sys.argv[0]} {name}=VALUE`, or in rung.main(train, defaults=...)"
        )


class _PrintingWorker:
    """Prints each report and discards its checkpoint."""

    def __init__(self, folder: Path, epochs: int) -> None:
        self._folder = folder
        self._epochs = epochs

    def ask(self, message: Message) -> Message:
        metrics = from_json(message["metrics"])
        figures = "  ".join(f"{name} {value:.6g}" for name, value in metrics.items())
        print(f"epoch {message['epoch']}  {figures}", flush=True)
        for warning in message.get("warnings", []):
            print(f"rung: warning: {warning}", file=sys.stderr)
        if message["last"] or message["epoch"] >= self._epochs:
            return {"action": "stop"}
        shutil.rmtree(self._folder)
        self._folder.mkdir()
        return {"action": "continue", "checkpoint_dir": str(self._folder)}


def _parse_value(text: str) -> Any:
    if text in ("True", "False", "None"):
        return {"True": True, "False": False}.get(text)
    for parse in (json.loads, int, float):
        with contextlib.suppress(ValueError):
            return parse(text)
    return text


def _values_in(words: list[str], defaults: Mapping[str, Any]) -> dict[str, Any]:
    # The script may have arguments of its own, which are none of ours.
    matches = (re.fullmatch(r"(\w[\w.-]*)=(.*)", word, re.DOTALL) for word in words)
    return resolved(defaults, {match[1]: _parse_value(match[2]) for match in matches if match})


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


@contextlib.contextmanager
def standalone_trial(
    arguments: list[str], defaults: Mapping[str, Any]
) -> Iterator[tuple[Worker, Message]]:
    parser = argparse.ArgumentParser(
        usage="%(prog)s [NAME=VALUE...] [--epochs N] [--device DEVICE]",
        description="Runs one trial with the values given, and keeps nothing.",
        allow_abbrev=False,
    )
    parser.add_argument("--epochs", type=int, default=3, metavar="N", help="default: 3")
    parser.add_argument("--device", default="cpu", help="default: cpu")
    options, words = parser.parse_known_args(arguments)
    if options.epochs < 1:
        parser.error("--epochs must be 1 or more")
    config = _GivenValues(_values_in(words, defaults))
    print(f"rung: no sweep is running, so this is one trial of {config}", file=sys.stderr)

    with tempfile.TemporaryDirectory(prefix="rung-") as folder:
        message: Message = {
            **dict.fromkeys(["trial", "seed", "epoch", "rank", "local_rank", "node_rank"], 0),
            **dict.fromkeys(["attempt", "world_size", "local_world_size", "num_nodes"], 1),
            **dict.fromkeys(["metric", "resume_dir", "init_weights"]),
            "config": config,
            "max_epochs": options.epochs,
            "device": options.device,
            "checkpoint_dir": folder,
            "environment": {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(_free_port())},
        }
        yield _PrintingWorker(Path(folder), options.epochs), message
