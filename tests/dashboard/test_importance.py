"""What matters most, on generated sweeps whose answer is known."""

from pathlib import Path

import pytest

from dashboard.browser import Browser
from sweeps.toy import RANDOM_X, Sweep, epochs

pytestmark = pytest.mark.system

GENERATOR = Path(__file__).with_name("known_effects.js")


@pytest.mark.parametrize(
    ("size", "least_found"),
    [
        (8, {"best at an end": 0.5}),
        (12, {"best at an end": 0.95, "best in the middle": 0.5}),
        (14, {"best at an end": 0.95, "best in the middle": 0.8}),
        (32, dict.fromkeys(["best in the middle", "a cliff", "a strong and a weak"], 0.97)),
    ],
)
def test_it_is_right_or_says_nothing(browser, size, least_found):
    rates = browser.run_module(f'export * from "{GENERATOR}";', "rates", size, 300)
    for loss, rate in rates.items():
        assert rate["wrong"] <= 0.03 and rate["idle"] <= 0.04, loss
        assert rate["right"] >= least_found.get(loss, 0), loss


def test_a_word_among_numbers_does_not_hide_their_effect(browser: Browser) -> None:
    source = """import { clearEffects } from "./effects.js";
        export const named = (...given) => [...clearEffects(...given).keys()];"""
    parameters = [["lr", [*range(19), "auto"]]]
    assert browser.run_module(source, "named", parameters, list(range(20))) == ["lr"]


def test_the_card_names_only_what_is_clear(browser, runs, page_of):
    space = {"idle": {"loguniform": [1e-5, 1]}, "kind": {"choice": ["a", "b"]}, **RANDOM_X}
    sweep = Sweep(runs, "middle", trials=14, search="random", space=space, scheduler=epochs(1))
    sweep.run("--set=space.x.uniform=[0, 0.6]")  # The best is in the middle.
    browser.open(page_of(sweep) + "&view=parameters")
    name, share = browser.texts("#importance .bars > span")
    assert name == "x" and int(share[:-1]) > 60
    assert browser.texts("#importance p") == ["idle, kind"]
    browser.open(page_of(sweep) + "&view=parameters&where=trial<5")
    assert browser.text("#importance") == "No effect can be told from chance in 5 configurations."
