"""The page against the commands, on generated cases."""

import json
import random
import shutil
import urllib.parse

import pytest

from harness import rung, wait_until
from sweeps.toy import RANDOM_X, Sweep

pytestmark = pytest.mark.system

ODD_VALUES = [1, 1.0, "1", "1.0", 1e-5, 1e21, 2**60 + 1, -0.0, True, None, "null", "a and b", "",
              "it's", "é", "nan", [1.0, 2], ["a"], {}]  # fmt: skip
NAMES = ["clip", "clip", "clip", "config.clip", "x", "trial", "state", "epochs", "config.epochs",
         "best_epoch", "age", "metrics.age", "val_loss", "tiny", "whole", "opt.kind", "opt", "tag",
         "notes.tag", "notes.x", "repeat", "configuration", "parent", "steps", "best_step", "nope",
         "", "constructor", "excluded", "no_value"]  # fmt: skip
WORDS = ["1", "1.0", "1.", "+1", "01", "1e0", "0x1", ".5", "2", "0", "-0.0", "1e-05", "1e-5",
         "1e+21", "1e999", "1e-999", str(2**60 + 1), "nan", "NaN", "inf", "-Infinity", "true",
         "null", "é", "a and b", "it's", "[1.0,2]", "[1,2]", '["a"]', "{}", "", "completed",
         "complete", "failed", "3.0", "20", "sgd", "1,2", "1 or 2", "1 and", "false"]  # fmt: skip
RELATIONS = ["=", "=", "==", "!=", "!=", "<", "<=", ">", ">=", "!", "=>", ""]

# A module that runs the page's filter on the open sweep. To type in each filter would take minutes.
SELECT = """
import { ask } from "./connection.js";
import { parseFilter } from "./filter.js";
import { Sweep } from "./sweep.js";

export async function select(path, filters) {
  const answers = ["status", "history"].map((question) => ask(question, { sweep: path }));
  const sweep = new Sweep(path, ...(await Promise.all(answers)));
  return filters.map((where) => {
    try {
      return sweep.trials.filter(parseFilter(where, sweep)).map((trial) => trial.id);
    } catch (error) {
      return error.constructor === Error ? "refused" : String(error);
    }
  });
}"""


def generated_filters(count):
    generator = random.Random(0)

    def comparison():
        word = generator.choice(["{}", "{}", "{}", '"{}"', "'{}'"]).format(generator.choice(WORDS))
        parts = [generator.choice(NAMES), generator.choice(RELATIONS), word]
        return generator.choice(["", "", " "]).join(parts)

    def pair():
        return generator.choice([" and "] * 4 + ["  and  ", " ", " and"]).join(
            [comparison(), "x>0"]
        )

    return [generator.choice([comparison, comparison, pair])().strip() or "?" for _ in range(count)]


def test_filters_choose_the_same_trials(browser, runs, page_of):
    space = {
        **RANDOM_X,
        "clip": {"choice": [{"value": value} for value in ODD_VALUES]},
        "epochs": {"int": [1, 3]},
        "age": {"int": [1, 2]},
        "opt": {"kind": {"choice": ["sgd", 1.0]}},
        "losses": {"choice": [[1, 2], [2, 0.5], ["nan", "inf"]]},
        "fault": {"choice": [None, None, None, {"value": {"do": "raise"}}]},
        "extra": {"value": {"tiny": 1e-5, "whole": 3}},
        "notes": {"value": {"tag": 1.0, "x": "sgd"}},
    }
    scheduler = {"type": "none", "report_every": 10, "max_steps": 20}
    sweep = Sweep(runs, "odd", trials=50, repeats=2, space=space, scheduler=scheduler)
    sweep.run()
    rung("exclude", sweep.dir, 2)
    spellings = [
        f"{name}{relation}'{word}'"
        for name, relation in [("clip", "="), ("tiny", "!=")]
        for word in WORDS
    ]
    filters = [
        'clip!="1"',
        "state=complete",
        "no_value=true",
        "excluded=true",
        *spellings,
        *generated_filters(300),
    ]

    def by_the_command(where):
        done = rung("trials", sweep.dir, f"--where={where}", "--json", status=None)
        return "refused" if done.returncode else [each["trial"] for each in json.loads(done.stdout)]

    expected = {where: by_the_command(where) for where in filters}
    assert sum(ids not in ("refused", []) for ids in expected.values()) > 80
    browser.open(page_of(sweep) + "&view=trials&where=state%3Dcomplete")
    assert "no state “complete”" in browser.text("#problem")
    selected = browser.run_module(SELECT, "select", sweep.dir.name, filters)
    assert dict(zip(filters, selected)) == expected


def seen_on_the_page(browser, address, where):
    """The tile's value, the card's trial and epoch, and the leaders."""
    browser.open(address + "&" + urllib.parse.urlencode({"where": where}))
    leaders = [int(text.split()[1]) for text in browser.texts("dt a")]
    return browser.text(".tiles .highlight"), browser.texts("#best > p:not([class])"), leaders


def said_by_the_command(sweep, where):
    leaders = sweep.best("--top=4", *(["--where", where] if where else []))
    best = leaders[0]
    value = best.get("repeats", {}).get("mean", best["metrics"])["val_loss"]
    card = [f"Trial {best['trial']} at epoch {best['epoch']}"]
    return f"{value:.4g}", card, [each["trial"] for each in leaders]


RULES = {
    "plain": {"metric": "val_loss", "mode": "max"},
    "last": {"rank_by": "last", "constraints": ["digest < 3e9"]},
    "repeats": {"repeats": 2, "objectives": {"val_loss": "min", "digest": "max"}},
}


def test_the_page_and_the_report_name_the_same_best_despite_damage(
    browser, runs, page_of, tmp_path
):
    space = {**RANDOM_X, "folds": {"choice": [[0, 0.02], [0.05, 0]]}}
    scheduler = {"type": "asha", "min_epochs": 3, "max_epochs": 9}
    filters = ["", "x>0.35 and x<0.9", "trial!=3 and epochs<9"]
    sweeps = {
        name: Sweep(runs, name, trials=16, space=space, scheduler=scheduler, **rules)
        for name, rules in RULES.items()
    }

    def check(sweep, address):
        expected = [said_by_the_command(sweep, where) for where in filters]
        assert [seen_on_the_page(browser, address, where) for where in filters] == expected
        assert str(runs) not in browser.text()
        for where in filters[1:] if sweep is sweeps["repeats"] else []:
            browser.open(f"{address}&view=trade-offs&where={urllib.parse.quote(where)}")
            front = sweep.best("--pareto", "--where", where)
            assert browser.column("trial") == [str(each["trial"]) for each in front]

    for sweep in sweeps.values():
        sweep.run(cpus=1)
        intact = seen_on_the_page(browser, page_of(sweep), "")
        assert intact == said_by_the_command(sweep, "")
        shutil.copy(sweep.file, sweep.best()["weights"])
        wait_until(lambda: "passed over as damaged" in browser.text(".warning"))
        assert said_by_the_command(sweep, "") != intact
        check(sweep, page_of(sweep))

    rung("report", runs, "--out", tmp_path / "report.html")
    for name, sweep in sweeps.items():
        check(sweep, f"{(tmp_path / 'report.html').as_uri()}#sweep={name}")
    assert browser.errors() == []
