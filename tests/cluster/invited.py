"""Sweeps that invite workers over loopback, and a wire that fails on request."""

import contextlib
import json
import os
import select
import shutil
import socket
import subprocess
import sys
import threading
from pathlib import Path

from cluster.hosted import HostedSweep
from sweeps.toy import TRAINER


class ThisHost:
    """As a network's Host, without namespaces."""

    def __init__(self, folder):
        self.environment = {**os.environ, "XDG_STATE_HOME": str(folder / "state")}
        self._started = []

    def start(self, *words, log, cwd="/"):
        with open(log, "a") as file:
            command = list(map(str, words))
            process = subprocess.Popen(
                command, env=self.environment, cwd=cwd, stdout=file, stderr=file
            )
        self._started.append(process)
        return process

    def close(self):
        for process in self._started:
            process.kill()
            process.wait()


class InvitingSweep(HostedSweep):
    """Its file, code and folder are in `home`/project, and all else is beside that."""

    def __init__(self, home, name="sweep", **keys):
        self.home, self.project = home, home / "project"
        self.project.mkdir(exist_ok=True)
        self.invitation = home / f"{name}.invitation"
        if not keys.keys() & {"trainer", "script", "command"}:
            shutil.copy(TRAINER, self.project)
            keys["command"] = [sys.executable, "-S", TRAINER.name]
        super().__init__(self.project, name, **keys)
        self.log = home / f"{name}.log"

    def invite(self, host, *arguments, listen="127.0.0.1:0", cpus=0):
        options = ["--listen", listen, "--invite", self.invitation, "--cpus", cpus]
        self.start(host, *options, *arguments)
        self.wait_for_output("rung worker --invite")

    def worker_words(self, *arguments, cpus=1):
        options = ["--scratch", self.home / "scratch", "--cpus", cpus]
        return ["worker", "--invite", self.invitation, *options, *arguments]

    def join(self, host, *arguments, cpus=1):
        words = self.worker_words(*arguments, cpus=cpus)
        return host.start("rung", *words, log=self.home / "workers.log")

    def workers_output(self):
        return (self.home / "workers.log").read_text()

    def address(self):
        host, port = json.loads(self.invitation.read_text())["address"].split(":")
        return host, int(port)

    def undisturbed(self):
        """The results of the same file on this host alone."""
        keys = json.loads(self.file.read_text())
        reference = InvitingSweep(self.home, f"{self.dir.name}-undisturbed", **keys)
        reference.run(cpus=max(2, keys.get("resources", {}).get("ranks", 1)))
        return reference.results()


class Wire:
    """Carries connections to `target`, and drops each when it has carried `most` bytes."""

    def __init__(self, target, most=float("inf")):
        self._target, self._most = target, most
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}"
        self._tallies = []
        self.stall_after = float("inf")
        """A connection that has sent so much stands still, until this is raised."""
        self._is_open = True
        threading.Thread(target=self._accept, daemon=True).start()

    def sent(self):
        return sum(tally[0] for tally in self._tallies)

    def received(self):
        return sum(tally[1] for tally in self._tallies)

    def cuts(self):
        return sum(sum(tally) >= self._most for tally in self._tallies)

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                near, _ = self._listener.accept()
                threading.Thread(target=self._carry, args=(near,), daemon=True).start()

    def _carry(self, near):
        self._tallies.append(tally := [0, 0])
        with contextlib.suppress(OSError), near, socket.create_connection(self._target) as far:
            ends = [near, far]
            for end in ends:
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while self._is_open and sum(tally) < self._most:
                watched = ends if tally[0] < self.stall_after else []
                for end in select.select(watched, [], [], 0.05)[0]:
                    if not (data := end.recv(1 << 18)):
                        return
                    tally[ends.index(end)] += len(data)
                    ends[1 - ends.index(end)].sendall(data)

    def close(self):
        self._is_open = False
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()


def files_in(folder):
    return sorted(
        str(path.relative_to(folder)) for path in Path(folder).rglob("*") if path.is_file()
    )
