"""A script's own options beside rung's words, in a sweep and alone."""

import subprocess
import sys
import textwrap

import pytest

OPTIONS = """
import argparse
def options(lenient=False):
    parser = argparse.ArgumentParser(description="The script's own help.")
    parser.add_argument("--data", default="all")
    return parser.parse_known_args()[0] if lenient else parser.parse_args()
"""
BODY = """
    for epoch in trial.epochs():
        trial.report({"val_loss": trial.config.get("lr", 1), given.data: epoch})
"""
SCRIPTS = {
    "before": f"{OPTIONS}given = options(lenient=True)\ndef train(trial):{BODY}",
    "inside": f"{OPTIONS}def train(trial):\n    given = options(){BODY}",
    "elsewhere": f"from flags import options\ndef train(trial):\n    given = options(){BODY}",
}


@pytest.fixture
def alone(tmp_path):
    (tmp_path / "flags.py").write_text(OPTIONS)

    def run(script, *words, status=0):
        file = tmp_path / "train.py"
        file.write_text(f"import rung\n{textwrap.dedent(script)}\nrung.main(train)\n")
        done = subprocess.run([sys.executable, file, *words], capture_output=True, text=True)
        assert done.returncode == status, done.stderr
        return done

    return run


@pytest.mark.parametrize("where", SCRIPTS)
def test_a_script_keeps_its_options_and_help_beside_rungs_words(alone, where):
    done = alone(SCRIPTS[where], "lr=0.5", "--data", "small", "--epochs", "2")
    assert done.stdout == "epoch 1  val_loss 0.5  small 1\nepoch 2  val_loss 0.5  small 2\n"
    for word in ("--help", "-h"):
        text = alone(SCRIPTS[where], word).stdout
        assert "The script's own help." in text and "NAME=VALUE" not in text


@pytest.mark.parametrize("where", ["before", "inside"])
def test_a_sweeps_command_gives_the_script_its_options(run_script, where):
    sweep = run_script(SCRIPTS[where], command=[sys.executable, "train.py", "--data", "small"])
    assert [report["metrics"]["small"] for report in sweep.metrics()] == [1, 2, 3]


def test_the_scripts_parser_still_refuses_what_nobody_knows(alone):
    done = alone(SCRIPTS["inside"], "lr=1", "--dta", "--epochs=2", status=2)
    assert done.stderr.endswith("unrecognized arguments: --dta\n")


@pytest.mark.parametrize(
    ("words", "seen"),
    [
        (["--epochs", "2"], "2.0 False None 2 cpu"),
        (["--epochs", "0.5", "--device", "-h", "host"], "0.5 True host 3 cpu"),
    ],
)
def test_the_script_may_have_options_named_as_rungs(alone, words, seen):
    script = """
        from argparse import ArgumentParser
        parser = ArgumentParser(add_help=False)
        parser.add_argument("--epochs", type=float)
        parser.add_argument("--device", action="store_true")
        parser.add_argument("-h")
        def train(trial):
            print(*vars(parser.parse_args()).values(), trial.max_epochs, trial.device)
            trial.report({"val_loss": 1})
        """
    assert alone(script, *words).stdout.splitlines()[0] == seen


@pytest.mark.parametrize(
    "script",
    [
        "def train(trial): print('trained')",
        "import argparse\ndef train(trial): trial.config['lr']",
        "import argparse\ndef train(trial): trial.report({'val_loss': 1})",
    ],
)
def test_a_script_without_help_of_its_own_gets_rungs(alone, script):
    done = alone(script, "--help")
    assert done.stdout.startswith("usage: train.py [NAME=VALUE...]") and done.stderr == ""


def test_a_bad_count_of_epochs_is_refused_where_it_can_only_be_rungs(alone):
    assert "1 or more" in alone("def train(trial): pass", "--epochs", "0", status=2).stderr


def test_a_metrics_name_cannot_drive_the_terminal(alone):
    done = alone(r"def train(trial): trial.report({'\x1b[2Jé\n\x9b': 1})")
    assert done.stdout == "epoch 1  \\x1b[2Jé\\n\\x9b 1\n"
