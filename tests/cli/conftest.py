import pytest

from cli.samples import MARKUP, MIXED_LOSSES
from sweeps.toy import Sweep, epochs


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
