"""Sweeps whose scheduler runs on one of a network's hosts."""

import sys
from pathlib import Path

from harness import rung, wait_until
from sweeps.toy import Sweep

GLOO_COMMAND = [sys.executable, str(Path(__file__).with_name("gloo_trainer.py"))]


class HostedSweep(Sweep):
    def __init__(self, home, name="sweep", **keys):
        super().__init__(home, name, **keys)
        self.log = self.file.with_suffix(".log")

    def start(self, host, *arguments):
        words = ["resume", self.dir] if self.dir.exists() else ["run", self.file, "--dir", self.dir]
        self.scheduler = host.start("rung", *words, *arguments, log=self.log)

    def output(self):
        return self.log.read_text()

    def wait_for_output(self, text, times=1):
        wait_until(lambda: self.scheduler.poll() is not None or self.output().count(text) >= times)
        assert self.output().count(text) >= times, self.output()

    def finish(self, status=0):
        assert self.scheduler.wait(timeout=200) == status, self.output()
        rung("verify", self.dir)

    def results(self):
        """What must not depend on where and when each epoch ran."""
        trials, reports, weights = self.outcome()
        return trials, sorted(reports, key=lambda report: report[:2]), weights

    def logs(self, trial=0):
        return "".join(path.read_text() for path in self.dir.glob(f"trials/{trial:06}/logs/*"))
