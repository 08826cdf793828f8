"""The stand-in for the wandb package, by itself."""

import json
import os
import subprocess
import sys
import textwrap

import pytest

from harness import ROOT


@pytest.fixture
def rows_of(tmp_path):
    """Runs a script as a trial would be run, and returns the rows that it logged."""

    def run(script, config=None):
        (tmp_path / "trial.json").write_text(json.dumps(config or {}))
        environment = os.environ | {
            "PYTHONPATH": str(ROOT / "script/runner"),
            "PYTHONDONTWRITEBYTECODE": "1",
            "RUNG_TRIAL_CONFIG": "trial.json",
        }
        command = [sys.executable, "-c", "import wandb\n" + textwrap.dedent(script)]
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        parts = (line.partition("wandb.log ") for line in done.stdout.splitlines())
        return [json.loads(row) for before, _, row in parts if row and not before]

    return run


def test_the_trials_values_win_over_defaults_and_updates(rows_of):
    script = """
    import argparse, copy, pickle
    defaults = argparse.Namespace(lr=1, size=2, net={"depth": 1, "act": "relu"})
    run = wandb.init(config=defaults)
    wandb.config.lr = 5
    wandb.config["extra"] = 6
    run.config.update({"lr": 7, "size": 8}, allow_val_change=True)
    run.config.setdefaults({"size": 9, "late": 10})
    wanted = {"lr": 0.1, "size": 8, "net": {"depth": 3, "act": "relu"}, "a.b": None, "extra": 6,
              "late": 10}
    assert dict(wandb.config) == {**run.config} == wanted
    assert dict(pickle.loads(pickle.dumps(run.config))) == dict(copy.deepcopy(run.config)) == wanted
    assert defaults.net["depth"] == 1 and not hasattr(run.config, "absent")
    wandb.log({"lr": wandb.config.lr})
    """
    config = {"lr": 0.1, "net": {"depth": 3}, "a.b": None}
    assert rows_of(script, config) == [{"lr": 0.1, "_step": 0}]


def test_rows_hold_the_numbers_that_were_logged(rows_of):
    script = """
    import io, sys, numpy
    sys.stdout = io.StringIO()
    run = wandb.init()
    wandb.log({"a": numpy.float32(0.5), "text": "3", "image": wandb.Image("x")}, commit=False)
    run.log({"val": {"loss": numpy.array([2.0]), "all": numpy.ones(3)}, "bad": float("nan")})
    wandb.log({"a": 1}, step=7)
    wandb.log({"b": True}, step=7)
    wandb.log({"table": wandb.Table(["x"], [[1]])}, step=8)
    wandb.log({"left": 3}, commit=False)
    """
    assert rows_of(script) == [
        {"a": 0.5, "val.loss": 2.0, "bad": "nan", "_step": 0},
        {"a": 1, "_step": 7},
        {"b": 1, "_step": 7},
        {"left": 3, "_step": 8},
    ]


def test_summaries_report_only_what_is_new(rows_of):
    script = """
    import copy
    with wandb.init() as run:
        wandb.define_metric("acc", summary="max")
        wandb.log({"acc": 0.5})
        wandb.log({"acc": 0.25})
        assert run.summary["acc"] == 0.25
        run.summary["acc"] = 0.5
        wandb.summary.update({"test": 0.75})
        assert copy.deepcopy(run).summary.test == 0.75
    assert wandb.run is None
    wandb.init(mode="disabled").log({"acc": 1})
    """
    assert rows_of(script) == [
        {"acc": 0.5, "acc.max": 0.5, "_step": 0},
        {"acc": 0.25, "acc.max": 0.5, "_step": 1},
        {"test": 0.75, "_step": 2},
    ]


def test_uploads_do_nothing_and_downloads_are_refused(rows_of):
    script = """
    from wandb.integration.keras import WandbMetricsLogger
    from wandb.sdk.lib.config_util import ConfigError
    from wandb.sdk.wandb_run import Run
    wandb.login(key="k")
    run = wandb.init(id=wandb.util.generate_id(), settings=wandb.Settings(start_method="fork"))
    assert isinstance(run, Run)
    artifact = wandb.Artifact("model", type="model")
    artifact.add_file("absent.pt")
    run.log_artifact(artifact, aliases=["best"]).wait()
    wandb.save("*.pt")
    wandb.alert("title", "text", wandb.AlertLevel.WARN)
    wandb.log({"chart": wandb.plot.confusion_matrix(y_true=[0], preds=[0])})
    refused = {
        "wandb.Api": wandb.Api,
        "wandb.agent": lambda: wandb.agent("id", print),
        "wandb.restore": lambda: wandb.restore("model.pt"),
        "'data:v1'": run.use_artifact("data:v1").download,
        "WandbMetricsLogger": WandbMetricsLogger,
        "wandb.unheard_of": lambda: wandb.unheard_of,
    }
    for name, call in refused.items():
        try:
            call()
        except (wandb.Error, AttributeError) as error:
            wandb.log({"named": name in str(error)})
    """
    assert [row["named"] for row in rows_of(script)] == [1] * 6


def test_tensorboard_scalars_are_forwarded_when_asked(rows_of, tmp_path):
    (tmp_path / "tensorboardX.py").write_text(
        "class SummaryWriter:\n    def add_scalar(self, *arguments): return arguments"
    )
    script = """
    from tensorboardX import SummaryWriter
    wandb.init(sync_tensorboard=True)
    assert SummaryWriter().add_scalar("charts/return", 2.5, 40) == ("charts/return", 2.5, 40)
    """
    assert rows_of(script) == [{"charts/return": 2.5, "_step": 40}]
