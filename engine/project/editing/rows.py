"""Typing a table, and changing its rows in place. Every other row keeps its part, and the weights stay."""

import itertools
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from neuroloom.engine.arrays import Ints
from neuroloom.engine.data.choices import decode_one_hot, merge_one_hot_targets
from neuroloom.engine.data.dataset import (
    HELPER_COLUMNS,
    ONE_HOT_TARGET,
    Dataset,
    Subset,
    TaskType,
    make_dataset,
)
from neuroloom.engine.data.fitting import plain_feature
from neuroloom.engine.data.making import cells
from neuroloom.engine.data.table import Column, Table, text_key
from neuroloom.engine.errors import InputError
from neuroloom.engine.functions.activations import ACTIVATIONS
from neuroloom.engine.network.builders import build_layered
from neuroloom.engine.project import binding, setup
from neuroloom.engine.project.editing.inputs import add_input
from neuroloom.engine.project.project import Project
from neuroloom.engine.words import format_count


def is_computed(column: Column) -> bool:
    """Its cells follow from other columns, and cannot be typed."""
    return column.lag is not None or column.left_out in HELPER_COLUMNS


def create_typed_table(project: Project) -> Table:
    """One row of zeros, with a column for each input and output neuron. Every row will train."""
    network = project.network
    if not len(network):
        network.insert(
            build_layered(["x1", "x2"], (), ["y"], output_activation="sigmoid", seed=project.settings.seed)
        )
        project.drawn = True
    if not network.inputs or not network.outputs:
        raise InputError("Draw the input and output neurons first: the table gets a column for each.")
    binding.unbind(project, [*network.inputs, *network.outputs])
    names: dict[str, str] = {}
    for neuron_id in (*network.inputs, *network.outputs):
        name = network.name(neuron_id).replace("=", " ")
        while text_key(name) in names:
            name += "′"
        names[text_key(name)] = name
        network.update(neuron_id, label=name)
    table = Table(
        setup.TYPED_TABLE_NAME, tuple(Column(name, "number", np.zeros(1)) for name in names.values())
    )
    targets = [network.name(neuron_id) for neuron_id in network.outputs]
    kept = project.chosen - {"validation", "test"}  # One row cannot be dealt out.
    typed = {name: value for name, value in setup.TYPED_TABLE_SETTINGS.items() if name not in kept}
    project.settings = project.settings.with_changes(time="", group="", **typed)
    dataset = make_dataset(table, targets, task=_fitting_task(project, table, targets))
    setup.set_dataset(project, replace(dataset, parts=np.full(1, Subset.TRAINING, np.int8)))
    return table


def write_cells(project: Project, top: int, left: int, block: Sequence[Sequence[str]]) -> None:
    """Puts rows of text into the table, from this cell on. Rows past the end are added.

    If the first row names columns of the table, the others go into those columns.
    """
    table = _data(project).table
    named = [table.find(text) for text in block[0]]
    if len(block) > 1 and all(named):
        columns, block = list(filter(None, named)), block[1:]
    else:
        columns = list(table.columns[left:])
    if (width := max(map(len, block))) > len(columns):
        raise InputError(
            f"The rows have {format_count(width, 'cell')}, and from here the table has room for {len(columns)}."
        )
    texts = {
        column.name: [row[place] if place < len(row) else "" for row in block]
        for place, column in enumerate(columns[:width])
        if not is_computed(column)
    }
    if not texts:
        raise InputError(f"“{columns[0].name}” is worked out from other columns. Change those instead.")
    changed = cells.with_cells(table, top, texts)
    _adopt(
        project,
        changed,
        np.pad(_data(project).parts, (0, changed.rows - table.rows), constant_values=Subset.UNUSED),
    )


def delete_rows(project: Project, rows: Sequence[int]) -> None:
    dataset = _data(project)
    kept = np.delete(np.arange(dataset.table.rows), rows)
    if not len(kept):
        raise InputError("A table needs at least one row. Type over this one instead.")
    _adopt(project, cells.with_rows(dataset.table, kept), dataset.parts[kept])


def add_column(project: Project) -> None:
    """A column of zeros, for the first neuron that lacks one or else for a new input."""
    dataset, network = _data(project), project.network
    outputs = [network.name(i) for i in binding.unbound_outputs(project)]
    labels = [*map(network.name, binding.unbound_inputs(project)), *outputs]
    spare = (f"x{number}" for number in itertools.count(len(dataset.inputs) + 1))
    name = next(name for name in itertools.chain(labels, spare) if dataset.table.find(name) is None)
    columns = (*dataset.table.columns, Column(name, "number", np.zeros(dataset.table.rows)))
    targets, inputs = ((name,), ()) if name in outputs else ((), (name,))
    wider = replace(dataset, table=replace(dataset.table, columns=columns))
    setup.set_dataset(project, replace(wider, targets=wider.targets + targets, inputs=wider.inputs + inputs))
    if name not in labels and dataset.targets:
        add_input(project, plain_feature(name))


def _data(project: Project) -> Dataset:
    assert project.data is not None
    return project.data


def _fitting_task(project: Project, table: Table, targets: Sequence[str]) -> TaskType:
    """A few typed numbers are classes only if they are all 0 and 1, or −1 and 1, and no output is linear."""
    columns = [table.column(name) for name in targets]
    if not all(column.is_numeric for column in columns):
        return "classification"
    values = {value for column in columns for value in column.values[~column.missing].tolist()}
    outputs = [ACTIVATIONS[project.network.neuron(i).activation] for i in project.network.outputs]
    are_labels = values <= {0, 1} or values <= {-1, 1}
    return "classification" if are_labels and all(one.is_bounded for one in outputs) else "regression"


def _adopt(project: Project, table: Table, parts: Ints) -> None:
    old = _data(project)
    if not old.targets:
        project.data = replace(old, table=table, parts=parts)
        return
    columns = [
        decode_one_hot(c.name, [table.column(name) for name in c.classes])
        if c.left_out == ONE_HOT_TARGET
        else c
        for c in table.columns
    ]
    table, task = replace(table, columns=tuple(columns)), old.task
    follows_values = table.name == setup.TYPED_TABLE_NAME and task == _fitting_task(
        project, old.table, old.targets
    )
    if follows_values or not all(table.column(name).is_numeric for name in old.targets):
        task = _fitting_task(project, table, old.targets)
    make_dataset(table, old.targets, task=task)  # Refuses targets that nothing could be trained on.
    needed = filter(None, (*old.targets, old.time))
    is_usable = ~np.any([table.column(name).missing for name in needed], axis=0)
    parts = np.where(
        is_usable, np.where(parts == Subset.UNUSED, Subset.TRAINING, parts), Subset.UNUSED
    ).astype(np.int8)
    if not (parts == Subset.TRAINING).any():
        raise InputError("At least one training row has to keep its answer.")
    new = replace(old, table=table, parts=parts, task=task)
    # A lone row is left as it is, or its 1 could not be moved.
    if binding.is_softmax_over(project, old.targets) and is_usable.sum() > 1:
        new = merge_one_hot_targets(new)
    if project.weights_matter and _outline(old) == _outline(new):
        project.data = new  # Training goes on from where it is.
    else:
        setup.set_dataset(project, new)


def _outline(dataset: Dataset) -> object:
    """What the bindings of neurons rest on."""
    kinds = [column.type for column in dataset.table.columns]
    return kinds, dataset.task, [column.classes for column in dataset.target_columns()]
