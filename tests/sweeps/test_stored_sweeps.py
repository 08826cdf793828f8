"""Sweep folders written by earlier versions keep opening, whole. See tests/fixtures/README.md."""

import json
import shutil

import pytest

from harness import ROOT, rung, rung_json
from sweeps.toy import TRAINER

FIXTURES = sorted((ROOT / "tests/fixtures").glob("format-*"))
UPGRADE_STEPS = {"format-2-table": ["--set=trainer.data.train.encoding=windows-1252"]}


def is_within(expected, found):
    """Later versions may add fields, but change none."""
    if isinstance(expected, dict):
        return all(key in found and is_within(value, found[key]) for key, value in expected.items())
    if isinstance(expected, list):
        return len(expected) == len(found) and all(map(is_within, expected, found))
    return expected == found


@pytest.mark.parametrize("fixture", FIXTURES, ids=lambda path: path.name)
def test_answers_as_it_did_and_can_be_finished(fixture, tmp_path):
    project = shutil.copytree(fixture, tmp_path / "project")
    shutil.copy(TRAINER, project / "train.py")
    folder = project / "stored"
    for command, expected in json.loads((project / "answers.json").read_text()).items():
        assert is_within(expected, rung_json(command, folder)), command
    rung("verify", folder)
    rung("prune", folder, "--keep", 1, "--dry-run")
    assert (folder / "catalog.db").read_bytes() == (fixture / "stored/catalog.db").read_bytes()

    before = rung_json("metrics", folder)
    rung("resume", folder, "--set", "limits.total_epochs=99", "--cpus", 1)
    after = rung_json("metrics", folder)
    # A script that cannot resume, and a pruned trial, train their epochs again.
    measured = {(row["trial"], row["epoch"]): row["metrics"] for row in after}
    assert len(after) > len(before)
    for row in before:
        assert measured[row["trial"], row["epoch"]] == pytest.approx(row["metrics"], rel=1e-4)
    assert rung_json("status", folder)["state"] == "finished"
    rung("verify", folder)

    upgrade = UPGRADE_STEPS.get(fixture.name, [])
    rung("run", project / "sweep.yaml", "--dir", tmp_path / "fresh", "--cpus", 1, *upgrade)
    draws = [[t["config"] for t in rung_json("trials", f)] for f in (folder, tmp_path / "fresh")]
    assert len(draws[1]) >= 4 and draws[1] == draws[0][: len(draws[1])]


@pytest.mark.parametrize(
    ("name", "released_loss"),
    [
        ("format-2-numbers", 0.758269),
        ("format-2-table", 0.659866),
    ],
)
def test_a_table_is_read_and_split_as_it_was(name, released_loss, tmp_path):
    """The loss is what the version that wrote the sweep gave for all of the table."""
    project = shutil.copytree(ROOT / "tests/fixtures" / name, tmp_path / "project")
    folder = project / "stored"
    files = ("--input", project / "data.csv", "--out", tmp_path / "out.csv")
    loss = rung_json("predict", folder, *files)["scores"]["ensemble"]["loss"]
    assert loss == pytest.approx(released_loss, rel=1e-5)

    # A rerun fits the preprocessing anew, and the means show on which rows.
    rung("rerun", folder, "--seeds", 1, "--dir", tmp_path / "again", "--cpus", 1)
    old, new = (
        json.loads((f / "preprocessing.json").read_text()) for f in (folder, tmp_path / "again")
    )
    for key in ("columns", "mean", "categories", "class_names", "target_mean"):
        assert new.get(key) == old.get(key), key


def test_there_is_a_fixture():
    assert FIXTURES
