import shutil

import pytest

from sweeps.samples import dashboard


@pytest.fixture(scope="module")
def browser_name():
    """A module that overrides this runs in other browsers."""
    return "chromium"


@pytest.fixture(scope="module")
def open_browser(browser_name, tmp_path_factory):
    from dashboard.browser import chromium, firefox

    launch = {"chromium": chromium, "firefox": firefox}[browser_name]
    with launch(tmp_path_factory.mktemp("downloads")) as opened:
        yield opened


@pytest.fixture
def browser(open_browser):
    yield open_browser
    open_browser.reset()


@pytest.fixture(scope="module")
def runs(mixed, tmp_path_factory):
    """A folder of sweeps, to which each test adds its own."""
    folder = tmp_path_factory.mktemp("runs")
    shutil.copytree(mixed.dir, folder / "mixed")
    return folder


@pytest.fixture(scope="module")
def page_of(runs):
    """Gives the address of a sweep in `runs`. They share a server, and so one load of the page."""
    with dashboard(runs) as address:
        yield lambda sweep: f"{address}#sweep={sweep.dir.name}"
