"""The rank of a function sweep: what `python -m rung._function` does."""

from __future__ import annotations

import os
import sys
from pathlib import Path
from types import ModuleType

from .._base.errors import RungError
from .._base.nesting import mark_as_trial
from .._runtime.main import main
from .._runtime.trial import Trial
from .loading import Loaded, StoredFunction


class _Function:
    """Loads the function afresh for each trial, so that none finds what another has changed."""

    def __init__(self, stored: StoredFunction) -> None:
        self._stored = stored
        self._unused: Loaded | None = stored.load()  # Its imports are over before any trial.

    def __call__(self, trial: Trial) -> object:
        loaded, self._unused = self._unused or self._stored.load(), None
        # Where pickle looks for the notebook's classes, when a trial saves a model.
        vars(sys.modules["__main__"]).update(loaded.main_names)
        trial.config = loaded.objects.restored(trial.config)
        return loaded.function(trial)


def serve() -> None:
    """With --check it only loads the function, and prints a line for each warning."""
    only_checks = sys.argv[1:] == ["--check"]
    sweep = os.environ.get("RUNG_SWEEP_DIR") or sys.exit("only a sweep can start this module")
    if only_checks:
        sys.stdout = sys.stderr  # What modules print as they are imported is no warning.
    mark_as_trial()
    sys.modules["__main__"] = ModuleType("__main__")
    try:
        stored = StoredFunction(Path(sweep))
        stored.adopt_surroundings()
        function = _Function(stored)
    except RungError as error:
        sys.exit(str(error))
    if not only_checks:
        main(function)
    elif changed := stored.changed_modules():
        print(
            f"{', '.join(changed)} changed since the function was stored, so new results may not "
            "compare with the old.",
            file=sys.__stdout__,
        )
