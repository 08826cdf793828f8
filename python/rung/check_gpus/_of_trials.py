"""Checks what a GPU means to one trial: which it sees, and that a pause changes nothing."""

from __future__ import annotations

import functools
import json
import math
import subprocess
import sys
from typing import Any

from .._client.program import command_line
from ._rig import Check, Outcome, Rig, expect

_EPOCHS = 3
_COMMAND = [sys.executable, "-m", "rung.check_gpus._trainer"]


class TrialChecks:
    def __init__(self, rig: Rig) -> None:
        self._rig = rig
        self._device_type = "cpu" if rig.on_cpu else "cuda"

    def all(self) -> list[Check]:
        return [
            self.assignment,
            self.fractions,
            self.pause_and_resume,
            self.mixed_precision,
            self.captured_step,
            self.check_of_pauses,
            self.memory_released,
            self.large_snapshots,
            self.weights_load_on_a_cpu,
            self.two_ranks_sharing_a_gpu,
        ]

    def assignment(self) -> str:
        count = len(self._rig.gpus)
        whole = self._sweep({"gpus": 1}, trials=count, cpus=count, company=count, gpus=count)
        expect(whole.most_at_once() == count, f"{count} trials did not run at once")
        expect(set(whole.column("sees")) == {1}, f"trials saw {whole.column('sees')} GPUs, not 1")
        used = whole.column("gpu")
        expect(len(set(used)) == count, f"trials with a GPU each ran on {used}")
        self._expect_computed_in(whole, "torch.float32")
        (none,) = self._sweep({"gpus": 0}).notes
        expect((none["sees"], none["assigned"]) == (0, "cpu"), "a trial with gpus: 0 saw a GPU")
        return f"{count} at once, each alone on its GPU; a trial with none saw none"

    def fractions(self) -> str:
        halves = self._sweep({"gpus": 0.5}, trials=3, cpus=3, company=2)
        at_once = halves.most_at_once()
        expect(at_once == 2, f"{at_once} trials with half a GPU each ran on it at once")
        expect(len(set(halves.column("gpu"))) == 1, f"they ran on {halves.column('gpu')}")
        return "three trials of half a GPU ran two at a time"

    def pause_and_resume(self) -> str:
        difference = self._compare_with_straight(self._paused, way="plain")
        return f"a pause changed the loss by {difference:.1e} at most"

    def mixed_precision(self) -> str:
        paused = self._sweep_with_a_pause(way="mixed")
        self._expect_computed_in(paused, "torch.float16")
        difference = self._compare_with_straight(paused, way="mixed")
        return f"float16 with loss scaling; a pause changed the loss by {difference:.1e} at most"

    def captured_step(self) -> str:
        paused = self._sweep_with_a_pause(way="captured")
        difference = self._compare_with_straight(paused, way="captured")
        return (
            f"with the step as a CUDA graph, a pause changed the loss by {difference:.1e} at most"
        )

    def check_of_pauses(self) -> str:
        folder = self._rig.new_folder()
        space = {"lr": 0.01, "company": 1, "way": "convolutional", "on_cpu": self._rig.on_cpu}
        settings = {
            "command": _COMMAND,
            "space": {**space, "notes": str(folder)},
            "resources": {"gpus": 1},
        }
        (folder / "sweep.yaml").write_text(json.dumps(settings))
        command = command_line("check", folder / "sweep.yaml", "--pause", "--epochs=2")
        with self._rig.with_gpus():
            done = subprocess.run(command, capture_output=True, text=True)
        expect(done.returncode == 0, done.stdout.strip() or done.stderr.strip())
        notes = [json.loads(path.read_text()) for path in folder.glob("*.json")]
        expect({note["deterministic"] for note in notes} == {True}, "it ran without determinism")
        return "`rung check --pause` finds that a convolutional network resumes exactly"

    def large_snapshots(self) -> str:
        import torch

        from .._checkpoints.snapshot import Snapshot

        state = {str(i): torch.randn(2048, 2048, device=self._device_type) for i in range(8)}
        wanted = {name: tensor.cpu().clone() for name, tensor in state.items()}
        snapshot = Snapshot(state, recycled=Snapshot({name: -each for name, each in state.items()}))
        expect(snapshot.matches(state), "a copy was found to differ from its original")
        state["3"][1000, 1000] += 1e-3
        expect(not snapshot.matches(state), "a change of one weight went unnoticed")
        copies = snapshot.state
        expect(all(copies[name].equal(wanted[name]) for name in state), "the copy is not exact")
        expect(self._rig.on_cpu or copies["0"].is_pinned(), "the copy is not in pinned memory")
        return "a copy of 128 MiB is exact, and a change of one weight since is noticed"

    def memory_released(self) -> str:
        from ._trainer import BALLAST_BYTES

        first, *later = self._paused.notes
        later = [note for note in later if note["process"] == first["process"]]
        expect(bool(later), "no process ran a second trial")
        held = first["bytes_with_ballast"] - first["bytes_at_start"]
        expect(held >= BALLAST_BYTES, f"only {held} bytes of the ballast were counted")
        left = max(note["bytes_at_start"] for note in later) - first["bytes_at_start"]
        seen = f"of {held >> 20} MiB, {left >> 20} MiB were left for the next trial"
        expect(left < BALLAST_BYTES / 2, seen)  # cuBLAS keeps its workspaces.
        peak = max(note["peak_at_start"] for note in later)
        expect(peak < BALLAST_BYTES, f"a trial began with the last one's peak of {peak >> 20} MiB")
        return seen

    def weights_load_on_a_cpu(self) -> str:
        import torch

        from ._trainer import network, validation_loss

        best = self._paused.sweep.best()
        weights = torch.load(str(best.weights), weights_only=True)
        devices = {tensor.device.type for tensor in weights.values()}
        expect(devices == {"cpu"}, f"the weights were saved for {devices}")
        model = network()
        model.load_state_dict(weights)
        here, reported = validation_loss(model.eval(), "cpu"), best.metrics["val_loss"]
        seen = f"their loss is {here:.5f} on the CPU, and was reported as {reported:.5f}"
        expect(math.isclose(here, reported, rel_tol=1e-2), seen)
        return seen

    def two_ranks_sharing_a_gpu(self) -> str:
        pair = self._sweep({"gpus": 0.5, "ranks": 2}, cpus=2)
        expect(pair.column("assigned") == ["cuda:0"] * 2, f"got {pair.column('assigned')}")
        self._expect_computed_in(pair, "torch.float32")
        expect(math.isclose(*pair.column("weight_sum")), "the ranks' weights drifted apart")
        _expect_learning(pair)
        return "DistributedDataParallel over Gloo kept their weights equal"

    @functools.cached_property
    def _paused(self) -> Outcome:
        return self._sweep_with_a_pause(way="plain")

    def _sweep_with_a_pause(self, *, way: str) -> Outcome:
        # Trial 0 waits after its first epoch until two that barely learn have let it lead.
        scheduler = {"type": "asha", "min_epochs": 1, "max_epochs": _EPOCHS, "reduction_factor": 3}
        return self._sweep({"gpus": 1}, trials=3, way=way, scheduler=scheduler)

    def _compare_with_straight(self, paused: Outcome, *, way: str) -> float:
        resumed = [note["trial"] for note in paused.notes if note["resumed"]]
        expect(0 in resumed, "the best trial was never paused")
        straight = self._sweep({"gpus": 1}, way=way)
        _expect_learning(straight)
        for metric in ("val_loss", "scale"):
            with_pause, without = paused.curve(metric), straight.curve(metric)
            close = [math.isclose(a, b, rel_tol=1e-4) for a, b in zip(with_pause, without)]
            expect(close == [True] * _EPOCHS, f"{metric} was {with_pause}, not {without}")
        return max(abs(a - b) for a, b in zip(paused.curve("val_loss"), straight.curve("val_loss")))

    def _expect_computed_in(self, outcome: Outcome, dtype: str) -> None:
        found, expected = set(outcome.column("computed_in")), f"{dtype} on {self._device_type}"
        expect(found == {expected}, f"the model computed in {found}, not {expected}")

    def _sweep(
        self,
        resources: dict[str, float],
        *,
        trials: int = 1,
        cpus: int = 1,
        gpus: int = 1,
        company: int = 1,
        way: str = "plain",
        scheduler: dict[str, Any] | None = None,
    ) -> Outcome:
        rates = [0.01, 1e-6, 2e-6, 3e-6][:trials]
        settings = {
            "command": _COMMAND,
            "space": {"lr": {"choice": rates}, "company": company, "way": way},
            "scheduler": scheduler or {"type": "none", "max_epochs": _EPOCHS},
            "resources": resources,
        }
        return self._rig.sweep(settings, cpus=cpus, gpus=gpus).expect_no_failure()


def _expect_learning(outcome: Outcome) -> None:
    losses = outcome.curve("val_loss")
    expect(len(losses) == _EPOCHS and losses[-1] < losses[0], f"the losses were {losses}")
