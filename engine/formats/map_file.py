"""Writes a classifier's map of all columns as JSON, with the numbers that the window draws."""

from pathlib import Path

import msgspec
import numpy as np

from neuroloom.engine.compute.passes import forward
from neuroloom.engine.errors import InputError
from neuroloom.engine.inspection.class_map import ClassMapper
from neuroloom.engine.inspection.slices import plot_sample
from neuroloom.engine.project.problems import data_problems
from neuroloom.engine.project.project import Project

PIXELS = 400


def write(project: Project, path: Path) -> list[str]:
    data = project.data
    if data is None or not data.targets:
        raise InputError("A map places the rows of a table, and this model has none. Use its .nloom project.")
    if unbound := next((problem for problem in data_problems(project) if problem.is_blocking), None):
        raise InputError(unbound.message, unbound.neurons)
    model = project.model()
    target, sample = model.heads[0].target, plot_sample(model, data)
    if not target.classes:
        raise InputError(f"A map shows classes, and “{target.name}” is predicted as a number.")
    with np.errstate(all="ignore"):
        placed = ClassMapper(model, sample, 0).transform(
            model, forward(model.schedule, model.parameters, sample.inputs)
        )
    xs, ys = placed.positions.round(6).T.tolist()
    grid = placed.regions(PIXELS)[0].tolist()
    content = {"rows": sample.rows.tolist(), "x": xs, "y": ys, "classes": target.classes, "grid": grid}
    path.write_bytes(msgspec.json.encode(content))
    return [f"The map is that of the first target, “{target.name}”."] if len(model.heads) > 1 else []
