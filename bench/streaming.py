"""What it costs a worker to have no sweep folder: a 2 GB checkpoint, and the overhead workload."""

from __future__ import annotations

import json
import os
import shutil
import socket
import ssl
import subprocess
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

from measure import Row, output_of, repeats, scratch_folder
from overhead import EPOCHS
from tuners import (
    PEER_NAMES,
    SLOTS,
    WORKLOADS,
    Plan,
    common_environment,
    on_common_cores,
    python_command,
    under_peer,
)

BLOCK = 1 << 20


class Run(NamedTuple):
    seconds: float
    megabytes: float
    """The peak resident memory of the scheduler, and that of the worker, added up."""


def through_invited_worker(folder: Path, settings: dict[str, Any]) -> Run:
    """Over TLS on loopback. The time includes the start of both, and sending the code."""
    invitation = folder / "invitation"
    scheduler: list[object] = ["run", WORKLOADS / "overhead.yaml", "--dir", folder / "sweep"]
    scheduler += ["--cpus", 0, "--listen", "127.0.0.1:0", "--invite", invitation]
    scheduler += [f"--set={name}={json.dumps(value)}" for name, value in settings.items()]
    worker: list[object] = ["worker", "--invite", invitation, "--scratch", folder, "--cpus", SLOTS]

    def start(words: list[object]) -> subprocess.Popen[bytes]:
        with open(folder / "log", "a") as log:
            command = [str(word) for word in on_common_cores(["rung", *words])]
            return subprocess.Popen(command, env=common_environment(), stdout=log, stderr=log)

    began = time.perf_counter()
    processes = [start(scheduler)]
    while not invitation.exists() and processes[0].poll() is None:
        time.sleep(0.002)
    processes.append(start(worker))
    ends = [os.wait4(process.pid, 0) for process in processes]
    if any(status != 0 for _, status, _ in ends):
        raise SystemExit((folder / "log").read_text())
    return Run(time.perf_counter() - began, sum(usage.ru_maxrss for *_, usage in ends) * 1024 / 1e6)


def streamed(source: Path) -> Run:
    """From the trainer's report to the verdict, which comes once the checkpoint is durable."""
    settings = {
        "command": python_command("large_file.py"),
        "trials": 1,
        "space": {"file": str(source)},
        "scheduler.max_epochs": 1,
    }
    with scratch_folder() as folder:
        megabytes = through_invited_worker(folder, settings).megabytes
        output_of(["rung", "verify", folder / "sweep"])
    return Run(float(source.with_suffix(".seconds").read_text()), megabytes)


def synced_write(source: Path) -> float:
    with (
        scratch_folder() as folder,
        open(source, "rb") as file,
        open(folder / "copy", "wb") as copy,
    ):
        start = time.perf_counter()
        shutil.copyfileobj(file, copy, BLOCK)
        copy.flush()
        os.fsync(copy.fileno())
        return time.perf_counter() - start


def send_over_tls(source: Path, certificate: Path, port: int) -> None:
    context = ssl.create_default_context(cafile=certificate)
    plain = socket.create_connection(("127.0.0.1", port))
    with context.wrap_socket(plain, server_hostname="copy") as link, open(source, "rb") as file:
        while block := file.read(BLOCK):
            link.sendall(block)
        link.recv(1)


def tls_copy(source: Path) -> float:
    """From one process to another, which keeps nothing."""
    certificate, key = source.with_name("certificate.pem"), source.with_name("key.pem")
    request = ["openssl", "req", "-x509", "-newkey", "ed25519", "-noenc", "-subj", "/CN=copy"]
    output_of([*request, "-keyout", key, "-out", certificate])
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    with socket.create_server(("127.0.0.1", 0)) as listener, ProcessPoolExecutor(1) as sender:
        sending = sender.submit(send_over_tls, source, certificate, listener.getsockname()[1])
        with context.wrap_socket(listener.accept()[0], server_side=True) as link:
            start, left, block = time.perf_counter(), source.stat().st_size, bytearray(BLOCK)
            while left > 0 and (count := link.recv_into(block)):
                left -= count
            seconds = time.perf_counter() - start
            link.sendall(b"!")
        sending.result()
    return seconds


def large_checkpoint(quick: bool) -> list[Row]:
    megabytes = 20 if quick else 2000
    with scratch_folder() as folder:
        source, block = folder / "state.bin", os.urandom(1_000_000)
        with open(source, "wb") as file:
            file.writelines([block] * megabytes)

        def settled(measure: Any) -> Any:
            os.sync()
            return measure(source)

        rounds = [
            [settled(each) for each in (streamed, tls_copy, synced_write)]
            for _ in range(repeats(quick))
        ]
    runs, copies, writes = zip(*rounds)
    rates = {"a TLS copy": megabytes / median(copies), "a synced write": megabytes / median(writes)}
    slower = min(rates, key=rates.__getitem__)
    note = "; ".join(f"{name}: {rate:,.0f} MB/s" for name, rate in rates.items())
    rate = megabytes / median(run.seconds for run in runs)
    name = f"a streamed checkpoint of {megabytes:,} MB"
    return [
        Row(name, rate, "MB/s", slower, rates[slower], 0.7, higher_is_better=True, note=note),
        Row(
            f"{name}: memory",
            max(run.megabytes for run in runs),
            "MB",
            target=200,
            note="both ends",
        ),
    ]


def overhead(quick: bool) -> Row:
    trials = 4 if quick else 200
    settings = {"trials": trials, "command": python_command("idle_under_rung.py")}
    times = []
    for _ in range(repeats(quick)):
        with scratch_folder() as folder:
            times.append(through_invited_worker(folder, settings).seconds)
            results = json.loads(output_of(["rung", "trials", folder / "sweep", "--json"]))
        assert [trial["epochs"] for trial in results] == [EPOCHS] * trials
    name = "overhead through an invited worker"
    if not (count := repeats(quick, "optuna")):
        return Row(name, median(times), "s")
    plan = Plan("idle", [trial["config"] for trial in results], EPOCHS, halving=False)
    theirs = median(under_peer("optuna", plan).seconds for _ in range(count))
    return Row(name, median(times), "s", PEER_NAMES["optuna"], theirs, target=1)


def run(quick: bool) -> list[Row]:
    return [*large_checkpoint(quick), overhead(quick)]
