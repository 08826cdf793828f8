"""usage: optuna_sweep.py PLAN.json sqlite|journal. Leaves outcome.json beside the plan."""

from __future__ import annotations

import importlib
import json
import multiprocessing
import sys
from pathlib import Path
from typing import Any

import optuna
from optuna.storages.journal import JournalFileBackend

plan_file, backend = Path(sys.argv[1]), sys.argv[2]
plan = json.loads(plan_file.read_text())
folder = plan_file.parent
workload = importlib.import_module(plan["workload"])


def open_study() -> Any:
    storage: Any = f"sqlite:///{folder}/study.db"
    if backend == "journal":
        journal = JournalFileBackend(str(folder / "journal.log"))
        storage = optuna.storages.JournalStorage(journal)
    halving = optuna.pruners.SuccessiveHalvingPruner(min_resource=1, reduction_factor=3)
    return optuna.create_study(
        study_name="bench",
        storage=storage,
        load_if_exists=True,
        sampler=optuna.samplers.RandomSampler(),
        pruner=halving if plan["halving"] else optuna.pruners.NopPruner(),
    )


def run_trial(study: Any, index: int) -> None:
    trial = study.ask()
    trial.set_user_attr("config", plan["configs"][index])
    learner = workload.Learner(plan["configs"][index], seed=index)
    checkpoints = folder / str(index)
    checkpoints.mkdir()
    for epoch in range(1, plan["epochs"] + 1):
        loss = learner.train_epoch()
        learner.save(checkpoints)
        trial.report(loss, epoch)
        if plan["halving"] and epoch < plan["epochs"] and trial.should_prune():
            study.tell(trial, state=optuna.trial.TrialState.PRUNED)
            return
    study.tell(trial, loss)


def run_slot(started: Any) -> None:
    study = open_study()
    while True:
        with started.get_lock():
            index = started.value
            started.value += 1
        if index >= len(plan["configs"]):
            return
        run_trial(study, index)


def main() -> None:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    workload.prepare()
    open_study()
    # Processes escape the GIL, and forked ones share the imports and the data.
    fork = multiprocessing.get_context("fork")
    started = fork.Value("i", 0)
    slots = [fork.Process(target=run_slot, args=[started]) for _ in range(plan["slots"])]
    for slot in slots:
        slot.start()
    for slot in slots:
        slot.join()
    if any(slot.exitcode for slot in slots):
        sys.exit("a slot failed")
    trials = open_study().get_trials(deepcopy=False)
    losses = [loss for trial in trials for loss in trial.intermediate_values.values()]
    (folder / "outcome.json").write_text(json.dumps({"epochs": len(losses), "losses": losses}))


if __name__ == "__main__":
    main()
