"""Sweeps of plain_script.py."""

import json
import shutil
import sys
from pathlib import Path

from sweeps.toy import Sweep

PYTHON = [sys.executable, "-S"]


def script_sweep(home, *words, name="sweep", script=None, **keys):
    shutil.copy(Path(__file__).with_name("plain_script.py"), home / "train.py")
    run = [*PYTHON, "train.py", *map(str, words)]
    return Sweep(home, name, script={"run": run, **(script or {})}, **keys)


def assert_checkpoints_match_their_metrics(sweep):
    """Returns how many there are."""
    losses = {(row["trial"], row["epoch"]): row["metrics"]["val_loss"] for row in sweep.metrics()}
    folders = [path for path in sweep.checkpoints() if path.suffix != ".partial"]
    for folder in folders:
        trial, epoch = int(folder.parent.parent.name), int(folder.name.split("-")[0])
        files = [path for path in folder.rglob("*") if path.is_file()]
        assert len(files) == (2 if (folder / "out").exists() else 1)
        for path in files:
            state = json.loads(path.read_text())
            assert (state["epoch"], state["loss"]) == (epoch, losses[trial, epoch])
    return len(folders)
