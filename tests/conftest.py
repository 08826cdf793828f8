import pytest

from harness import SHARED
from sweeps.samples import mixed  # noqa: F401


def pytest_addoption(parser):
    parser.addoption("--system", action="store_true", help="also run the tests marked 'system'")


def pytest_collection_modifyitems(config, items):
    for item in items:
        if item.get_closest_marker("shared") and not SHARED.is_dir():
            item.add_marker(pytest.mark.skip(reason="there is no ../shared"))
        if item.get_closest_marker("system") and not config.getoption("--system"):
            reason = "needs root or Debian packages; .ci/run installs them and adds --system"
            item.add_marker(pytest.mark.skip(reason=reason))
