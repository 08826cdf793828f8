"""One epoch whose checkpoint is a file that exists already. Notes how long the report took."""

import os
import time
from pathlib import Path

import rung


def train(trial: rung.Trial) -> None:
    source = Path(trial.config["file"])
    start = time.perf_counter()
    for _ in trial.epochs():
        trial.report({"val_loss": 0}, save=lambda folder: os.link(source, folder / "state.bin"))
    source.with_suffix(".seconds").write_text(str(time.perf_counter() - start))


rung.main(train)
