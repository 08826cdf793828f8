"""usage: offline.sh python ray_sweep.py PLAN.json reuse|default. Leaves outcome.json there."""

from __future__ import annotations

import importlib
import json
import math
import os
import socket
import sys
import tempfile
from pathlib import Path
from typing import Any


def make_trainable(plan: dict[str, Any]) -> type:
    from ray import tune

    # A class runs in the actor's own thread, and so costs less per epoch than a function.
    class Trainable(tune.Trainable):
        def setup(self, config: dict[str, int]) -> None:
            self._workload = importlib.import_module(plan["workload"])
            self._workload.prepare()
            self.reset_config(config)

        def reset_config(self, config: dict[str, int]) -> bool:
            index = config["index"]
            self._learner = self._workload.Learner(plan["configs"][index], seed=index)
            self._best = math.inf
            return True

        def step(self) -> dict[str, float]:
            loss = self._learner.train_epoch()
            self._best = min(self._best, loss)
            return {"loss": loss, "best": self._best}

        def save_checkpoint(self, folder: str) -> None:
            self._learner.save(Path(folder))

    return Trainable


def run_sweep(plan: dict[str, Any], folder: Path, reuse_actors: bool) -> dict[str, Any]:
    from ray import tune

    halving = tune.schedulers.ASHAScheduler(
        max_t=plan["epochs"], grace_period=1, reduction_factor=3
    )
    results = tune.Tuner(
        make_trainable(plan),
        param_space={"index": tune.grid_search(list(range(len(plan["configs"]))))},
        tune_config=tune.TuneConfig(
            metric="loss",
            mode="min",
            scheduler=halving if plan["halving"] else None,
            reuse_actors=reuse_actors,
            max_concurrent_trials=plan["slots"],
        ),
        run_config=tune.RunConfig(
            storage_path=str(folder),
            stop={"training_iteration": plan["epochs"]},
            checkpoint_config=tune.CheckpointConfig(checkpoint_frequency=1),
            verbose=0,
        ),
    ).fit()
    if results.errors:
        raise results.errors[0]
    return {
        "epochs": sum(result.metrics["training_iteration"] for result in results),
        "losses": [result.metrics["best"] for result in results],
    }


def main() -> None:
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        sys.exit("Ray must run under bench/peers/offline.sh")
    os.environ["TUNE_DISABLE_AUTO_CALLBACK_LOGGERS"] = "1"
    import ray

    plan_file = Path(sys.argv[1])
    plan = json.loads(plan_file.read_text())
    with tempfile.TemporaryDirectory() as scratch:  # Short, since it holds Unix sockets.
        ray.init(
            address="local",
            num_cpus=plan["slots"],
            num_gpus=0,
            include_dashboard=False,
            log_to_driver=False,
            _temp_dir=scratch,
        )
        outcome = run_sweep(plan, plan_file.parent, reuse_actors=sys.argv[2] == "reuse")
        ray.shutdown()
    plan_file.with_name("outcome.json").write_text(json.dumps(outcome))


if __name__ == "__main__":
    main()
