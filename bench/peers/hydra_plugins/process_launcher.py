"""A launcher for Hydra's --multirun that gives each job a process, and does nothing more.

Hydra's own runs every job in one process. This one never polls, so it adds no waiting of its own.
"""

import subprocess
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from hydra.core.config_store import ConfigStore
from hydra.core.utils import JobReturn, JobStatus
from hydra.plugins.launcher import Launcher
from hydra.types import HydraContext, TaskFunction
from omegaconf import DictConfig

ConfigStore.instance().store(
    group="hydra/launcher",
    name="processes",
    node={"_target_": "hydra_plugins.process_launcher.ProcessLauncher", "slots": 1},
)


class ProcessLauncher(Launcher):
    def __init__(self, slots: int) -> None:
        self._slots = slots
        self._folder = ""

    def setup(
        self, *, hydra_context: HydraContext, task_function: TaskFunction, config: DictConfig
    ) -> None:
        self._folder = config.hydra.sweep.dir

    def launch(
        self, job_overrides: Sequence[Sequence[str]], initial_job_idx: int
    ) -> Sequence[JobReturn]:
        def run(job: int, overrides: Sequence[str]) -> JobReturn:
            folder = f"hydra.run.dir={self._folder}/{initial_job_idx + job}"
            subprocess.run([sys.executable, sys.argv[0], *overrides, folder], check=True)
            return JobReturn(overrides=overrides, status=JobStatus.COMPLETED)

        with ThreadPoolExecutor(self._slots) as slots:
            return list(slots.map(run, range(len(job_overrides)), job_overrides))
