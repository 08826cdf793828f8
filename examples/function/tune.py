"""Tunes a function, with no sweep file: python examples/function/tune.py"""

from sklearn.datasets import load_digits
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, Normalizer, StandardScaler

import rung

pixels, labels = load_digits(return_X_y=True)


def objective(trial: rung.Trial) -> float:
    model = make_pipeline(trial.config["scaler"](), KNeighborsClassifier(trial.config["k"]))
    scores = cross_val_score(model, pixels, labels, cv=3)
    trial.note(folds=scores.round(3))
    return float(scores.mean())


space = {
    "scaler": rung.choice([MinMaxScaler, Normalizer, StandardScaler]),
    "k": rung.randint(1, 30, log=True),
}
sweep = rung.run(objective, space=space, metric="accuracy", mode="max", trials=16)
best = sweep.best()
print(f"accuracy {best.metrics['accuracy']:.3f} with {best.config}; folds {best.notes['folds']}")
