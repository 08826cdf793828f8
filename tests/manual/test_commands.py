"""Follows the README and the tutorial as a reader would, from `pip install` on."""

import json
import os
import re
import shutil
import sys

import pytest

from harness import ROOT
from installing import CACHE, SYSTEM_PATH, from_environment_script, run

pytestmark = pytest.mark.system

# A reader ends the dashboard with Ctrl-C, and `timeout` then exits with 124.
READER = """
set -ex
rung() {
  [[ $1 == dashboard ]] || { command rung "$@"; return; }
  timeout --signal=INT 5 rung "$@" || [[ $? == 124 ]]
}
"""

# The README tunes the reader's own script, in the reader's own folder.
LEAVE_THE_CHECKOUT = 'pip() { command pip "$@" && cd; }'
READERS_SCRIPT = """
import sys, torch
torch.save({"weight": torch.ones(1)}, "weights.pt")
print("val_loss:", abs(float(sys.argv[2]) - 0.01))
"""


def script_of(page):
    """Its shell blocks as they stand. Any other block is saved under the name in its first line."""
    parts = [READER]
    for language, text in re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.M | re.S):
        if text.startswith("./dev "):  # These are what run this test.
            continue
        if language == "sh":
            parts.append(text)
        else:
            name = re.match(r"# (\S+\.(py|yaml))\n", text)
            assert name, f"{page} has a block that does not say which file it is:\n{text}"
            parts.append(f"cat > {name[1]} <<'THE END'\n{text}THE END\n")
    return "".join(parts)


def follow(page, home, prologue=""):
    """In a new virtual environment that can see our PyTorch, so that pip needs no index."""
    run(sys.executable, "-m", "venv", "--system-site-packages", home / "venv")
    conda = os.path.dirname(shutil.which(from_environment_script("find_conda")))
    done = run(
        "bash",
        "-c",
        prologue + script_of(page),
        cwd=ROOT,
        path=f"{home / 'venv/bin'}:{SYSTEM_PATH}:{conda}",
        HOME=home,
        RUNG_CACHE=CACHE,
        PIP_NO_INDEX=1,
    )
    assert "http://127.0.0.1:" in done.stdout + done.stderr
    return done.stdout


def test_the_readme_gets_to_a_best_trial(tmp_path):
    (tmp_path / "train.py").write_text(READERS_SCRIPT)
    assert "Best: trial" in follow(ROOT / "README.md", tmp_path, LEAVE_THE_CHECKOUT)
    assert (tmp_path / "model.pt").exists()


def test_the_tutorial_deploys_the_model_that_was_measured(tmp_path):
    said = follow(ROOT / "docs/tutorial.md", tmp_path)
    deployed = float(re.search(r"The deployed model's loss is (\S+)", said)[1])
    best = run(tmp_path / "venv/bin/rung", "best", tmp_path / "digits/runs/second", "--json")
    assert deployed == pytest.approx(json.loads(best.stdout)["metrics"]["val_loss"], abs=1e-4)
    assert deployed < 0.5
