"""Whether the parts of a project that was read agree with each other, so that nothing fails later."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuroloom.engine.data.dataset import Dataset, Subset
from neuroloom.engine.data.table import MISSING_CODE, Column
from neuroloom.engine.formats.guard import check_array, check_encoding, require
from neuroloom.engine.project.project import MAX_DIGITS, Project
from neuroloom.engine.project.state import TrainingState

MAX_COUNTER = 2**62


def check_project(project: Project) -> None:
    network = project.network
    check_encoding(project.encoding)
    _check_training(project.training, network.edge_count + len(network) - len(network.inputs))
    require(0 <= project.draws <= MAX_COUNTER, "The count of draws is out of range.")
    require(0 <= project.digits <= MAX_DIGITS, "The number of digits is out of range.")
    has_task = project.data is not None and project.data.targets
    require(project.exercise is None or has_task, "Its exercise has no goal or table.")
    if project.data is not None:
        _check_data(project.data)


def _check_training(state: TrainingState, size: int) -> None:
    counters = (state.updates, state.epoch, state.cursor, state.run_start, state.best_epoch)
    require(all(0 <= n <= MAX_COUNTER for n in counters), "A count of epochs or batches is out of range.")
    for parameters in (state.parameters, state.sound_parameters, state.best_parameters):
        if parameters is not None:
            check_array(parameters, "The weights of the training run", "f", (size,), finite=True)
    if state.moments is not None:
        check_array(state.moments, "The optimiser's moments", "f", (2, size))
    points = state.history.points
    check_array(points, "The recorded losses", "f", (points.size // 3, 3))
    sound = np.isfinite(points[:, :2]).all() and 1 <= state.history.stride <= MAX_COUNTER
    require(sound, "The loss history is damaged.")


def _check_data(dataset: Dataset) -> None:
    columns, rows = dataset.table.columns, dataset.parts.size
    require(columns, "Its table has no columns.")
    names = {column.name for column in columns}
    require(len(names) == len(columns), "Two columns of its table have the same name.")
    for name in (*dataset.targets, *dataset.inputs):
        require(name in names, f"Its table lacks the column “{name}”.")
    for column in columns:
        _check_column(column, rows)
    check_array(dataset.parts, "The rows' parts", "i", (rows,))
    earlier = dataset.earlier_training_rows
    check_array(earlier, "The earlier training rows", "i", (np.size(earlier),))
    require(_within(dataset.parts, min(Subset), max(Subset)), "A row is in no known part of the split.")
    if dataset.task == "regression":
        numeric = all(column.is_numeric for column in dataset.target_columns())
        require(numeric, "The target of its regression holds text.")


def _check_column(column: Column, rows: int) -> None:
    subject = f"The cells of “{column.name}”"
    check_array(column.values, subject, "f" if column.is_numeric else "i", (rows,))
    if column.is_numeric:
        require(not np.isinf(column.values).any(), f"{subject} hold an infinite number.")
    else:
        known = _within(column.values, MISSING_CODE, len(column.classes) - 1)
        require(known, f"{subject} name a class that is not listed.")


def _within(values: NDArray[Any], least: int, most: int) -> bool:
    return not values.size or bool(least <= values.min() and values.max() <= most)
