"""The system's clock is set back while a sweep runs, and stays so when it is resumed."""

import os
import sqlite3
import subprocess
import sys

from harness import rung_json
from sweeps.toy import RANDOM_X, Sweep, epochs

# A day less for each byte of the file in $DAYS_BACK.
SHIM = """
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>
int clock_gettime(clockid_t clock, struct timespec* time) {
  struct stat days;
  long result = syscall(SYS_clock_gettime, clock, time);
  if (clock == CLOCK_REALTIME && stat(getenv("DAYS_BACK"), &days) == 0)
    time->tv_sec -= 86400 * days.st_size;
  return result;
}
"""
TRAINER = """
import os, rung
def train(trial):
    for epoch in trial.epochs():
        with open(os.environ["DAYS_BACK"], "a") as days:
            days.write(".")
        trial.report({"val_loss": 1})
rung.main(train)
"""


def test_time_never_runs_backwards_in_the_catalog(tmp_path):
    shim = tmp_path / "shim.so"
    compiler = [os.environ["CC"], "-shared", "-fPIC", "-xc", "-", "-o", shim]
    subprocess.run(compiler, input=SHIM, text=True, check=True)
    environment = os.environ | {"LD_PRELOAD": str(shim), "DAYS_BACK": str(tmp_path / "days")}
    command = [sys.executable, "-c", TRAINER]
    sweep = Sweep(tmp_path, command=command, space=RANDOM_X, trials=2, scheduler=epochs(2))
    sweep.run(cpus=1, env=environment)
    sweep.resume("--trials", 4, cpus=1, env=environment)

    attempts = [each for trial in rung_json("trials", sweep.dir) for each in trial["attempts"]]
    assert all(0 <= each["ended"] - each["started"] < 60 for each in attempts)
    with sqlite3.connect(sweep.dir / "catalog.db") as catalog:
        rows = catalog.execute("SELECT time FROM epoch_metrics ORDER BY trial, epoch").fetchall()
    assert len(rows) == 8 and rows == sorted(rows)
