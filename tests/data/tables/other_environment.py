"""ONNX Runtime and pyarrow, which only this folder's environment.yml has."""

import functools
import subprocess
from pathlib import Path

import numpy as np

from harness import rung
from installing import from_environment_script

HERE = Path(__file__).parent


@functools.cache
def programs():
    return Path(from_environment_script("environment_for", HERE / "environment.yml"), "bin")


def onnx_outputs(sweep, raw, folder, *options):
    """What the file of `rung best --out model.onnx` makes of these raw values."""
    files = [folder / name for name in ("model.onnx", "raw.npy", "outputs.npy")]
    rung("best", sweep, "--out", files[0], "--force", *options)
    np.save(files[1], np.asarray(raw, dtype=np.float32))
    subprocess.run([programs() / "python", "-I", HERE / "run_onnx.py", *files], check=True)
    return np.load(files[2])
