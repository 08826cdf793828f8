"""Values on their way to a script and back."""

import json
import sys

import pytest

from harness import rung, rung_json
from script.plain import PYTHON
from sweeps.toy import Sweep, one_each

ECHO = "import json, sys\njson.dump(sys.argv[1:], open('words.txt', 'w')); print('val_loss: 1')"


def words_given(folder):
    return sorted(json.loads(path.read_text()) for path in folder.glob("trials/*/output/words.txt"))


def inline(home, source, *words, script=None, **keys):
    (home / "train.py").write_text(source)
    return Sweep(home, script={"run": [*PYTHON, "train.py", *words], **(script or {})}, **keys)


@pytest.mark.parametrize(
    ("words", "given"),
    [
        (
            ["choice(1e-3,0.10,007,True,None,3.1,3.10)"],
            [["0.10"], ["007"], ["1e-3"], ["3.1"], ["3.10"], ["None"], ["True"]],
        ),
        (
            ["-k", "choice((3,3),(5, 5),[1, 2])"],
            [["-k", "(3,3)"], ["-k", "(5, 5)"], ["-k", "[1, 2]"]],
        ),
        (["-l", "choice(64 64,32,'a b')"], [["-l", "32"], ["-l", "64", "64"], ["-l", "a b"]]),
        (["-v", "choice(--norm,)"], [["-v"], ["-v", "--norm"]]),
        (['choice(--opt adam,"")'], [[], ["--opt", "adam"]]),
        (["--x=choice(a b,it's)"], [["--x=a b"], ["--x=it's"]]),
    ],
)
def test_a_choice_reaches_the_script_as_it_was_spelt(tmp_path, words, given):
    (tmp_path / "train.py").write_text(ECHO)
    rung("tune", "--dir", "s", "--", *PYTHON, "train.py", *words, cwd=tmp_path)
    assert words_given(tmp_path / "s") == given


def test_so_do_the_words_and_choices_of_a_file_which_stay_numbers_for_rung(tmp_path):
    (tmp_path / "train.py").write_text(ECHO)
    text = "search: grid\nspace: {x: {choice: [1e-3, 0.10]}}\n"
    text += f"script: {{run: [{sys.executable}, train.py, True, 007, $x]}}"
    (tmp_path / "sweep.yaml").write_text(text)
    rung("run", "sweep.yaml", "--dir", "s", cwd=tmp_path)
    assert words_given(tmp_path / "s") == [["True", "007", "0.10"], ["True", "007", "1e-3"]]
    assert rung_json("best", tmp_path / "s", "--where", "x<0.01")["config"] == {"x": 0.001}
    assert "edited" not in rung("resume", tmp_path / "s").stderr


def test_a_script_that_prints_no_metric_costs_one_trial(tmp_path):
    sweep = inline(tmp_path, "print('done')", "$x", **one_each("x", [*range(9)]))
    assert "printed no val_loss" in sweep.run(cpus=1, status=1).stderr
    assert sweep.states() == ["failed"]


def test_but_one_configuration_without_it_stops_no_other(tmp_path):
    source = "import sys, time\nif sys.argv[1] != '0': time.sleep(0.5); print('val_loss: 1')"
    sweep = inline(tmp_path, source, "$x", scheduler={"type": "none"}, **one_each("x", [0, 1, 2]))
    sweep.run(cpus=2)
    assert sweep.states() == ["failed", "completed", "completed"]


@pytest.mark.parametrize(
    "show", ["print(*lines, sep='\\n')", "os.write(1, '\\n'.join(lines).encode())"]
)
def test_lines_that_all_come_at_the_end_stop_no_trial(tmp_path, show):
    source = f"""
import os, sys, time
time.sleep(2)
lines = [f"val_loss={{x}}" for x in {{"0": [5, 4, 3], "1": [6, 5, 1]}}[sys.argv[1]]]
{show}"""
    sweep = inline(tmp_path, source, "$x", **one_each("x", [0, 1]))
    sweep.run(cpus=1)
    assert sweep.states() == ["completed"] * 2 and sweep.best()["metrics"] == {"val_loss": 1}


@pytest.mark.parametrize(
    ("path", "write"),
    [
        (
            "training.log",
            "open(path, 'a').write(head * (e == 1) + f'{e},{v}\\n\\n{e},oops\\n1,2,3\\n')",
        ),
        ("m.csv", "open(path, 'w').write(f'epoch,val_loss\\n{e},{v}\\n')"),
        ("m.csv", "rows.append(f'{e},{v}\\n'); open(path, 'w').write(head + ''.join(rows))"),
        ("m-*.json", "json.dump({'val_loss': v}, open(f'm-{e + 7}.json', 'w'), indent=2)"),
        ("log", "open(path, 'a').write('{cut short\\n' + json.dumps({'val_loss': v}) + '\\n')"),
        ("h.json", "rows.append({'val_loss': v}); json.dump(rows, open(path, 'w'))"),
    ],
)
def test_a_metrics_file_however_it_is_written(tmp_path, path, write):
    source = f"import json, time\npath, rows, head = {path!r}, [], 'epoch,val_loss\\n'\n"
    source += f"for e, v in enumerate([5, 2, 4], 1):\n    {write}\n    time.sleep(0.3)"
    sweep = inline(tmp_path, source, script={"metrics": path})
    sweep.run()
    assert [row["metrics"]["val_loss"] for row in sweep.metrics()] == [5, 2, 4]


def test_the_last_weights_are_not_those_of_the_last_row_with_a_value(tmp_path):
    source = "open('log.csv', 'w').write('epoch,val_loss\\n1,0.5\\n2,\\n')\n"
    source += "open('model.pt', 'w').write('2')"
    sweep = inline(tmp_path, source, script={"metrics": "log.csv", "holds": "last"})
    sweep.run()
    assert sweep.best()["weights"] is None


def test_a_rerun_of_a_script_with_its_own_seed_stops_and_says_how_to_pass_one(tmp_path):
    source = "import random, sys\nrandom.seed(sys.argv[-1]); print('val_loss:', random.random())"
    sweep = inline(tmp_path, source)
    sweep.run()
    done = rung("rerun", sweep.dir, "--cpus", 1, status=1)
    assert "±" not in done.stdout + done.stderr
    assert len(rung_json("metrics", f"{sweep.dir}-rerun")) == 2
    option = done.stderr.strip().partition("--set ")[2].strip("'")
    (row,) = rung_json("rerun", sweep.dir, "--dir", tmp_path / "again", "--set", option)
    assert row["repeats"]["count"] == 5 and row["repeats"]["std"]["val_loss"] > 0
