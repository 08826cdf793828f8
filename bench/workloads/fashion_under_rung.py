"""The command of the fashion sweep, when it runs the peers' Python loop."""

from fashion_mlp import Learner, prepare

import rung


def train(trial: rung.Trial) -> None:
    learner = Learner(trial.config, trial.seed)
    for _ in trial.epochs(model=learner.model, optimizer=learner.optimizer):
        trial.report({"val_loss": learner.train_epoch()})


prepare()
rung.main(train)
