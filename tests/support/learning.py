"""Small tables, and projects that are ready to train on them."""

import numpy as np

from neuroloom.engine.data.table import Column, Table, sort_classes
from neuroloom.engine.project import datasets, setup
from neuroloom.engine.project.project import Project
from neuroloom.engine.project.settings import Settings

EVERY_ROW = {"validation": 0.0, "test": 0.0}


def column(name, cells):
    """Text makes a category, in which "" is missing."""
    if not isinstance(cells[0], str):
        return Column(name, "number", np.array(cells, float))
    classes = sort_classes(set(map(str, cells)) - {""})
    codes = [classes.index(cell) if cell else -1 for cell in cells]
    return Column(name, "category", np.array(codes, np.int32), classes)


def table_of(**columns):
    return Table("table.csv", tuple(column(name, cells) for name, cells in columns.items()))


def with_data(table, *targets, task=None, **settings):
    """The target is the last column unless named."""
    project = Project(settings=Settings(**settings))
    datasets.set_table(project, table, targets or [table.columns[-1].name], task=task)
    return project


def fitted(table, *targets, hidden=None, task=None, changes=None, **settings):
    project = with_data(table, *targets, task=task, **settings)
    project.chosen |= set(changes or ())
    setup.build_network(project, hidden, changes=changes)
    return project


def predictions(project, table=None):
    """The first target's probabilities or numbers."""
    model = project.model()
    return model.predict_rows(table or project.data.table)[0]


def mixed_table(rows=240, seed=0):
    """Numbers of unlike sizes with gaps, a category, noise, and a class that depends on the first two."""
    draws = np.random.default_rng(seed)
    area, town = draws.normal(2000, 500, rows), draws.choice(["Ayr", "Bath", "Cork"], rows)
    worth = (area - 2000) / 500 + (town == "Bath") + draws.normal(0, 0.3, rows)
    band = np.array(["cheap", "fair", "high"])[np.digitize(worth, [-0.2, 0.9])]
    area[::17] = np.nan
    return table_of(area=area, town=town, noise=draws.normal(size=rows), band=band)


def write_csv(path, table):
    lines = [[column.name for column in table.columns]]
    lines += [
        [column.format_value(column.values[row]) for column in table.columns] for row in range(table.rows)
    ]
    path.write_text("".join(",".join(line) + "\n" for line in lines), encoding="utf-8")
    return path
