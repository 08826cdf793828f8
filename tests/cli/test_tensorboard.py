"""rung export, with TensorBoard as the judge."""

import json
import subprocess
from pathlib import Path

import pytest

from harness import ROOT, rung
from sweeps.samples import MARKUP, MIXED_LOSSES

HERE = Path(__file__).parent


def read_with_tensorboard(folder):
    script = 'root=$1 && source "$root/tools/environment.sh" && environment_for "$2"'
    command = ["bash", "-c", script, "bash", ROOT, HERE / "tensorboard.yml"]
    python = Path(subprocess.check_output(command, text=True).strip()) / "bin/python"
    return json.loads(subprocess.check_output([python, "-I", HERE / "read_tensorboard.py", folder]))


@pytest.mark.system
def test_tensorboard_reads_scalars_and_hyperparameters(mixed, tmp_path):
    rung("export", mixed.dir, "--tensorboard", tmp_path / "out")
    found = read_with_tensorboard(tmp_path / "out")
    for trial in mixed.trials():
        steps, values = zip(*found["scalars"][f"{trial['trial']:06}"]["val_loss"])
        expected = [float(loss) for loss in MIXED_LOSSES[trial["trial"]][: trial["epochs"]]]
        assert list(steps) == list(range(1, trial["epochs"] + 1))
        assert list(values) == pytest.approx(expected, nan_ok=True)

    groups = {group["name"]: group for group in found["hparams"]}
    assert len(groups) == 6
    assert (groups["2"]["hparams"]["lr"], groups["2"]["hparams"]["opt.note"]) == (0.01, MARKUP)
    assert {value["name"]["tag"]: value["value"] for value in groups["0"]["metricValues"]}[
        "val_loss"
    ] == 7
    assert groups["4"]["sessions"][0]["status"] == "STATUS_FAILURE"


def test_export_keeps_out_of_a_used_folder(mixed, tmp_path):
    (tmp_path / "notes").write_text("mine")
    assert "--force" in rung("export", mixed.dir, "--tensorboard", tmp_path, status=2).stderr
    assert (
        "folder" in rung("export", mixed.dir, "--tensorboard", tmp_path / "notes", status=2).stderr
    )
    rung("export", mixed.dir, "--tensorboard", tmp_path, "--force")
    assert len(list(tmp_path.glob("*/events.out.tfevents.*"))) == 6
    assert (tmp_path / "notes").read_text() == "mine"
