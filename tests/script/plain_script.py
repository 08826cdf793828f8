"""A training script that knows nothing of rung. Its weights say what loss they give."""

import argparse
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

parser = argparse.ArgumentParser()
parser.add_argument("--x", type=float, default=0)
parser.add_argument("--epochs", type=int, default=5)
parser.add_argument("--sleep", type=float, default=0)
parser.add_argument("--saves", default="after", help="before, after or end")
parser.add_argument("--only-best", action="store_true")
parser.add_argument("--form", default="file", help="file, renamed or folder")
parser.add_argument("--resume")
parser.add_argument("--stubborn", action="store_true", help="ignore SIGTERM, and start a daemon")
parser.add_argument("--fail-at", type=int)
parser.add_argument("--killed-at", type=int, help="in the first attempt, once it has printed")
options = parser.parse_args()


def write_slowly(path, text):
    with open(path, "w") as file:
        file.write(text[:9])
        file.flush()
        time.sleep(options.sleep / 4)
        file.write(text[9:])


def save(state):
    text = json.dumps(state)
    if options.form == "folder":
        os.makedirs("out/model", exist_ok=True)
        write_slowly("out/model/a.json", text)
        write_slowly("out/model/b.json", text)
    elif options.form == "renamed":
        write_slowly("model.tmp", text)
        os.replace("model.tmp", "model.pt")
    else:
        write_slowly("model.pt", text)


if options.stubborn:
    signal.signal(signal.SIGTERM, lambda *_: print("asked to leave"))
    subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"], start_new_session=True)

state = json.loads(Path(options.resume).read_text()) if options.resume else {"epoch": 0, "sum": 0}
best = None
for epoch in range(state["epoch"] + 1, options.epochs + 1):
    time.sleep(options.sleep)
    if epoch == options.fail_at:
        raise ValueError(f"no good at epoch {epoch}")
    loss = round(options.x + [0.9, 0.5, 0.7, 0.2, 0.4, 0.3][(epoch - 1) % 6] - (epoch - 1) // 6, 6)
    state = {"epoch": epoch, "loss": loss, "sum": state["sum"] + epoch}
    improved = best is None or loss < best["loss"]
    best = state if improved else best
    wanted = improved or not options.only_best
    if options.saves == "before" and wanted:
        save(state)
    print(f"epoch {epoch}: val_loss={loss} sum={state['sum']}")
    if epoch == options.killed_at and Path.cwd().parent.name.endswith("-1"):
        time.sleep(options.sleep)
        os.kill(os.getpid(), signal.SIGKILL)
    if options.saves == "after" and wanted:
        save(state)
if options.saves == "end":
    save(best if options.only_best else state)
