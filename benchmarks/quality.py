"""Held-out scores of the default network, beside scikit-learn's models, on the same splits.

    python benchmarks/quality.py FOLDER

FOLDER holds the tables and an index.json that lists each one's "file" and "target".
"""

import argparse
import json
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from threadpoolctl import threadpool_limits

from neuroloom.engine.data.dataset import Part
from neuroloom.engine.data.reading.files import read_table
from neuroloom.engine.project import Project
from neuroloom.engine.training import session, setup
from neuroloom.engine.training.scores import score
from neuroloom.engine.training.settings import Settings

COLUMNS = ("Neuroloom", "MLP", "MLP, target scaled", "Linear", "Boosting")


def peers(task, seed):
    if task == "classification":
        return {
            "MLP": MLPClassifier(random_state=seed),
            "Linear": LogisticRegression(max_iter=1000),
            "Boosting": HistGradientBoostingClassifier(random_state=seed),
        }
    return {
        "MLP": MLPRegressor(random_state=seed),
        # The default MLP cannot reach large targets in its 200 epochs, so this is the harder rival.
        "MLP, target scaled": TransformedTargetRegressor(
            MLPRegressor(random_state=seed), transformer=StandardScaler()
        ),
        "Linear": LinearRegression(),
        "Boosting": HistGradientBoostingRegressor(random_state=seed),
    }


def peer_scores(dataset, seed):
    """The peers get the same columns, and learn from the validation rows as well as the training rows."""
    columns = [dataset.table.column(name) for name in dataset.inputs]
    frame = pd.DataFrame({column.name: column.values for column in columns})
    answers = dataset.target_columns()[0].values
    learn, test = np.isin(dataset.parts, (Part.TRAINING, Part.VALIDATION)), dataset.parts == Part.TEST
    encoder = make_column_transformer(
        (
            make_pipeline(SimpleImputer(strategy="median"), StandardScaler()),
            [column.name for column in columns if column.is_numeric],
        ),
        remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    ).fit(frame[learn])
    inputs = encoder.transform(frame)
    scores = {
        name: peer.fit(inputs[learn], answers[learn]).score(inputs[test], answers[test])
        for name, peer in peers(dataset.task, seed).items()
    }
    return {"MLP, target scaled": scores["MLP"]} | scores


def compare(table, target, seed):
    project = Project(settings=Settings(seed=seed))
    setup.use_table(project, table, [target])
    setup.fit_network(project)
    session.train(project)
    ours = score(project.model(), project.data, project.data.rows(Part.TEST)).value
    scores = {"Neuroloom": ours} | peer_scores(project.data, seed)
    return project, [scores[name] for name in COLUMNS]


def print_row(*cells):
    print("|", " | ".join(f"{c:.3f}" if isinstance(c, float) else c for c in cells), "|", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, default=5)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", ConvergenceWarning)
    print_row("Table", "Score", "Network", *COLUMNS)
    print_row(*["---"] * (3 + len(COLUMNS)))
    means = []
    for entry in json.loads((arguments.folder / "index.json").read_text(encoding="utf-8")):
        table = read_table(arguments.folder / entry["file"])
        projects, scores = zip(
            *(compare(table, entry["target"], s) for s in range(arguments.seeds)), strict=True
        )
        means.append(np.mean(scores, axis=0))
        measure = "accuracy" if projects[0].data.task == "classification" else "R²"
        print_row(
            entry["file"], measure, "-".join(map(str, projects[0].model().plan.layer_sizes)), *means[-1]
        )
    print_row("Mean", "", "", *np.mean(means, axis=0))
    print_row("Our worst margin", "", "", "", *np.min([row[0] - row[1:] for row in means], axis=0))


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
