"""Checks rung on this host's NVIDIA GPUs, with nothing but the wheel and PyTorch 2.3 or later.

It runs small sweeps in a temporary folder, needs no network, and gives up after five minutes.
"""

from __future__ import annotations

import argparse
import contextlib
import functools
import io
import json
import math
import os
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ._errors import RungError
from ._run import run
from ._sweep import Sweep

_SECONDS_IN_ALL = 280
_SECONDS_FOR_A_SWEEP = 75
_MOST_GPUS = 4
_EPOCHS = 3
# rung takes MIG names on trust, since nvidia-smi does not list them.
_PRETENDED_GPUS = ["MIG-first", "MIG-second"]


class CheckFailed(Exception):
    pass


def _expect(holds: bool, otherwise: str) -> None:
    if not holds:
        raise CheckFailed(otherwise)


@dataclass
class Outcome:
    sweep: Sweep
    notes: list[dict[str, Any]]
    """One for each attempt and rank, in the order that they began; see _gpu_trial.py."""

    def column(self, name: str) -> list[Any]:
        return [note[name] for note in self.notes]

    def curve(self, metric: str) -> list[float]:
        return [row["metrics"][metric] for row in self.sweep.metrics(0)]

    def most_at_once(self) -> int:
        return max(
            len([note for note in self.notes if note["began"] <= moment < note["ended"]])
            for moment in self.column("began")
        )


@contextlib.contextmanager
def _only_gpus(names: list[str]) -> Iterator[None]:
    before = os.environ.get("CUDA_VISIBLE_DEVICES")
    os.environ["CUDA_VISIBLE_DEVICES"] = ",".join(names)
    try:
        yield
    finally:
        del os.environ["CUDA_VISIBLE_DEVICES"]
        if before is not None:
            os.environ["CUDA_VISIBLE_DEVICES"] = before


class Checks:
    """Each check raises CheckFailed, or returns what it saw."""

    def __init__(self, folder: Path, gpus: list[str], *, on_cpu: bool) -> None:
        self._folder = folder
        self._gpus = gpus
        self._on_cpu = on_cpu
        self._device_type = "cpu" if on_cpu else "cuda"
        self._deadline = time.monotonic() + _SECONDS_IN_ALL

    def assignment(self) -> str:
        count = len(self._gpus)
        whole = self._sweep({"gpus": 1}, trials=count, cpus=count, company=count, all_gpus=True)
        _expect(whole.most_at_once() == count, f"{count} trials did not run at once")
        _expect(set(whole.column("sees")) == {1}, f"trials saw {whole.column('sees')} GPUs, not 1")
        used = whole.column("gpu")
        _expect(len(set(used)) == count, f"trials with a GPU each ran on {used}")
        self._expect_computed_in(whole, "torch.float32")
        (none,) = self._sweep({"gpus": 0}).notes
        _expect((none["sees"], none["assigned"]) == (0, "cpu"), "a trial with gpus: 0 saw a GPU")
        return f"{count} at once, each alone on its GPU; a trial with none saw none"

    def fractions(self) -> str:
        halves = self._sweep({"gpus": 0.5}, trials=3, cpus=3, company=2)
        at_once = halves.most_at_once()
        _expect(at_once == 2, f"{at_once} trials with half a GPU each ran on it at once")
        _expect(len(set(halves.column("gpu"))) == 1, f"they ran on {halves.column('gpu')}")
        return "three trials of half a GPU ran two at a time"

    def pause_and_resume(self) -> str:
        difference = self._compare_with_straight(self._paused, mixed=False)
        return f"a pause changed the loss by {difference:.1e} at most"

    def mixed_precision(self) -> str:
        paused = self._sweep_with_a_pause(mixed=True)
        self._expect_computed_in(paused, "torch.float16")
        difference = self._compare_with_straight(paused, mixed=True)
        return f"float16 with loss scaling; a pause changed the loss by {difference:.1e} at most"

    def memory_released(self) -> str:
        from ._gpu_trial import BALLAST_BYTES

        first, *later = self._paused.notes
        later = [note for note in later if note["process"] == first["process"]]
        _expect(bool(later), "no process ran a second trial")
        held = first["bytes_with_ballast"] - first["bytes_at_start"]
        _expect(held >= BALLAST_BYTES, f"only {held} bytes of the ballast were counted")
        left = max(note["bytes_at_start"] for note in later) - first["bytes_at_start"]
        seen = f"of {held >> 20} MiB, {left >> 20} MiB were left for the next trial"
        _expect(left < BALLAST_BYTES / 2, seen)  # cuBLAS keeps its workspaces.
        return seen

    def weights_load_on_a_cpu(self) -> str:
        import torch

        from ._gpu_trial import network, validation_loss

        best = self._paused.sweep.best()
        weights = torch.load(str(best.weights), weights_only=True)
        devices = {tensor.device.type for tensor in weights.values()}
        _expect(devices == {"cpu"}, f"the weights were saved for {devices}")
        model = network()
        model.load_state_dict(weights)
        here, reported = validation_loss(model.eval(), "cpu"), best.metrics["val_loss"]
        seen = f"their loss is {here:.5f} on the CPU, and was reported as {reported:.5f}"
        _expect(math.isclose(here, reported, rel_tol=1e-2), seen)
        return seen

    def two_ranks_sharing_a_gpu(self) -> str:
        pair = self._sweep({"gpus": 0.5, "ranks": 2}, cpus=2)
        _expect(pair.column("assigned") == ["cuda:0"] * 2, f"got {pair.column('assigned')}")
        self._expect_computed_in(pair, "torch.float32")
        _expect(math.isclose(*pair.column("weight_sum")), "the ranks' weights drifted apart")
        _expect_learning(pair)
        return "DistributedDataParallel over Gloo kept their weights equal"

    @functools.cached_property
    def _paused(self) -> Outcome:
        return self._sweep_with_a_pause(mixed=False)

    def _sweep_with_a_pause(self, *, mixed: bool) -> Outcome:
        # Trial 0 waits after its first epoch until two that barely learn have let it lead.
        scheduler = {"type": "asha", "min_epochs": 1, "max_epochs": _EPOCHS, "reduction_factor": 3}
        return self._sweep({"gpus": 1}, trials=3, mixed=mixed, scheduler=scheduler)

    def _compare_with_straight(self, paused: Outcome, *, mixed: bool) -> float:
        resumed = [note["trial"] for note in paused.notes if note["resumed"]]
        _expect(0 in resumed, "the best trial was never paused")
        straight = self._sweep({"gpus": 1}, mixed=mixed)
        _expect_learning(straight)
        for metric in ("val_loss", "scale"):
            with_pause, without = paused.curve(metric), straight.curve(metric)
            close = [math.isclose(a, b, rel_tol=1e-4) for a, b in zip(with_pause, without)]
            _expect(close == [True] * _EPOCHS, f"{metric} was {with_pause}, not {without}")
        return max(abs(a - b) for a, b in zip(paused.curve("val_loss"), straight.curve("val_loss")))

    def _expect_computed_in(self, outcome: Outcome, dtype: str) -> None:
        found, expected = set(outcome.column("computed_in")), f"{dtype} on {self._device_type}"
        _expect(found == {expected}, f"the model computed in {found}, not {expected}")

    def _sweep(
        self,
        resources: dict[str, float],
        *,
        trials: int = 1,
        cpus: int = 1,
        company: int = 1,
        mixed: bool = False,
        all_gpus: bool = False,
        scheduler: dict[str, Any] | None = None,
    ) -> Outcome:
        seconds = int(min(self._deadline - time.monotonic(), _SECONDS_FOR_A_SWEEP))
        _expect(seconds > 0, "the earlier checks used up the time")
        notes = Path(tempfile.mkdtemp(dir=self._folder))
        fixed = {"on_cpu": self._on_cpu, "notes": str(notes), "company": company, "mixed": mixed}
        settings = {
            "command": [sys.executable, "-m", "rung._gpu_trial"],
            "search": "grid",
            "space": {"lr": {"choice": [0.01, 1e-6, 2e-6, 3e-6][:trials]}, **fixed},
            "scheduler": scheduler or {"type": "none", "max_epochs": _EPOCHS},
            "resources": resources,
            "limits": {"time": f"{seconds}s", "retries": 0},
        }
        gpus = self._gpus if all_gpus else self._gpus[:1]
        with _only_gpus(gpus), contextlib.redirect_stderr(io.StringIO()):
            sweep = run(settings, notes / "sweep", cpus=cpus)
        for trial in sweep.trials():
            _expect(trial["state"] != "failed", f"a trial failed: {trial.get('error')}")
        found = [json.loads(path.read_text()) for path in notes.glob("*.json")]
        ended = {note["trial"] for note in found if "ended" in note}
        finished = len(ended) == trials and all("ended" in note for note in found)
        _expect(finished, f"the sweep did not finish in {seconds} s")
        return Outcome(sweep, sorted(found, key=lambda note: note["began"]))


def _expect_learning(outcome: Outcome) -> None:
    losses = outcome.curve("val_loss")
    _expect(len(losses) == _EPOCHS and losses[-1] < losses[0], f"the losses were {losses}")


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


def main() -> int:
    parser = argparse.ArgumentParser("python -m rung.check_gpus", description=__doc__)
    parser.add_argument("--cpu", action="store_true", help="assign pretended GPUs; use the CPU")
    on_cpu = parser.parse_args().cpu
    try:
        import torch  # noqa: F401
    except ImportError as error:
        sys.exit(f"The checks need PyTorch, which {sys.executable} cannot import: {error}")
    gpus = _PRETENDED_GPUS if on_cpu else _find_gpus()

    began, failures = time.monotonic(), 0
    with tempfile.TemporaryDirectory(prefix="rung-gpus-") as folder:
        checks = Checks(Path(folder), gpus, on_cpu=on_cpu)
        for check in (
            checks.assignment,
            checks.fractions,
            checks.pause_and_resume,
            checks.mixed_precision,
            checks.memory_released,
            checks.weights_load_on_a_cpu,
            checks.two_ranks_sharing_a_gpu,
        ):
            try:
                verdict, seen = "ok", check()
            except (CheckFailed, RungError) as error:
                verdict, seen = "FAILED", str(error)
                failures += 1
            print(f"{verdict:6} {check.__name__.replace('_', ' ')}: {seen}", flush=True)
    where = "on the CPU, which says nothing of any GPU" if on_cpu else "on the GPU"
    summary = f"{failures} failed" if failures else "All passed"
    print(f"{summary} in {time.monotonic() - began:.0f} s {where}.")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
