"""Checks how the trials of an unedited script share a GPU."""

from __future__ import annotations

import json
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

from ._rig import Check, Outcome, Rig, expect

_SCRIPT = [sys.executable, "-m", "rung.check_gpus._script"]
_MPS_PROGRAM = "nvidia-cuda-mps-control"


class SharingChecks:
    def __init__(self, rig: Rig) -> None:
        self._rig = rig

    def all(self) -> list[Check]:
        return [self.default, self.out_of_memory, self.other_processes, self.mps, self.watching]

    def watching(self) -> str:
        from ._unedited import EPOCHS, loss_of, make_model

        device, ways = ("cpu", ["eager"]) if self._rig.on_cpu else ("cuda", ["eager", "graph"])
        script = {"run": [sys.executable, "-m", "rung.check_gpus._unedited", device, "$way"]}
        space = {"way": {"choice": ways}}
        settings = {"script": script, "space": space, "scheduler": {"type": "none"}}
        sweep = self._rig.sweep(settings, cpus=2).expect_no_failure().sweep
        for trial in sweep.trials():
            expect(trial["epochs"] == EPOCHS, f"{EPOCHS} epochs were counted as {trial['epochs']}")
            result, model = sweep.best(trial=trial["trial"]), make_model().eval()
            model.load_state_dict(result.state_dict())
            own, shown = loss_of(model, "cpu").item(), result.metrics["val_loss"]
            expect(abs(own - shown) < 1e-3, f"weights that give {own} were shown with {shown}")
        return f"with {' and '.join(ways)} steps, rung saved the average that was validated"

    def default(self) -> str:
        count = len(self._rig.gpus)
        outcome = self._sweep([0.02] * 6 * count, cpus=4 * count, gpus=count).expect_no_failure()
        expect(set(outcome.column("sees")) == {1}, f"trials saw {outcome.column('sees')} GPUs")
        used = set(outcome.column("gpu"))
        expect(len(used) == count, f"of {count} GPUs, trials ran on {used}")
        at_once = outcome.most_at_once()
        expect(at_once > count, f"only {at_once} small trials ran at once")
        held = min(outcome.column("held"))
        peak = max(attempt["peak_gpu_memory"] for attempt in outcome.attempts())
        expect(peak >= held, f"trials held {held >> 20} MiB, and {peak >> 20} MiB were recorded")
        return f"{at_once} trials at once on {count}, with a peak of {peak >> 20} MiB each"

    def out_of_memory(self) -> str:
        outcome = self._sweep([0.4, 0.4, 0.4, 0.4, 1.5], cpus=4, resources={"gpus": 0.25})
        states = [trial["state"] for trial in outcome.sweep.trials()]
        expect(states == ["completed"] * 4 + ["failed"], f"the trials ended as {states}")
        causes = [attempt["cause"] for attempt in outcome.attempts()]
        expect(set(causes) == {"finished", "out_of_memory"}, f"attempts ended as {causes}")
        return f"after {causes.count('out_of_memory')} shortages, only the one too large had failed"

    def other_processes(self) -> str:
        notes = self._rig.new_folder()
        words = [*_SCRIPT, json.dumps(self._hog(notes))]
        with self._rig.with_gpus():
            hog = subprocess.Popen(words, stdout=subprocess.PIPE, text=True)
        with hog:
            try:
                expect(bool(hog.stdout and hog.stdout.readline()), "no memory could be taken")
                outcome = self._sweep([0.3] * 3, cpus=3)
            finally:
                hog.kill()
        causes = [attempt["cause"] for attempt in outcome.attempts()]
        expect(causes == ["finished"] * 3, f"attempts ended as {causes}")
        expect(outcome.most_at_once() == 1, f"{outcome.most_at_once()} trials ran at once")
        return "beside a process with half the memory, trials of 30% ran one at a time"

    def mps(self) -> str:
        if not shutil.which(_MPS_PROGRAM):
            return f"not tried, since {_MPS_PROGRAM} is not installed"
        scheduler = {"min_epochs": 2, "max_epochs": 6}
        outcome = self._sweep([0.02] * 8, cpus=4, scheduler=scheduler).expect_no_failure()
        expect(all(outcome.column("is_mps_client")), "some trials were not clients of MPS")
        states = [trial["state"] for trial in outcome.sweep.trials()]
        expect({"completed", "stopped"} == set(states), f"the trials ended as {states}")
        own = [Path(pipes) for pipes in set(outcome.column("pipes")) if "rung-mps-" in pipes]
        expect(not any(pipes.exists() for pipes in own), "the daemon outlasted the sweep")
        return f"{states.count('stopped')} clients were stopped, and their neighbours trained on"

    def _hog(self, notes: Path) -> dict[str, Any]:
        fixed = {"on_cpu": self._rig.on_cpu, "notes": str(notes)}
        return {**fixed, "trial": {"share": 0.5, "number": 0}, "epochs": 10_000}

    def _sweep(self, shares: list[float], *, cpus: int, gpus: int = 1, **keys: Any) -> Outcome:
        """Each trial holds its share of a GPU's memory, and is worse than those before it."""
        scheduler = keys.pop("scheduler", {"type": "none", "max_epochs": 4})
        trials = [{"value": {"share": share, "number": i}} for i, share in enumerate(shares)]
        settings = {
            "script": {"run": [*_SCRIPT, "$trial.json"]},
            "space": {"trial": {"choice": trials}, "epochs": scheduler["max_epochs"]},
            "scheduler": scheduler,
        }
        return self._rig.sweep({**settings, **keys}, cpus=cpus, gpus=gpus)
