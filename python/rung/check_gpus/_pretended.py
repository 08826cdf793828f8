"""Pretended GPUs, with an nvidia-smi and an MPS program that answer as those of an H100 did.

Their state is a folder, so that every process sees the same. This file is also the two programs,
and so uses the standard library alone.
"""

from __future__ import annotations

import contextlib
import fcntl
import json
import os
import shlex
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

_VARIABLE = "RUNG_PRETENDED_GPUS"
_PROGRAMS = ("nvidia-smi", "nvidia-cuda-mps-control")
_CONTEXT_MIB = 600
_DRIVER_MIB = 480
_H100 = {
    "name": "NVIDIA H100 80GB HBM3",
    "memory.total": 81559,
    "compute_mode": "Default",
    "mig.mode.current": "Disabled",
    "utilization.gpu": 0,
}


def _is_alive(process: int) -> bool:
    try:
        return Path(f"/proc/{process}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


def _write(path: Path, value: object) -> None:
    draft = path.with_name(f".{os.getpid()}")
    draft.write_text(json.dumps(value))
    draft.replace(path)


class PretendedHost:
    def __init__(self, folder: Path | None = None) -> None:
        self.folder = folder or Path(os.environ[_VARIABLE])
        self.settings: dict[str, Any] = json.loads((self.folder / "settings").read_text())
        self.cards: list[dict[str, Any]] = self.settings["cards"]

    @classmethod
    def create(
        cls, folder: Path, cards: int | Sequence[dict[str, Any]], **settings: Any
    ) -> PretendedHost:
        """Each card has its own values for nvidia-smi's fields, and perhaps `slices`.

        With `hides_processes`, none is listed, as in some containers. `speeds` says how fast each
        of 1, 2 or more processes works on one GPU; the last holds for all further ones together.
        """
        for name in ("bin", "processes"):
            (folder / name).mkdir(parents=True)
        for name in _PROGRAMS:
            command = shlex.join([sys.executable, "-IS", __file__, name])
            (folder / "bin" / name).write_text(f'#!/bin/sh\nexec {command} "$@"\n')
            (folder / "bin" / name).chmod(0o755)
        settings["cards"] = [
            {**_H100, "index": index, "uuid": f"GPU-{index:08x}-db7f-6fcb-de22-3bfad4674bdb", **own}
            for index, own in enumerate([{}] * cards if isinstance(cards, int) else cards)
        ]
        _write(folder / "settings", settings)
        return cls(folder)

    def environment(self) -> dict[str, str]:
        return {
            _VARIABLE: str(self.folder),
            "PATH": f"{self.folder / 'bin'}{os.pathsep}{os.environ['PATH']}",
            "CUDA_MPS_PIPE_DIRECTORY": str(self.folder / "site"),  # Out of a real daemon's way.
        }

    def processes(self) -> dict[int, dict[str, Any]]:
        found = (self.folder / "processes").glob("[0-9]*")
        return {
            int(path.name): json.loads(path.read_text())
            for path in found
            if _is_alive(int(path.name))
        }

    def free_mib(self, card: dict[str, Any]) -> int:
        used = sum(each["mib"] for each in self.processes().values() if each["gpu"] == card["uuid"])
        return int(card["memory.total"] - _DRIVER_MIB - used)

    def log(self, *words: object) -> None:
        with open(self.folder / "log", "a") as file:
            print(*words, file=file)

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        with open(self.folder / "settings") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            yield


class _Daemon:
    """What a folder of pipes says of its daemon."""

    def __init__(self, host: PretendedHost) -> None:
        self._host = host
        self.pipes = Path(os.environ.get("CUDA_MPS_PIPE_DIRECTORY", "/nonexistent"))
        try:
            self.facts: dict[str, Any] = json.loads((self.pipes / "control").read_text())
        except OSError:
            self.facts = {"process": 0}
        self.is_up = _is_alive(self.facts["process"])

    def clients(self) -> list[int]:
        processes = self._host.processes().items()
        return [process for process, facts in processes if facts["pipes"] == str(self.pipes)]


class PretendedContext:
    """This process's hold on the first GPU that it sees."""

    def __init__(self) -> None:
        self._host = host = PretendedHost()
        daemon = _Daemon(host)
        self._pipes = daemon.pipes if daemon.is_up else None
        cards = [c for c in host.cards if not self._pipes or c["uuid"] in daemon.facts["gpus"]]
        names = [name for name in os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",") if name]
        seen = [c for name in names for i, c in enumerate(cards) if name in (str(i), c["uuid"])]
        if not seen:
            raise RuntimeError("No CUDA GPUs are available")
        self._card, self.visible = seen[0], len(seen)
        self.gpu: str = self._card["uuid"]
        self.total: int = (self._card["memory.total"] - _DRIVER_MIB) << 20
        self._mib = 0
        if self._pipes and (self._pipes / "fault").exists():
            if daemon.clients():
                raise RuntimeError("CUDA error: MPS server is not ready to accept new MPS clients")
            (self._pipes / "fault").unlink(missing_ok=True)
        is_taken = any(each["gpu"] == self.gpu for each in host.processes().values())
        if is_taken and self._card["compute_mode"] == "Exclusive_Process" and not self._pipes:
            raise RuntimeError("CUDA error: CUDA-capable device(s) is/are busy or unavailable")
        self._take(_CONTEXT_MIB, "CUDA error: out of memory")

    def hold(self, size: int) -> None:
        """So many bytes from now on."""
        error = f"CUDA out of memory. Tried to allocate {size / 2**30:.2f} GiB."
        self._take(_CONTEXT_MIB + -(-size >> 20), error)

    def work(self, seconds: float) -> None:
        """What would take so long with the GPU to itself."""
        speeds = self._host.settings.get("speeds")
        while seconds > 0:
            began = time.monotonic()
            time.sleep(min(seconds, 0.02))
            if self._pipes and (self._pipes / "fault").exists():
                self.fault()
            if self._pipes and (self._pipes / f"terminated-{os.getpid()}").exists():
                time.sleep(3600)  # As a real client once did.
            speed = 1.0
            if speeds:
                count = sum(each["gpu"] == self.gpu for each in self._host.processes().values())
                speed = speeds[min(count, len(speeds)) - 1] * min(len(speeds) / count, 1)
            seconds -= (time.monotonic() - began) * speed

    def fault(self) -> None:
        """A fatal one, which reaches all the clients of its MPS server."""
        if self._pipes:
            (self._pipes / "fault").touch()
        raise RuntimeError("CUDA error: an illegal memory access was encountered")

    def _take(self, mib: int, error: str) -> None:
        with self._host.locked():
            if mib - self._mib > self._host.free_mib(self._card):
                raise RuntimeError(error)
            self._mib = mib
            facts = {"gpu": self.gpu, "mib": mib, "pipes": str(self._pipes)}
            _write(self._host.folder / "processes" / str(os.getpid()), facts)


def _nvidia_smi(host: PretendedHost, words: list[str]) -> int:
    if words == ["-L"]:
        for card in host.cards:
            print(f"GPU {card['index']}: {card['name']} (UUID: {card['uuid']})")
            for number, (profile, uuid) in enumerate(card.get("slices", [])):
                print(f"  MIG {profile:11} Device {number:2}: (UUID: {uuid})")
        return 0
    query, _, fields = words[0].partition("=")
    if query == "--query-gpu":
        rows = []
        for card in host.cards:
            free = host.free_mib(card)
            used = card["memory.total"] - _DRIVER_MIB - free
            rows.append({"memory.free": free, "memory.used": used, **card})
    else:
        processes = {} if host.settings.get("hides_processes") else host.processes()
        rows = [
            {"pid": process, "process_name": "python train.py a,b", "used_memory": facts["mib"]}
            for process, facts in processes.items()
        ]
    for row in rows:
        print(*(row[field] for field in fields.split(",")), sep=", ")
    return 0


def _mps_daemon(host: PretendedHost, pipes: Path) -> int:
    listed = os.environ.get("CUDA_VISIBLE_DEVICES")
    gpus = [card["uuid"] for card in host.cards if listed in (None, card["uuid"])]
    _write(pipes / "control", {"process": os.getpid(), "gpus": gpus})
    host.log("daemon", os.getpid(), *gpus)
    while (pipes / "control").exists():
        time.sleep(0.02)
    return 0


def _mps_control(host: PretendedHost, words: list[str]) -> int:
    daemon = _Daemon(host)
    if words == ["-f"]:
        return _mps_daemon(host, daemon.pipes)
    if not daemon.is_up:
        print("Cannot find MPS control daemon process")
        return 1
    command, *arguments = sys.stdin.read().split()
    if command == "get_server_list" and daemon.clients():
        print(daemon.facts["process"])
    elif command == "get_client_list":
        print(*daemon.clients(), sep="\n")
    elif command == "terminate_client":
        (daemon.pipes / f"terminated-{arguments[1]}").touch()
        host.log("terminate_client", arguments[1])
        print(0)
    elif command == "quit":
        host.log("quit", *daemon.clients())
        (daemon.pipes / "control").unlink()
    return 0


if __name__ == "__main__":
    program = _nvidia_smi if sys.argv[1] == "nvidia-smi" else _mps_control
    sys.exit(program(PretendedHost(), sys.argv[2:]))
