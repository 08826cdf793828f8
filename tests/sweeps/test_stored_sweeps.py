"""Sweep folders written by earlier versions keep opening, whole. See tests/fixtures/README.md."""

import json
import shutil

import pytest

from harness import ROOT, rung, rung_json
from sweeps.toy import TRAINER

FIXTURES = sorted((ROOT / "tests/fixtures").glob("format-*"))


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

    rung("run", project / "sweep.yaml", "--dir", tmp_path / "fresh", "--cpus", 1)
    draws = [[t["config"] for t in rung_json("trials", f)] for f in (folder, tmp_path / "fresh")]
    assert len(draws[1]) >= 4 and draws[1] == draws[0][: len(draws[1])]


def test_there_is_a_fixture():
    assert FIXTURES
