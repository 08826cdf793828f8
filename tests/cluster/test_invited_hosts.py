"""Invited workers on hosts where the project and the sweep folder truly are absent."""

import contextlib
import json
import os
import random
import shutil
import signal
import sys
import textwrap
import time
from pathlib import Path

import pytest
import torch
from torch.distributed import checkpoint as dcp

from cluster.invited import InvitingSweep, files_in
from harness import ROOT, rung, wait_until
from python.test_large_checkpoints import LARGE
from script.plain import PYTHON, assert_checkpoints_match_their_metrics
from sweeps.test_chaos import BUILT_IN, KILLS, POPULATION, RACE, SEED, assert_nothing_lost
from sweeps.toy import RANDOM_X, epochs

pytestmark = pytest.mark.system

ANYWHERE = "0.0.0.0:7700"


@pytest.fixture(autouse=True)
def nodes_without_the_project(network, tmp_path):
    (tmp_path / "project").mkdir()
    for host in (network.node1, network.node2):
        host.run("mount", "-t", "tmpfs", "-o", "ro", "none", tmp_path / "project")


def run_on_nodes(sweep, network, nodes=1):
    sweep.invite(network.head, listen=ANYWHERE)
    workers = [sweep.join(host) for host in (network.node1, network.node2)[:nodes]]
    sweep.finish()
    assert set(sweep.states()) <= {"completed", "stopped"}
    return workers


def run_from_python(sweep, network, program, *arguments, nodes=1):
    words = [sys.executable, "-c", program, ANYWHERE, sweep.invitation, *arguments]
    sweep.scheduler = network.head.start(*words, log=sweep.log, cwd=sweep.project)
    wait_until(lambda: sweep.invitation.exists() or sweep.scheduler.poll() is not None)
    for host in (network.node1, network.node2)[:nodes]:
        sweep.join(host)
    sweep.finish()


def kill_rank_on(host):
    for pid in host.processes():
        with contextlib.suppress(OSError):
            if Path(f"/proc/{pid}/cmdline").read_text().startswith(sys.executable):
                os.kill(pid, signal.SIGKILL)


def test_kills_and_cut_links_change_nothing(network, tmp_path):
    keys = {**POPULATION, "space": {**RANDOM_X, "sleep": 0.02, "size": 300_000}}
    keys["scheduler"] = {**keys["scheduler"], "max_epochs": 20}
    keys["limits"] = {"retries": 1000, "heartbeat_timeout": "2s"}
    chance, kills, nodes = random.Random(SEED), 0, (network.node1, network.node2)
    expected = InvitingSweep(tmp_path, **keys).undisturbed()
    while kills < KILLS:
        sweep, acknowledged = InvitingSweep(tmp_path, f"storm{kills}", **keys), []
        sweep.invite(network.head, listen=ANYWHERE)
        workers = {host: sweep.join(host) for host in nodes}
        while kills < KILLS and sweep.scheduler.poll() is None:
            seen = len(acknowledged)
            wait_until(
                lambda s=sweep, n=seen: s.scheduler.poll() is not None or len(s.metrics()) > n
            )
            time.sleep(chance.uniform(0, 0.1))
            host, victim = chance.choice(nodes), ("scheduler", "worker", "rank", "link")[kills % 4]
            kills += 1
            if victim == "scheduler":
                sweep.scheduler.kill()
                if sweep.scheduler.wait() != 0:
                    sweep.start(network.head, "--cpus", 0)
            elif victim == "worker":
                workers[host].kill()
                workers[host] = sweep.join(host)
            elif victim == "link":
                network.cut_off(host)
                time.sleep(chance.uniform(0.5, 3))
                network.reconnect(host)
            else:
                kill_rank_on(host)
            acknowledged = assert_nothing_lost(sweep, acknowledged)
        sweep.finish()
        assert_nothing_lost(sweep, acknowledged)
        assert sweep.results() == expected
        for host in nodes:
            host.kill_everything()


def test_a_link_that_is_cut_in_mid_transfer_costs_nothing(network, tmp_path):
    size = 20_000_000
    sweep = InvitingSweep(
        tmp_path, space={"size": size}, scheduler=epochs(1), limits={"heartbeat_timeout": "60s"}
    )
    network.node1.run(
        "tc",
        "qdisc",
        "add",
        "dev",
        "wire0",
        "root",
        "tbf",
        "rate",
        "40mbit",
        "burst",
        "64kb",
        "latency",
        "50ms",
    )
    sweep.invite(network.head, listen=ANYWHERE)
    worker = sweep.join(network.node1)
    partial = sweep.dir / "trials/000000/checkpoints/000001-1.partial/state.pt"
    wait_until(lambda: partial.exists() and partial.stat().st_size > size / 4)
    network.cut_off(network.node1)
    assert partial.stat().st_size < size and sweep.metrics() == []

    def connections():
        return set(
            network.node1.run(
                "ss", "--tcp", "--numeric", "--no-header", "state", "established"
            ).stdout.split()
        )

    ports = {
        word for word in connections() if word.startswith("10.77.0.2:") or "10.77.0.2]" in word
    }
    assert len(ports) >= 2
    wait_until(lambda: not ports & connections())  # The worker has given all of them up.
    network.node1.run("tc", "qdisc", "delete", "dev", "wire0", "root")
    network.reconnect(network.node1)
    sweep.finish()
    assert (worker.wait(), sweep.causes()) == (0, ["finished"])
    counters = json.loads(
        network.node1.run("ip", "-json", "-stats", "link", "show", "wire0").stdout
    )
    assert counters[0]["stats64"]["tx"]["bytes"] < 1.25 * size


def test_a_script_is_paused_and_moved_with_its_output(network, tmp_path):
    script = tmp_path / "project/train.py"
    diary = "    open('diary.txt', 'a').write(f'{epoch} ')\n    if epoch == options.fail_at:"
    script.write_text(
        (ROOT / "tests/script/plain_script.py")
        .read_text()
        .replace("    if epoch == options.fail_at:", diary)
    )
    run = [*PYTHON, str(script), "--x", "$x", "--epochs", "$trial.max_epochs", "--sleep", "0.1"]
    section = {
        "run": run,
        "weights": "model.pt",
        "holds": "last",
        "resume": ["--resume", "$trial.checkpoint"],
    }
    sweep = InvitingSweep(tmp_path, script=section, space=RANDOM_X, trials=1, scheduler=epochs(2))
    run_on_nodes(sweep, network)
    sweep.start(network.head, "--trial", 0, "--epochs", 4, "--cpus", 0)
    sweep.join(network.node2)
    sweep.finish()
    assert [row["metrics"]["sum"] for row in sweep.metrics()] == [1, 3, 6, 10]
    assert assert_checkpoints_match_their_metrics(sweep) == 1
    assert (sweep.dir / "trials/000000/output/diary.txt").read_text() == "1 2 3 4 "

    sweep.start(network.head, "--trials", 2, "--set", "resources.ranks=2", "--cpus", 0)
    told = network.node1.run("rung", *sweep.worker_words(), status=1).stderr
    assert "the 2 ranks of a `script` share a folder" in told


def test_the_built_in_trainer_starts_from_the_same_weights_and_preprocessing(network, tmp_path):
    shutil.copy(ROOT / "examples/digits/digits.csv", tmp_path / "project")
    data = {"train": {"csv": "digits.csv", "target": "label"}, "validation": 0.1}
    keys = {
        **BUILT_IN,
        "trainer": {**BUILT_IN["trainer"], "data": data},
        "trials": 1,
        "scheduler": epochs(1),
    }
    InvitingSweep(tmp_path, "first", **keys).run()
    sweep = InvitingSweep(tmp_path, **keys, init_weights="first")
    run_on_nodes(sweep, network)
    assert sweep.results() == sweep.undisturbed()


FUNCTION = """
import os, sys, numpy, rung
from model import loss_of

table = numpy.arange(300_000.0)
sys.executable = sys.argv[3]
objective = lambda trial: loss_of(trial.config["x"]) + table[-1]
sweep = rung.run(objective, "sweep", space={"x": {"choice": [1, 2]}}, search="grid", trials=1)
sweep.resume(trials=2, cpus=0, listen=sys.argv[1], invite=sys.argv[2])
"""


def test_a_function_runs_under_the_worker_s_own_python(network, tmp_path):
    sweep = InvitingSweep(tmp_path)
    python = sweep.project / "python"
    python.write_text(f'#!/bin/sh\nexec {sys.executable} "$@"\n')
    python.chmod(0o755)
    (sweep.project / ".gitignore").write_text("/python\n")
    (sweep.project / "model.py").write_text("def loss_of(x):\n    return 10 * x\n")
    run_from_python(sweep, network, FUNCTION, python)
    assert [row["metrics"]["val_loss"] for row in sweep.metrics()] == [300_009, 300_019]


TUNER = """
import json, sys, tempfile
from pathlib import Path
from rung import tune

def climb(config):
    saved = tune.get_checkpoint()
    step, height = json.loads(Path(saved.path, "state").read_text()) if saved else (0, 0)
    while True:
        step, height = step + 1, height + config["rate"]
        if step == 3 and config["rate"] == 2 and not Path("slipped").exists():
            Path("slipped").touch()
            raise ValueError("slipped")
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "state").write_text(json.dumps([step, height]))
            saved = tune.Checkpoint.from_directory(folder)
            tune.report({"height": height, "step": step}, checkpoint=saved)

pbt = tune.schedulers.PopulationBasedTraining(
    "training_iteration", perturbation_interval=2, hyperparam_mutations={"rate": tune.uniform(1, 2)}
)
results = tune.Tuner(
    climb,
    param_space={"rate": tune.grid_search([0.0, 0.5, 2.0])},
    tune_config=tune.TuneConfig(metric="height", mode="max", scheduler=pbt),
    run_config=tune.RunConfig(
        storage_path=".",
        name="sweep",
        stop={"training_iteration": 6},
        failure_config=tune.FailureConfig(max_failures=1),
    ),
).fit(cpus=0, listen=sys.argv[1], invite=sys.argv[2])
assert results.num_terminated == 3 and results.get_best_result().metrics["height"] >= 12
for result in results:
    assert list(result.metrics_dataframe["step"]) == [1, 2, 3, 4, 5, 6]
    state = json.loads(Path(result.checkpoint.path, "state").read_text())
    assert state == [6, result.metrics["height"]]
"""


def test_a_ray_tune_population_has_its_results_and_checkpoints(network, tmp_path):
    sweep = InvitingSweep(tmp_path)
    run_from_python(sweep, network, TUNER, nodes=2)
    assert "error" in sweep.causes(2)
    assert "slipped" in (sweep.dir / "trials/000002/output/error.txt").read_text()


def test_repeats_race_as_they_do_with_the_folder(network, tmp_path):
    sweep = InvitingSweep(tmp_path, **{**RACE, "trials": 4}, resources={"ranks": 2})
    run_on_nodes(sweep, network, nodes=2)
    assert sweep.best()["repeats"]["count"] == 3
    assert sweep.results() == sweep.undisturbed()


def test_checkpoints_that_are_written_in_the_background_are_as_reported(network, tmp_path):
    (tmp_path / "project/train.py").write_text(
        f"import rung\n{textwrap.dedent(LARGE)}\nrung.main(train)"
    )
    keys = {"command": [sys.executable, "train.py"], "space": {"fault": "kill"}}
    sweep = InvitingSweep(tmp_path, **keys, scheduler=epochs(4))
    run_on_nodes(sweep, network)
    best = sweep.best()
    assert (sweep.causes(), best["epoch"], best["metrics"]["sum"]) == (["crash", "finished"], 4, 10)
    assert all((each == 10).all() for each in torch.load(best["weights"]).values())


def test_a_sharded_model_is_saved_and_restored_across_hosts_that_share_nothing(network, tmp_path):
    shutil.copy(ROOT / "tests/python/sharded_training.py", tmp_path / "project")
    keys = {"command": [sys.executable, "sharded_training.py"], "resources": {"ranks": 2}}
    steps = {"type": "pbt", "population": 2, "report_every": 1, "max_steps": 2, "mutate": ["lr"]}
    sweep = InvitingSweep(tmp_path, **keys, space={"lr": {"uniform": [0.01, 0.1]}}, scheduler=steps)
    run_on_nodes(sweep, network, nodes=2)
    rows = {(row["trial"], row["epoch"]): row["metrics"] for row in sweep.metrics()}
    child = sweep.trials()[2]
    assert rows[2, 2]["before"] == rows[child["parent"], 1]["val_loss"]
    weights = sweep.checkpoints()[-1] / "weights"
    assert files_in(weights) == [
        ".metadata",
        "__0.metadata",
        "__0_0.distcp",
        "__1.metadata",
        "__1_0.distcp",
    ]
    rung("weights", "convert", weights, tmp_path / "whole.pt")
    whole = torch.load(tmp_path / "whole.pt")
    loaded = {key: torch.zeros_like(tensor) for key, tensor in whole.items()}
    dcp.load(loaded, checkpoint_id=weights, no_dist=True)
    torch.testing.assert_close(loaded, dict(whole), rtol=0, atol=0)
