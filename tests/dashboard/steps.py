"""Steps that several of the page's tests take."""

import contextlib
import sqlite3

from harness import rung_json


def change_catalog(sweep, script):
    with contextlib.closing(sqlite3.connect(sweep.dir / "catalog.db")) as catalog:
        catalog.executescript(script)


def drag_along(browser, name, start, end, pointer="mouse"):
    """Exactly along the axis, between two shares of its length."""
    box = browser.box(f'.axis[data-name="{name}"] line')
    x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2

    def point(share):
        if box["height"] > box["width"]:
            return x, box["bottom"] - share * box["height"]
        return box["x"] + share * box["width"], y

    browser.drag(point(start), point(end), pointer=pointer)
    assert browser.texts(".box rect") == []


def chosen_by_the_command(sweep, browser):
    ids = {trial["trial"] for trial in rung_json("trials", sweep.dir, "--where", browser.filter())}
    lines = "return [...document.querySelectorAll('.trial:not(.line)')].map((e) => e.dataset.trial)"
    assert set(map(int, browser.run(lines))) == ids
    return ids
