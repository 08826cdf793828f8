"""scikit-learn, without PyTorch: rung run examples/sklearn/sweep.yaml

Afterwards: joblib.load(rung.Sweep("runs/sklearn").best().checkpoint / "model.joblib")
"""

from pathlib import Path

import joblib
from sklearn.datasets import load_digits
from sklearn.linear_model import SGDClassifier
from sklearn.model_selection import train_test_split

import rung

pixels, labels = load_digits(return_X_y=True)
x, val_x, y, val_y = train_test_split(pixels / 16, labels, test_size=0.2, random_state=0)


def train(trial: rung.Trial) -> None:
    if trial.resume_dir:
        model = joblib.load(trial.resume_dir / "model.joblib")
    else:
        model = SGDClassifier(**trial.config)

    def save(folder: Path) -> None:
        joblib.dump(model, folder / "model.joblib")

    for _ in trial.epochs():
        model.partial_fit(x, y, classes=range(10))
        trial.report({"val_accuracy": model.score(val_x, val_y)}, save=save)


if __name__ == "__main__":
    rung.main(train)
