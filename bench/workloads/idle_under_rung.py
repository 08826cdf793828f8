"""The command of the overhead sweep."""

from idle import Learner

import rung


def train(trial: rung.Trial) -> None:
    learner = Learner(trial.config, trial.seed)
    for _ in trial.epochs():
        trial.report({"val_loss": learner.train_epoch()}, save=learner.save)


rung.main(train)
