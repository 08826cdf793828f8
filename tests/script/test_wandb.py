"""Sweep files and scripts that were written for Weights & Biases."""

import json
import os
import textwrap
from pathlib import Path

import pytest

from harness import ROOT, rung, rung_json

GRID = """\
program: train.py
project: demo
method: grid
metric: {name: metrics/mAP_0.5, goal: maximize}
parameters:
  optimizer.lr: {values: [!!float 1e-1, 0.2]}
  layers: {value: [8, 4]}
  augment: {value: yes}
  net:
    parameters:
      depth: {min: 1, max: 2}
"""

TRAIN = """
import sys, wandb

with wandb.init(config={"epochs": 2, "net": {"depth": 0, "act": "relu"}}) as run:
    config = wandb.config
    assert config.net["act"] == "relu" and config.layers == [8, 4] and config.augment is True
    assert sys.argv[1:] == [
        f"--optimizer.lr={config['optimizer.lr']}",
        "--layers=[8, 4]",
        "--augment=True",
        f"--net={ {'depth': config.net['depth']} }",
    ], sys.argv
    for epoch in range(1, config.epochs + 1):
        print("metrics/mAP_0.5: 99, which was only printed", end="")
        score = config["optimizer.lr"] * config.net["depth"] * epoch
        with open(f"{run.dir}/model.pt", "w") as file:
            file.write(str(score))
        wandb.log({"train": {"loss": 1 / epoch}})
        run.log({"metrics/mAP_0.5": score, "epoch": epoch, "sample": wandb.Image(None)})
        wandb.log({"afterwards": epoch, "epoch": epoch})
"""


@pytest.fixture
def project(tmp_path):
    """Writes a sweep file and its script, and returns the file."""

    def write(sweep, script):
        (tmp_path / "train.py").write_text(textwrap.dedent(script))
        (tmp_path / "wandb.yaml").write_text(textwrap.dedent(sweep))
        return tmp_path / "wandb.yaml"

    return write


def test_a_grid_runs_without_touching_the_installed_wandb(project, tmp_path):
    installed = tmp_path / "site/wandb"
    installed.mkdir(parents=True)
    (installed / "__init__.py").write_text("raise SystemExit('the real wandb was imported')")
    # What earlier runs under W&B leave beside a script.
    (tmp_path / "wandb/run-1").mkdir(parents=True)
    environment = os.environ | {"PYTHONPATH": str(installed.parent)}
    done = rung("run", project(GRID, TRAIN), "--dir", tmp_path / "out", env=environment)

    assert "wandb.yaml:2: project has no effect" in done.stderr
    assert [trial["epochs"] for trial in rung_json("trials", tmp_path / "out")] == [2] * 4
    best = rung_json("best", tmp_path / "out")
    assert best["config"]["optimizer.lr"] == 0.2 and best["config"]["net"] == {"depth": 2}
    assert best["metrics"]["metrics/mAP_0.5"] == 0.8 and best["metrics"]["train.loss"] == 0.5
    assert best["metrics"]["afterwards"] == 2
    with open(best["weights"]) as file:
        assert file.read() == "0.8"


def test_the_equivalent_runs_and_the_sweep_resumes(project, tmp_path):
    original = project(GRID, TRAIN)
    (tmp_path / "ours.yaml").write_text(rung("check", original).stdout)
    rung("run", tmp_path / "ours.yaml", "--dir", tmp_path / "ours")
    rung("run", original, "--set", "trials=1", "--dir", tmp_path / "theirs")
    original.unlink()
    assert "edited" not in rung("resume", tmp_path / "theirs", "--trials", 4).stderr

    ours, theirs = (rung_json("trials", tmp_path / name) for name in ("ours", "theirs"))
    assert len(ours) == 4
    assert sorted(json.dumps(trial["config"]) for trial in ours) == sorted(
        json.dumps(trial["config"]) for trial in theirs
    )


def test_hyperband_stops_poor_trials_and_lets_the_best_pass_max_iter(project, tmp_path):
    sweep = """
    program: train.py
    method: grid
    metric: {name: loss}
    parameters: {x: {values: [1, 2, 3]}}
    early_terminate: {type: hyperband, max_iter: 6, s: 1}
    command: ["${env}", "${interpreter}", "${program}", "${args_json_file}"]
    """
    script = """
    import json, sys, time, wandb
    x = json.load(open(sys.argv[1]))["x"]
    wandb.init()
    for step in range(8):
        wandb.log({"loss": x + 1 / (step + 1)}, step=100 * step)
        time.sleep(60 if x > 1 and step == 2 else 0)
    """
    rung("run", project(sweep, script), "--cpus", 1, "--dir", tmp_path / "out", timeout=50)
    trials = sorted(rung_json("trials", tmp_path / "out"), key=lambda trial: trial["trial"])
    assert [trial["epochs"] for trial in trials] == [8, 2, 2]


def test_the_other_macros_and_a_file_without_a_metric(project, tmp_path):
    sweep = """
    program: train.py
    method: grid
    parameters: {on_: {value: true}, off_: {value: false}, n: {value: {a: null}}}
    command: [python, "${program}", "${args_no_boolean_flags}", "${args_no_equals}",
              "${args_override_hydra}", "${args_json}", "${envvar:PLACE}/$x"]
    """
    script = """
    import json, os, sys, wandb
    *words, text, place = sys.argv[1:]
    assert words == ["--on_", "--n={'a': None}", "--on_", "True", "--off_", "False", "--n",
                     "{'a': None}", "++on_=True", "++off_=False", "++n={'a': None}"], words
    assert json.loads(text) == dict(wandb.init().config) and place == "here/$x"
    assert os.environ["WANDB_MODE"] == "offline"
    wandb.log({"score": 3})
    """
    environment = os.environ | {"PLACE": "here", "WANDB_MODE": "online"}
    done = rung("run", project(sweep, script), "--dir", tmp_path / "out", env=environment)
    assert "there is no metric" in done.stderr
    assert rung_json("best", tmp_path / "out")["metrics"]["score"] == 3


def test_lightnings_logger_reaches_rung(project, tmp_path):
    sweep = "{program: train.py, method: grid, metric: {name: loss}, parameters: {lr: {value: 2}}}"
    script = """
    import importlib.metadata, torch, wandb
    assert importlib.metadata.version("wandb") == wandb.__version__
    from pytorch_lightning.loggers import WandbLogger
    logger = WandbLogger(project="demo")
    logger.log_hyperparams({"lr": 1})
    logger.log_table("samples", columns=["a"], data=[[1]])
    logger.log_metrics({"loss": torch.tensor(0.25) * logger.experiment.config.lr}, step=5)
    logger.finalize("success")
    """
    rung("run", project(sweep, script), "--dir", tmp_path / "out")
    assert rung_json("best", tmp_path / "out")["metrics"]["loss"] == 0.5


def test_the_example_runs(tmp_path):
    rung("run", ROOT / "examples/wandb/sweep.yaml", "--set", "trials=1", "--dir", tmp_path / "out")
    best = rung_json("best", tmp_path / "out")
    assert best["config"]["model"]["hidden"] % 16 == 0 and best["weights"].endswith("model.pt")


def test_a_mistake_names_its_line_before_anything_is_made(project, tmp_path):
    sweep = project(GRID.replace("min: 1, max: 2", "min: 2, max: 1"), TRAIN)
    done = rung("run", sweep, "--dir", tmp_path / "out", status=2)
    assert "wandb.yaml:11: min is 2" in done.stderr and not (tmp_path / "out").exists()


SUMMARIES = {
    "": (2, 3, "2 2"),
    "wandb.summary['acc'] = max(scores)": (3, 4, "3 1"),
    "wandb.summary['acc'] = sum(scores) / 3": (1, 4, None),
    "wandb.summary['acc'] = 9; wandb.log({'acc': -q})": (1, 4, None),
}


@pytest.mark.parametrize("ending", [*SUMMARIES, "define_metric"])
def test_runs_rank_by_their_summary_with_the_weights_that_gave_it(project, tmp_path, ending):
    sweep = """
    program: train.py
    method: grid
    metric: {name: acc, goal: maximize}
    parameters: {q: {values: [1, 2, 3]}}
    """
    defines = ending == "define_metric"
    script = f"""
    import wandb
    q = wandb.init().config.q
    if {defines}: wandb.define_metric("acc", summary="max")
    scores = [[0.7, 0.7, 0.7], [0.1, 0.1, 0.8], [0.1, 0.9, 0.2]][q - 1]
    for index, score in enumerate(scores):
        with open("model.pt", "w") as file: file.write(f"{{q}} {{index}}")
        wandb.log({{"acc": score}})
    {"" if defines else ending}
    """
    rung("run", project(sweep, script), "--dir", tmp_path / "out")
    best = rung_json("best", tmp_path / "out")
    weights = best["weights"] and Path(best["weights"]).read_text()
    expected = (3, 4, "3 1") if defines else SUMMARIES[ending]
    assert (best["config"]["q"], best["epoch"], weights) == expected


@pytest.mark.parametrize(
    "start",
    [
        "program: train.py",
        "command: [python, -m, train]",
        "command: [env, A=1, python, train.py]",
    ],
)
def test_the_program_is_found_from_the_current_folder(project, tmp_path, start):
    text = f"{start}\nmethod: grid\nmetric: {{name: loss}}\nparameters: {{q: {{value: 1}}}}"
    (tmp_path / "sweeps").mkdir()
    sweep = project(text, "import wandb; wandb.log({'loss': 2})").rename(tmp_path / "sweeps/a.yaml")
    rung("run", sweep, "--dir", "out", cwd=tmp_path)
    assert rung_json("best", tmp_path / "out")["metrics"]["loss"] == 2
    rung("check", sweep, "--workdir", tmp_path)
    if "-m" not in start:
        assert "train.py does not exist" in rung("check", sweep, status=2).stderr


def test_a_variable_reaches_the_script_and_is_stored_nowhere(project, tmp_path):
    sweep = """
    method: grid
    metric: {name: loss}
    parameters: {q: {values: [1, 2]}}
    command: [python, train.py, "--key=${envvar:KEY}"]
    """
    script = "import sys, wandb; wandb.log({'loss': len(sys.argv[1])})"
    out, secret = tmp_path / "out", "made-up$q"
    file = project(sweep, script)
    done = rung("run", file, "--set", "trials=1", "--dir", out, env=os.environ | {"KEY": secret})
    assert "KEY is not set" in rung("resume", out, "--trials", 2, status=2).stderr
    rung("resume", out, "--trials", 2, env=os.environ | {"KEY": secret + "!"})
    assert [row["metrics"]["loss"] for row in rung_json("metrics", out)] == [15, 16]
    stored = [path.read_bytes() for path in out.rglob("*") if path.is_file()]
    assert not any(b"made-up" in each for each in [*stored, done.stderr.encode()])
