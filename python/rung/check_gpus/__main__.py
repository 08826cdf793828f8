"""`python -m rung.check_gpus`."""

from __future__ import annotations

import argparse
import os
import sys
import tempfile
import time
from pathlib import Path

from .._base.errors import RungError
from . import __doc__ as description
from ._of_built_in import BuiltInChecks
from ._of_sharing import SharingChecks
from ._of_trials import TrialChecks
from ._pretended import PretendedHost
from ._rig import CheckFailed, Rig

_MOST_GPUS = 4
_PRETENDED_GPUS = 2


def _find_gpus() -> list[str]:
    import torch

    count = torch.cuda.device_count()
    if count == 0:
        sys.exit(
            f"PyTorch {torch.__version__} finds no GPU; check nvidia-smi and CUDA_VISIBLE_DEVICES. "
            "With --cpu, the checks run on pretended GPUs."
        )
    print(f"PyTorch {torch.__version__}, {count} x {torch.cuda.get_device_name(0)}")
    listed = os.environ.get("CUDA_VISIBLE_DEVICES")
    names = listed.split(",") if listed else [str(index) for index in range(count)]
    return names[: min(count, _MOST_GPUS)]


def _pretend_gpus(folder: Path) -> list[str]:
    os.environ.update(PretendedHost.create(folder / "host", _PRETENDED_GPUS).environment())
    return [str(index) for index in range(_PRETENDED_GPUS)]


def main() -> int:
    parser = argparse.ArgumentParser("python -m rung.check_gpus", description=description)
    parser.add_argument("--cpu", action="store_true", help="assign pretended GPUs; use the CPU")
    parser.add_argument("names", nargs="*", metavar="CHECK", help="only these, as in fractions")
    options = parser.parse_args()
    try:
        import torch  # noqa: F401
    except ImportError as error:
        sys.exit(f"The checks need PyTorch, which {sys.executable} cannot import: {error}")

    began, failures = time.monotonic(), 0
    with tempfile.TemporaryDirectory(prefix="rung-gpus-") as folder:
        gpus = _pretend_gpus(Path(folder)) if options.cpu else _find_gpus()
        rig = Rig(Path(folder), gpus, on_cpu=options.cpu)
        kinds = (TrialChecks(rig), SharingChecks(rig), BuiltInChecks(rig))
        checks = {check.__name__: check for kind in kinds for check in kind.all()}
        for name in set(options.names) - checks.keys():
            parser.error(f"there is no check '{name}'; choose from {', '.join(checks)}")
        for name in options.names or checks:
            try:
                verdict, seen = "ok", checks[name]()
            except (CheckFailed, RungError) as error:
                verdict, seen = "FAILED", str(error)
                failures += 1
            print(f"{verdict:6} {name.replace('_', ' ')}: {seen}", flush=True)
    where = "on the CPU, which says nothing of any GPU" if options.cpu else "on the GPU"
    summary = f"{failures} failed" if failures else "All passed"
    print(f"{summary} in {time.monotonic() - began:.0f} s {where}.")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
