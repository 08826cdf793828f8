"""usage: python large_state_runs.py rung|plain|ray WIDTH EPOCHS FOLDER. Ray needs offline.sh."""

from __future__ import annotations

import socket
import sys
import tempfile
from pathlib import Path
from typing import Any

from large_state import Learner

contestant, width, epochs, folder = sys.argv[1], int(sys.argv[2]), int(sys.argv[3]), sys.argv[4]


def under_rung(trial: Any) -> None:
    learner = Learner(width)
    for epoch in trial.epochs(model=learner.model, optimizer=learner.optimizer):
        learner.train_epoch()
        trial.report({"val_loss": 1 / epoch})


def plain() -> None:
    learner = Learner(width)
    for _ in range(epochs):
        learner.train_epoch()
        learner.save(Path(folder, "checkpoint.pt"))


def under_ray(_config: dict[str, Any]) -> None:
    from ray import tune

    learner = Learner(width)
    for epoch in range(1, epochs + 1):
        learner.train_epoch()
        with tempfile.TemporaryDirectory(dir=folder) as files:
            learner.save(Path(files, "checkpoint.pt"))
            tune.report({"val_loss": 1 / epoch}, checkpoint=tune.Checkpoint.from_directory(files))


if contestant == "rung":
    import rung

    rung.main(under_rung)
elif contestant == "plain":
    plain()
else:
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        raise SystemExit("start Ray through peers/offline.sh")
    import ray
    from ray import tune

    keep = tune.CheckpointConfig(num_to_keep=1)
    settings = tune.RunConfig(storage_path=folder, checkpoint_config=keep, verbose=0)
    with tempfile.TemporaryDirectory() as scratch:  # Short, since it holds Unix sockets.
        ray.init(address="local", num_gpus=0, include_dashboard=False, _temp_dir=scratch)
        errors = tune.Tuner(under_ray, run_config=settings).fit().errors
        ray.shutdown()
    if errors:
        raise errors[0]
