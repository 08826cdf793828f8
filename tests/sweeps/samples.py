"""The sweep `mixed`, and a dashboard to look at it through."""

import contextlib
import subprocess

import pytest

from sweeps.toy import Sweep, epochs

MARKUP = "</script><img src=x onerror=alert(1)><a href='x'>{{nonce}}</a>"
MIXED_LOSSES = [[9, 8, 7], [6, 5, 4], [3, 0.5, 2], ["nan"] * 3, [8.5, 1, 1], [1.5, "inf", 2.5]]


@contextlib.contextmanager
def dashboard_process(folder, *options):
    """Serves the folder, and gives the server and its address."""
    command = ["rung", "dashboard", str(folder), "--port", "0", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server, server.stdout.readline().strip()
        finally:
            server.terminate()
    assert server.returncode == 130


@contextlib.contextmanager
def dashboard(folder, *options):
    with dashboard_process(folder, *options) as (_, address):
        yield address


@pytest.fixture(scope="session")
def mixed(tmp_path_factory):
    """A finished sweep of six trials: 2 is the best, 3 is all NaN, and 4 fails. Never changed."""
    notes = ["plain", "=1+2", MARKUP, 'a,"b"\nc', "\x1b[2J", "é and ü"]
    cases = [
        {"losses": losses, "lr": 10.0**-index, "opt": {"note": note}}
        for index, (losses, note) in enumerate(zip(MIXED_LOSSES, notes))
    ]
    cases[4]["fault"] = {"do": "raise", "epoch": 2}
    sweep = Sweep(
        tmp_path_factory.mktemp("sweeps"),
        "mixed",
        trials=len(cases),
        space={
            "losses": {"choice": MIXED_LOSSES},
            "lr": {"loguniform": [1e-6, 1]},
            "opt": {"note": {"choice": notes}},
            "fault": {"choice": [None, {"value": cases[4]["fault"]}]},
        },
        start_with=[{"fault": None, **case} for case in cases],
        scheduler=epochs(3),
        checkpoints={"track": {"age": "max"}},
    )
    sweep.run()
    return sweep
