"""The public functions: those that give a `Net`, and those that need none."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec
import networkx as nx
import numpy as np
from numpy.typing import NDArray

from neuroloom.engine.api.arguments import (
    FilePath,
    TableLike,
    _as_list,
    _read_options,
    _read_table_like,
    _validate_settings,
    checked_task,
)
from neuroloom.engine.api.net import Net
from neuroloom.engine.data.dataset import TaskType
from neuroloom.engine.data.making.sampling import sample_formula
from neuroloom.engine.data.reading.files import dataset_sources
from neuroloom.engine.errors import InputError
from neuroloom.engine.formats import registry
from neuroloom.engine.formats.portable import EdgeSpec, ModelSpec, NodeSpec, from_spec
from neuroloom.engine.project import setup
from neuroloom.engine.project.project import Project


def build(
    table: TableLike,
    target: str | Sequence[str],
    *,
    hidden: Sequence[int] | None = None,
    activation: str | None = None,
    ignore: str | Sequence[str] = (),
    task: TaskType | None = None,
    derive: str | Sequence[str] = (),
    missing: Iterable[str | float] = (),
    rename: Mapping[str, str] | None = None,
    test_table: "TableLike | None" = None,
    **settings: Any,
) -> Net:
    """An untrained network that fits a table. Whatever is left out is chosen from the data."""
    changes = _validate_settings(settings)
    if hidden is not None and not all(size >= 1 for size in hidden):
        raise InputError("Each hidden layer needs at least one neuron. For no hidden layer, give hidden=[].")
    project, rows = Project(), _read_table_like(table, _read_options(missing, rename))
    setup.set_table(
        project, rows, _as_list(target), ignore=_as_list(ignore), task=checked_task(task), changes=changes
    )
    if test_table is not None:
        assert project.data is not None
        setup.set_test_table(project, _read_table_like(test_table, like=dataset_sources(project.data)))
    features = setup.derived_inputs(project, _as_list(derive))
    setup.build_network(project, hidden, activation, features=features, changes=changes)
    net = Net(project)
    net._protect(table, "table")
    net._protect(test_table, "test table")
    return net


def load(source: "FilePath | nx.DiGraph[Any]") -> Net:
    """A project or an importable model; or a DiGraph with the attributes of the GraphML format."""
    if not isinstance(source, nx.Graph):
        net = Net(registry.load(Path(source)))
        net._protect(source, "project")
        return net
    if not source.is_directed():
        raise InputError("The graph's edges have no direction. Give a DiGraph.")
    data = nx.node_link_data(nx.relabel_nodes(source, str), edges="edges")
    try:
        plain = msgspec.to_builtins(
            data, enc_hook=lambda value: value.item() if isinstance(value, np.generic) else None
        )
        nodes, edges = msgspec.convert(
            (plain["nodes"], plain["edges"]), tuple[list[NodeSpec], list[EdgeSpec]], strict=False
        )
    except msgspec.ValidationError as error:
        raise InputError(f"The graph is no network: {error}") from error
    return Net(from_spec(ModelSpec(nodes, edges)))


def generate(
    formula: str,
    ranges: Mapping[str, tuple[float, float]] | None = None,
    *,
    rows: int = 300,
    noise: float = 0.0,
    seed: int = 0,
) -> dict[str, NDArray[Any]]:
    """The table that `neuroloom generate` prints."""
    return {
        column.name: column.values
        for column in sample_formula(formula, ranges or {}, rows, noise, seed).columns
    }


def mark(exercise: FilePath, *paths: FilePath) -> list[dict[str, Any]]:
    """The rows of `neuroloom mark`: file, name, passed, score and reason."""
    from neuroloom.engine.logic.exercises import marking

    return [one._asdict() for one in marking.mark(Path(exercise), [*map(Path, paths)])]
