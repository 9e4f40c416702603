"""Rebuilds the example projects from the bundled tables: `python tools/make_examples.py`.

They ship as projects so that the window opens without loading the table reader.
"""

from dataclasses import replace
from pathlib import Path

from neuroloom.engine.data.reading.files import read_table
from neuroloom.engine.formats.registry import save
from neuroloom.engine.project import Project
from neuroloom.engine.training import setup

RESOURCES = Path(__file__).resolve().parent.parent / "resources"
# Held at one island, the penguins' plot would put a whole species in the wrong region.
EXAMPLES = {"Iris-flowers": ("iris.csv", ()), "Palmer-penguins": ("penguins.csv", ("island", "year"))}

if __name__ == "__main__":
    for name, (table_name, ignored) in EXAMPLES.items():
        project = Project(drawn=False)
        setup.use_table(
            project,
            replace(read_table(RESOURCES / "datasets" / table_name), name=table_name),
            ["species"],
            ignore=ignored,
        )
        setup.fit_network(project, (6,), "tanh")
        save(project, RESOURCES / "examples" / f"{name}.nloom")
