"""Rebuilds the example projects from the bundled tables: `python tools/make_examples.py`.

They ship as projects so that the window opens without loading the table reader.
"""

from dataclasses import replace
from pathlib import Path

from neuroloom.engine.io.reader import read_table
from neuroloom.engine.project import datasets, setup
from neuroloom.engine.project.project import Project
from neuroloom.engine.registry import save

RESOURCES = Path(__file__).resolve().parent.parent / "resources"
# The iris draw is one whose untrained slice is true to its rows, so that the first screen shows the boundary.
EXAMPLES = {"Iris-flowers": ("iris.csv", (), 8), "Palmer-penguins": ("penguins.csv", ("island", "year"), 0)}

if __name__ == "__main__":
    for name, (table_name, ignored, draws) in EXAMPLES.items():
        project = Project(drawn=False)
        datasets.set_table(
            project,
            replace(read_table(RESOURCES / "datasets" / table_name), name=table_name),
            ["species"],
            ignore=ignored,
        )
        setup.build_network(project, (6,), "tanh")
        for _ in range(draws):
            setup.reinitialise_weights(project)
        save(project, RESOURCES / "examples" / f"{name}.nloom")
