"""`rung tune TABLE` beside scikit-learn's HistGradientBoosting, on held-out rows."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import pandas as pd
from sklearn import datasets, ensemble, metrics, model_selection

from measure import ROOT, Row, output_of, scratch_folder, wall_time

SHARED = ROOT.parent / "shared" / "tables"
SECONDS = 60
TOLERANCE = 0.01


@dataclass(frozen=True)
class Table:
    name: str
    rows: pd.DataFrame
    target: str
    classifies: bool


def tables() -> list[Table]:
    found = []
    if SHARED.is_dir():
        # `alive` is the target under another name.
        titanic = pd.read_csv(SHARED / "titanic.csv").drop(columns="alive")
        found += [
            Table("Titanic", titanic, "survived", True),
            Table("penguins", pd.read_csv(SHARED / "penguins.csv"), "species", True),
            Table("diamonds", pd.read_csv(SHARED / "diamonds.csv.gz"), "price", False),
        ]
    for name in ("iris", "wine", "breast_cancer", "digits", "diabetes"):
        rows = getattr(datasets, f"load_{name}")(as_frame=True).frame
        found.append(Table(name, rows, "target", name != "diabetes"))
    return found


def boosted_predictions(table: Table, train: pd.DataFrame, test: pd.DataFrame) -> Any:
    features = table.rows.drop(columns=table.target)
    text = features.select_dtypes(exclude=["number", "bool"]).columns
    features = features.astype(dict.fromkeys(text, "category"))
    kind = "Classifier" if table.classifies else "Regressor"
    model = getattr(ensemble, f"HistGradientBoosting{kind}")(random_state=0)
    model.fit(features.loc[train.index], train[table.target])
    return model.predict(features.loc[test.index])


def compare(table: Table, *options: str) -> list[Row]:
    labels = table.rows[table.target] if table.classifies else None
    train, test = model_selection.train_test_split(
        table.rows, test_size=0.25, random_state=0, stratify=labels
    )
    with scratch_folder() as folder:
        train.to_csv(folder / "train.csv", index=False)
        test.drop(columns=table.target).to_csv(folder / "test.csv", index=False)
        tune = ["rung", "tune", "train.csv", "--target", table.target, "--dir", "run", "--cpus", 2]
        seconds = wall_time([*tune, *options], cwd=folder)
        predict = ["rung", "predict", "run", "--top", 5, "--input", "test.csv", "--out", "out.csv"]
        output_of(predict, cwd=folder)
        predictions = pd.read_csv(folder / "out.csv").iloc[:, 0]
    score = metrics.accuracy_score if table.classifies else metrics.r2_score
    ours = score(test[table.target], predictions)
    theirs = score(test[table.target], boosted_predictions(table, train, test))
    return [
        Row(
            f"{table.name}: {'accuracy' if table.classifies else 'R²'} above boosting's",
            ours - theirs,
            "",
            target=-TOLERANCE,
            higher_is_better=True,
            note=f"{ours:.4f} against {theirs:.4f}, on {len(test):,} rows",
        ),
        Row(f"{table.name}: rung tune", seconds, "s", target=SECONDS),
    ]


def run(quick: bool) -> list[Row]:
    if quick:
        return compare(tables()[-1], "--trials=5", "--set=scheduler.max_epochs=1")
    return [row for table in tables() for row in compare(table)]
