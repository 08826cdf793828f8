"""A stand-in for the worker, which lets a test choose each trial's weights, seed and decisions."""

import itertools
import json
import math
import os
import socket
import subprocess
from dataclasses import dataclass
from pathlib import Path

import torch


@dataclass
class Epoch:
    number: int
    metrics: dict
    folder: Path
    samples: dict  # Per metric, what each rank counted. Empty with one rank.
    last: bool

    @property
    def weights(self):
        return torch.load(self.folder / "weights.pt", weights_only=True)


class TrialFailed(Exception):
    """Its one argument is the trainer's `failed` message."""


def weighted_mean(parts):
    counted = [part for part in parts if part["samples"]]
    total = sum(part["samples"] for part in counted)
    mean = sum(float(part["value"]) * part["samples"] for part in counted) / total
    return mean if math.isfinite(mean) else str(mean)


class Ranks:
    """Warm trainer processes. With `spread`, each is told that it has a host to itself, and they
    meet at a fixed port, so `command` must give them a network of their own."""

    def __init__(self, folder, size=1, command=("rung-trainer",), spread=False):
        self.folder, self.size, self.spread = folder, size, spread
        self.numbers = itertools.count()
        self.processes, self.streams, self.warnings = [], [], []
        for _ in range(size):
            ours, theirs = socket.socketpair()
            with ours, theirs:
                variables = {
                    "RUNG_TRIAL_FD": str(theirs.fileno()),
                    "OMP_NUM_THREADS": "1",
                    "MKL_NUM_THREADS": "1",
                }
                self.processes.append(
                    subprocess.Popen(
                        command, cwd=folder, env=os.environ | variables, pass_fds=[theirs.fileno()]
                    )
                )
                ours.settimeout(120)
                self.streams.append(ours.makefile("rw"))
        assert self.receive() == [{"type": "hello", "protocol": 1}] * size

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process, stream in zip(self.processes, self.streams):
            process.kill()
            process.wait()
            stream.close()

    def send(self, rank, message):
        print(json.dumps(message), file=self.streams[rank], flush=True)

    def send_all(self, message):
        for rank in range(self.size):
            self.send(rank, message)

    def receive(self):
        messages = []
        for stream in self.streams:
            while (message := json.loads(stream.readline()))["type"] == "warning":
                self.warnings.append(message["text"])
            messages.append(message)
            if messages[-1]["type"] == "failed":
                raise TrialFailed(messages[-1])
        return messages

    def new_checkpoint(self):
        folder = self.folder / f"checkpoint-{self.size}-{id(self)}-{next(self.numbers)}"
        folder.mkdir()
        return folder

    def start(self, trainer, epochs, resume=None, **fields):
        """Hands out a trial, and returns its first checkpoint folder."""
        checkpoint = self.new_checkpoint()
        message = {
            "type": "trial",
            "trial": next(self.numbers),
            "attempt": 1,
            "config": {},
            "seed": 7,
            "sweep_seed": 0,
            "epoch": resume.number if resume else 0,
            "max_epochs": epochs,
            "metric": "val_loss",
            "resume_dir": str(resume.folder) if resume else None,
            "checkpoint_dir": str(checkpoint),
            "sweep_dir": str(self.folder),
            "world_size": self.size,
            "local_world_size": 1 if self.spread else self.size,
            "num_nodes": self.size if self.spread else 1,
            "device": "cpu",
            "environment": {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": "29500"},
            "trainer": trainer,
        }
        for rank in range(self.size):
            place = {"rank": rank, "local_rank": 0 if self.spread else rank}
            self.send(rank, message | place | fields)
        return checkpoint

    def train(self, trainer, epochs, pause_at=None, **fields):
        """Runs a trial until it ends or pauses, and returns its epochs."""
        checkpoint = self.start(trainer, epochs, **fields)
        done, samples = [], {}
        while (messages := self.receive())[0]["type"] != "done":
            first = messages[0]
            if first["type"] == "reduce":
                if len({message.get("fingerprint") for message in messages}) > 1:
                    raise TrialFailed({"error": "the fingerprints differ"})
                parts = {name: [m["metrics"][name] for m in messages] for name in first["metrics"]}
                samples = {name: [p["samples"] for p in each] for name, each in parts.items()}
                means = {name: weighted_mean(each) for name, each in parts.items()}
                self.send_all({"type": "reduced", "metrics": means})
                continue
            number, last = first["epoch"], first.get("last", False)
            done.append(Epoch(number, first["metrics"], checkpoint, samples, last))
            checkpoint = self.new_checkpoint()
            action = "stop" if last or number == epochs else "continue"
            action = "pause" if number == pause_at else action
            self.send_all({"type": "decision", "action": action, "checkpoint_dir": str(checkpoint)})
        return done
