"""Python runs this as it starts, since rung puts its folder first on PYTHONPATH."""

import sys


def _run_the_one_that_this_hides() -> None:
    folder = __file__.rpartition("/")[0]
    this, place = sys.modules.pop(__name__), sys.path.index(folder)
    del sys.path[place]
    try:
        __import__(__name__)
    except ModuleNotFoundError as error:
        if error.name != __name__:
            raise
    finally:
        sys.path.insert(place, folder)
        sys.modules.setdefault(__name__, this)


if sys.version_info >= (3, 9):  # noqa: UP036, since a trial may start any Python.
    import _rung_site

    _rung_site.start()
_run_the_one_that_this_hides()
