"""A trainer that speaks the trial protocol by itself, and misbehaves on request.

Its "weights" are a hash chain over the epochs, so they show whether it resumed from the right
checkpoint. Its configuration may hold:

    x        what the loss depends on
    losses   the loss of each epoch instead; a list of such lists gives each rank its own
    folds    what each repeat adds to the loss
    extra    more metrics, by name: a number, or a list with one for each epoch
    notes    what to attach
    samples  each rank's sample count
    sleep    seconds per epoch
    size     bytes of state per checkpoint; with 0 it saves nothing
    child    start a daemon that ignores SIGTERM
    fault    {do: raise|kill|hang|exit|return|blame_disk|flood, epoch: E, attempts: N, rank: R}
    bad_gpu  fail wherever this GPU is the one visible
    linger   seconds to stay after the last epoch, before it prints a last line
    files    more files to save, by name
"""

import hashlib
import json
import os
import signal
import socket
import sys
import time

channel = socket.socket(fileno=int(os.environ["RUNG_TRIAL_FD"])).makefile("rw")


def send(**message):
    channel.write(json.dumps(message) + "\n")
    channel.flush()


def receive():
    return json.loads(channel.readline() or sys.exit())


def loss_of(trial, epoch):
    losses = trial["config"].get("losses")
    if losses is None:
        fold = trial["config"].get("folds", [0] * 99)[trial["repeat"]]
        return (trial["config"].get("x", 0) - 0.3) ** 2 + abs(epoch - 7) / 100 + fold
    return (losses[trial["rank"]] if isinstance(losses[0], list) else losses)[epoch - 1]


def due_fault(trial, epoch):
    fault = trial["config"].get("fault") or {}
    due = fault.get("epoch", 1) == epoch and fault.get("rank", 0) == trial["rank"]
    return fault.get("do") if due and trial["attempt"] <= fault.get("attempts", 99) else None


def start_daemon():
    if os.fork() == 0:
        os.setsid()
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        if os.fork() == 0:
            time.sleep(600)
        os._exit(0)


def read(path):
    with open(path) as file:
        return file.read()


def write(path, text):
    with open(path, "w") as file:
        file.write(text)


def train(trial):
    config, folder = trial["config"], trial["checkpoint_dir"]
    weights = (
        read(trial["resume_dir"] + "/weights.pt") if trial["resume_dir"] else str(trial["seed"])
    )
    print(json.dumps(config))
    if "notes" in config:
        send(type="note", notes=config["notes"])
    if config.get("child"):
        start_daemon()
    for epoch in range(trial["epoch"] + 1, trial["max_epochs"] + 1):
        print(f"epoch {epoch} on {trial['device']} in process {os.getpid()}")
        fault = due_fault(trial, epoch)
        if fault == "raise":
            raise ValueError(f"no good at epoch {epoch}")
        if fault == "blame_disk":
            write("/dev/full", "x")
        if config.get("bad_gpu") == os.environ["CUDA_VISIBLE_DEVICES"]:
            raise RuntimeError("CUDA error: uncorrectable ECC error")
        if fault == "kill":
            os.kill(os.getpid(), signal.SIGKILL)
        if fault == "exit":
            os._exit(3)
        if fault == "return":
            return
        time.sleep(600 if fault == "hang" else config.get("sleep", 0))
        weights = hashlib.sha256(f"{weights} {epoch}".encode()).hexdigest()
        metrics = {"val_loss": loss_of(trial, epoch), "digest": int(weights[:8], 16), "age": epoch}
        for name, value in config.get("extra", {}).items():
            metrics[name] = value[epoch - 1] if isinstance(value, list) else value
        if fault == "flood":
            metrics.update({f"metric {i}": i for i in range(200_000)})
        if trial["world_size"] > 1:
            samples = config.get("samples", [1] * trial["world_size"])[trial["rank"]]
            shares = {name: {"value": value, "samples": samples} for name, value in metrics.items()}
            send(type="reduce", epoch=epoch, metrics=shares)
            metrics = receive()["metrics"]
        if trial["rank"] == 0 and config.get("size", 1):
            write(folder + "/weights.pt", weights)
            write(folder + "/state.pt", "s" * config.get("size", 1))
        for name in config.get("files", []):
            write(f"{folder}/{name}", weights)
        send(type="report", epoch=epoch, metrics=metrics)
        decision = receive()
        if decision["action"] != "continue":
            if "linger" in config:
                time.sleep(config["linger"])
                print("leaving")
            return
        folder = decision["checkpoint_dir"]


send(type="hello", protocol=1)
while True:
    try:
        train(receive())
        send(type="done")
    except Exception as error:
        traceback = "Traceback: it went wrong here"
        send(type="failed", error=repr(error), traceback=traceback, storage=type(error) is OSError)
