"""What a trial's processes listen on."""

import json
import subprocess
import sys

import pytest

from harness import rung

JOINING = """
import os, psutil, torch

def join(**options):
    torch.distributed.init_process_group("gloo", **options)
    torch.distributed.all_reduce(torch.ones(1))
    listening = [c.laddr for c in psutil.Process().net_connections() if c.status == "LISTEN"]
    assert {address.ip for address in listening} == {"127.0.0.1"}, listening
    if os.environ["RANK"] == "0":
        assert int(os.environ["MASTER_PORT"]) in [address.port for address in listening]
"""

TRIAL = """
import rung

def train(trial):
    join()
    # A second store on that port shares the first one's server.
    port = int(os.environ["MASTER_PORT"])
    torch.distributed.TCPStore("127.0.0.1", port, 1, True, multi_tenant=True).set("a", "b")
    return 1.0

rung.main(train)
"""

SCRIPT = """
import socket

if "RANK" not in os.environ:  # With one rank, a script is left to choose.
    with socket.create_server(("127.0.0.1", 0)) as probe:
        os.environ.update(RANK="0", WORLD_SIZE="1", MASTER_PORT=str(probe.getsockname()[1]))
join(init_method="tcp://localhost:" + os.environ["MASTER_PORT"],
     rank=int(os.environ["RANK"]), world_size=int(os.environ["WORLD_SIZE"]))
print("val_loss: 1")
"""


def run_sweep(folder, text, **keys):
    (folder / "train.py").write_text(JOINING + text)
    (folder / "sweep.yaml").write_text(json.dumps(keys))
    rung("run", folder / "sweep.yaml", "--dir", folder / "sweep", "--cpus", 2)
    trials = json.loads(rung("trials", folder / "sweep", "--json").stdout)
    return [attempt["cause"] for trial in trials for attempt in trial["attempts"]]


def test_a_single_rank_stays_on_loopback_trial_after_trial(tmp_path):
    keys = {"space": {"x": {"uniform": [0, 1]}}, "trials": 2, "resources": {"cpus": 2}}
    causes = run_sweep(tmp_path, TRIAL, command=[sys.executable, "train.py"], **keys)
    assert causes == ["finished"] * 2


@pytest.mark.parametrize("ranks", [1, 2])
def test_a_script_stays_on_loopback(tmp_path, ranks):
    script = {"run": [sys.executable, "train.py"]}
    assert run_sweep(tmp_path, SCRIPT, script=script, resources={"ranks": ranks}) == ["finished"]


def test_a_trial_outside_a_sweep_stays_on_loopback(tmp_path):
    (tmp_path / "train.py").write_text(JOINING + TRIAL)
    subprocess.run([sys.executable, "train.py"], cwd=tmp_path, check=True, timeout=120)


def test_a_port_that_was_taken_meanwhile_costs_only_an_attempt(tmp_path):
    text = """
import rung, socket

def train(trial):
    if trial.attempt == 1:
        taken = socket.create_server(("127.0.0.1", int(os.environ["MASTER_PORT"])))
    join()
    return 1.0

rung.main(train)
"""
    assert run_sweep(tmp_path, text, command=[sys.executable, "train.py"]) == ["crash", "finished"]
