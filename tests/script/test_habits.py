"""Whatever habits a script combines, no metric is shown beside weights that do not give it."""

import contextlib
import os
import sys
from pathlib import Path

import pytest

from rung import RungError
from rung import Sweep as Results
from script.habits import loss_of_weights, plain_script, torch_script
from script.plain import PYTHON
from sweeps.toy import Sweep, one_each

FIRST = int(os.environ.get("RUNG_CHAOS_SEED", 0))
SEEDS = range(FIRST, FIRST + int(os.environ.get("RUNG_HABITS_SCRIPTS", 120)))
RUN_ONE = "exec(compile(open(f'scripts/{sys.argv[1]}.txt').read(), 'script', 'exec'))"


def sweep_over(home, texts, imports, python):
    (home / "scripts").mkdir()
    for seed, text in zip(SEEDS, texts):
        (home / f"scripts/{seed}.txt").write_text(text)
    (home / "train.py").write_text(f"import {imports}\n{RUN_ONE}\n")
    keys = {"scheduler": {"type": "none"}, **one_each("seed", list(SEEDS))}
    sweep = Sweep(home, script={"run": [*python, "train.py", "$seed"]}, **keys)
    told = sweep.run(timeout=900).stderr
    assert "failed" not in sweep.states() and "could no" not in told, told
    return sweep


def test_a_pytorch_script_has_its_true_epochs_and_its_best_weights(tmp_path):
    scripts = {seed: torch_script(seed) for seed in SEEDS}
    texts = [text for text, _ in scripts.values()]
    sweep = sweep_over(tmp_path, texts, "sys, torch, torch.optim", [sys.executable])
    shown = sweep.metrics()
    results = {each.trial: each for each in Results(sweep.dir).top(len(SEEDS))}
    faults = []
    for trial in sweep.trials():
        number, seed = trial["trial"], trial["config"]["seed"]
        habits, result = scripts[seed][1], results[number]
        truth = Path(sweep.dir, f"trials/{number:06}/output/truth.txt").read_text().split()
        values = [row["metrics"]["val_loss"] for row in shown if row["trial"] == number]
        # No variable holds the first result as the second model runs, so it may be of either.
        is_unknowable = habits["measure"].startswith("value, other")
        if values != pytest.approx([*map(float, truth)], abs=1e-6):
            faults.append((seed, "epochs", values, truth, habits))
        elif is_unknowable:
            if result.weights is not None:
                with contextlib.suppress(RungError):
                    assert loss_of_weights(result.state_dict()) == pytest.approx(
                        min(values), abs=1e-6
                    )
        elif result.weights is None or result.metrics["val_loss"] != min(values):
            faults.append((seed, "no weights", habits))
        elif loss_of_weights(result.state_dict()) != pytest.approx(min(values), abs=1e-6):
            faults.append((seed, "wrong weights", habits))
    assert not faults, "\n".join(map(str, faults))


def test_another_programs_save_is_never_given_to_another_epoch(tmp_path):
    sweep = sweep_over(tmp_path, map(plain_script, SEEDS), "sys", PYTHON)
    losses = {(row["trial"], row["epoch"]): row["metrics"]["val_loss"] for row in sweep.metrics()}
    seeds = {trial["trial"]: trial["config"]["seed"] for trial in sweep.trials()}
    for folder in sweep.checkpoints():
        trial, epoch = int(folder.parent.parent.name), int(folder.name.split("-")[0])
        held = [float(file.read_text()) for file in folder.iterdir()]
        assert held == [losses[trial, epoch]], plain_script(seeds[trial])
    assert len(sweep.checkpoints()) > len(SEEDS) / 4
