import signal

import pytest

from harness import SHARED
from sweeps.samples import mixed  # noqa: F401


@pytest.fixture
def tmp_path(tmp_path_factory):
    """Not named after the test, or any message that quotes a path would hold that name's words."""
    return tmp_path_factory.mktemp("t")


def pytest_configure():
    # A shell starts background jobs with SIGINT ignored, and tests of Ctrl-C would wait for ever.
    signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_addoption(parser):
    parser.addoption("--system", action="store_true", help="also run the tests marked 'system'")


def pytest_collection_modifyitems(config, items):
    for item in items:
        if item.get_closest_marker("shared") and not SHARED.is_dir():
            item.add_marker(pytest.mark.skip(reason="there is no ../shared"))
        if item.get_closest_marker("system") and not config.getoption("--system"):
            reason = "needs root or Debian packages; .ci/run installs them and adds --system"
            item.add_marker(pytest.mark.skip(reason=reason))
