"""A notebook's function on a real two-node Slurm."""

import sys

import pytest

import rung

SCRIPT = """
import os, sys, numpy, rung

data = numpy.arange(100_000)

def objective(trial):
    print("on", os.environ["SLURMD_NODENAME"])
    return data[trial.rank + 1]

launcher = {"type": "slurm", "workers": 2, "cpus": 1}
rung.run(objective, sys.argv[1], resources={"ranks": 2}, launcher=launcher)
"""


@pytest.mark.system
def test_its_ranks_span_the_nodes(slurm, tmp_path):
    slurm.head.run(sys.executable, "-c", SCRIPT, tmp_path / "sweep")
    sweep = rung.Sweep(tmp_path / "sweep")
    assert sweep.best().metrics == {"val_loss": 1.5}
    assert "on node1" in sweep.logs(0) and "on node2" in sweep.logs(0)
    assert slurm.queue() == {}


TUNER = """
import os, sys
from rung import tune

def objective(config):
    return {"loss": config["x"], "node": os.environ["SLURMD_NODENAME"]}

results = tune.Tuner(
    objective,
    param_space={"x": tune.grid_search([2, 1])},
    run_config=tune.RunConfig(storage_path=sys.argv[1]),
).fit(launcher={"type": "slurm", "workers": 1, "cpus": 1})
best = results.get_best_result("loss", "min")
print("best", best.config["x"], "on", best.metrics["node"])
"""


@pytest.mark.system
def test_a_ray_tune_program_takes_a_launcher(slurm, tmp_path):
    assert "best 1 on node" in slurm.head.run(sys.executable, "-c", TUNER, tmp_path).stdout
    assert slurm.queue() == {}
