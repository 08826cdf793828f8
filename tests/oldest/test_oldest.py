"""Runs a few of the integrations' tests with the oldest frameworks that they admit."""

from pathlib import Path

import pytest

from installing import run_pytest_in

HERE = Path(__file__).parent
FILES = ["huggingface/check_settings.py", "python/test_lightning_s*.py"]
# One of each way in which rung reaches into a framework.
NAMES = [
    "(test_pauses_change_nothing and (accumulation or stream or plateau or adapters or collator))",
    "(test_a_child and linear)",
    "(test_the_best_model and reports)",
    "divergence",
    "reference",
    "(follows_lightning and (defaults or Finetuning or stream or state or reload))",
    "(under_swa and (plain or norm))",
    "training_metrics",
    "starts_once",
]


@pytest.mark.system
def test_pauses_change_nothing_with_the_oldest_frameworks():
    files = [file for pattern in FILES for file in sorted(HERE.parent.glob(pattern))]
    run_pytest_in(HERE / "environment.yml", *files, "-k", " or ".join(NAMES))
