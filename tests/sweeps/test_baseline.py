"""The user's present settings, the comparison with them, and the advice at a sweep's end."""

import shlex
import sys

import pytest
from scipy import stats

import rung as package
from harness import rung, rung_json
from sweeps.toy import RANDOM_X, Sweep, epochs

SCRIPT = """
import argparse, os, random
parser = argparse.ArgumentParser()
parser.add_argument("--x", type=float, default=0.9)
parser.add_argument("--fast", action="store_true")
parser.add_argument("--seed", type=int, default=0)
args = parser.parse_args()
for epoch in range(1, 4):
    noise = random.Random(f"{args.seed} {args.x}").gauss(0, 0.01)
    print(f"epoch {epoch} val_loss {(args.x - 0.3) ** 2 + 1 / epoch - args.fast + noise}")
"""


def test_the_baseline_trains_first_and_in_full(tmp_path):
    sweep = Sweep(
        tmp_path, trials=9, space=RANDOM_X, baseline={"x": 2.3}, scheduler={"max_epochs": 9}
    )
    output = sweep.run().stdout
    first, *others = sweep.trials()
    assert (first["config"], first["state"], first["epochs"]) == ({"x": 2.3}, "completed", 9)
    assert len(others) == 9
    best = sweep.best()
    assert best["baseline"] == {"trial": 0, "value": pytest.approx(4)}
    lead = f"ahead by {4 - best['metrics']['val_loss']:.3g}"
    assert lead in output
    assert lead in rung("best", sweep.dir).stdout
    assert package.Sweep(sweep.dir).best().baseline == best["baseline"]


@pytest.mark.parametrize(
    ("baseline", "message"),
    [
        ({"y": 1}, "'y' is not in the space"),
        ({}, "lacks x"),
        ({"x": "big"}, "number"),
        (3, "mapping"),
    ],
)
def test_a_baseline_must_fit_the_spaces_names(tmp_path, baseline, message):
    sweep = Sweep(tmp_path, space=RANDOM_X, baseline=baseline)
    error = sweep.run(status=2).stderr
    assert message in error
    assert "sweep.yaml:" in error


def tune(home, *options):
    (home / "train.py").write_text(SCRIPT)
    words = ["--x", "uniform(0,0.6)", "choice(--fast,)"]
    return rung("tune", "--trials", 4, *options, "--", sys.executable, "train.py", *words, cwd=home)


def test_a_commands_baseline_goes_without_the_options_that_vary(tmp_path):
    tune(tmp_path, "--baseline", "--dir", "sweep")
    first = rung_json("trials", tmp_path / "sweep")[0]
    assert (first["config"], first["epochs"]) == ({}, 3)
    value = rung_json("best", tmp_path / "sweep")["baseline"]["value"]
    assert value == pytest.approx(0.36 + 1 / 3, abs=0.05)


def test_the_same_command_again_names_the_earlier_sweep(tmp_path):
    assert "same sweep" not in tune(tmp_path).stderr
    assert "rung resume runs/train --trials 8" in tune(tmp_path).stderr
    assert "same sweep" not in tune(tmp_path, "--set", "seed=1").stderr


@pytest.mark.parametrize(
    ("differences", "verdict"),
    [
        ([-0.5, -0.4, -0.6, -0.45], "is better than the baseline"),
        ([0.5, 0.4, 0.6, 0.45], "is worse than the baseline"),
        ([-0.5, 0.2, -0.3, 0.1], "more would tell"),
    ],
)
def test_a_rerun_gives_the_difference_paired_by_seed(tmp_path, differences, verdict):
    luck = [0, 7, -3, 12]  # Which both have in common, and which would drown the difference.
    folds = [each + difference for each, difference in zip(luck, differences)]
    sweep = Sweep(
        tmp_path,
        trials=2,
        scheduler=epochs(2),
        space={"x": 0.3, "folds": folds, "unused": {"uniform": [0, 1]}},
        baseline={"folds": luck, "unused": 0},
    )
    sweep.run()
    assert verdict in rung("rerun", sweep.dir, "--seeds", 4, "--trial", 2).stdout
    rows = rung_json("rerun", sweep.dir, "--seeds", 4, "--trial", 2, "--dir", tmp_path / "again")
    (row,) = [row for row in rows if row["against_baseline"]]
    low, high = stats.ttest_rel(folds, luck).confidence_interval()
    expected = {"mean": sum(differences) / 4, "low": low, "high": high}
    assert row["against_baseline"] == pytest.approx(expected)
    assert row["config"] == sweep.trials()[2]["config"]
    results = package.Sweep(tmp_path / "again").top(2)
    assert row["against_baseline"] in [result.against_baseline for result in results]


def test_following_the_advice_on_a_range_finds_the_optimum(tmp_path):
    space = {"x": {"uniform": [0.5, 0.9]}, "idle": {"uniform": [2, 3]}}
    sweep = Sweep(tmp_path, search="auto", trials=30, scheduler=epochs(1), space=space)
    output = sweep.run(cpus=1).stdout
    assert "crowd the lower end of x, at 0.5" in output
    assert "idle, at" not in output
    (command,) = [line for line in output.splitlines() if "--set" in line]
    rung(*shlex.split(command)[1:], "--cpus", 1)
    assert sweep.best()["config"]["x"] < 0.4


@pytest.mark.parametrize(("length", "is_advised"), [(5, True), (12, False)])
def test_longer_training_is_advised_while_the_best_still_improve(tmp_path, length, is_advised):
    sweep = Sweep(tmp_path, trials=3, scheduler=epochs(length), space=RANDOM_X)
    output = sweep.run().stdout  # The toy's loss is least at epoch 7.
    assert ("still improving" in output) == is_advised
    assert len(rung_json("status", sweep.dir)["advice"]) == is_advised
    if is_advised:
        (command,) = [line for line in output.splitlines() if "--epochs" in line]
        rung(*shlex.split(command)[1:])
        assert sweep.best()["epoch"] == 7
