"""A script that knows nothing of rung. Its argument is a JSON object, whose `trial` may hold:

gib       how much of a pretended GPU's memory it takes; without this, it uses no GPU
host_mib  how much of the host's it takes
grows_at  the epoch in which it takes them, if not the first
forks     how many processes share the host's memory with it
fault_at  the epoch in which it has a fatal fault
seconds   for each epoch
"""

import json
import os
import signal
import sys
import time
from pathlib import Path

from rung.check_gpus._pretended import PretendedContext, PretendedHost

config = json.loads(sys.argv[1])
trial = config["trial"]
context = PretendedContext() if "gib" in trial else None
note = {
    "number": trial["number"],
    "process": os.getpid(),
    "gpu": context and context.gpu,
    "visible": os.environ["CUDA_VISIBLE_DEVICES"],
    "order": os.environ.get("CUDA_DEVICE_ORDER"),
    "mps": Path(os.environ.get("CUDA_MPS_PIPE_DIRECTORY", "/"), "control").exists(),
    "began": time.time(),
}


def write_note(**more):
    note.update(more, cpus=len(os.sched_getaffinity(0)))
    draft = Path(config["notes"], str(os.getpid()))
    draft.write_text(json.dumps(note))
    draft.replace(draft.with_suffix(".json"))


def on_sigterm(*_):
    PretendedHost().log("sigterm", os.getpid())
    os._exit(1)


if context:
    signal.signal(signal.SIGTERM, on_sigterm)
write_note()
for epoch in range(1, config["epochs"] + 1):
    if epoch == trial.get("grows_at", 1):
        ballast = b"x" * (trial.get("host_mib", 0) << 20)
        for _ in range(trial.get("forks", 0)):
            if os.fork() == 0:
                time.sleep(600)
        if context:
            context.hold(trial["gib"] << 30)
    if epoch == trial.get("fault_at"):
        context.fault()
    (context.work if context else time.sleep)(trial.get("seconds", 0.25))
    if epoch == config["epochs"]:
        write_note(ended=time.time())
    print(f"val_loss: {trial['number'] + 1 / epoch}")
