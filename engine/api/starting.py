"""The public functions: those that give a `Net`, and those that need none."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec
import networkx as nx
import numpy as np
from numpy.typing import NDArray

from neuroloom.engine.api.arguments import File, Rows, checked, checked_task, names, read, reading
from neuroloom.engine.api.net import Net
from neuroloom.engine.data.dataset import Task
from neuroloom.engine.data.making.sampling import sample
from neuroloom.engine.data.reading.files import sources_of
from neuroloom.engine.errors import InputError
from neuroloom.engine.formats import registry
from neuroloom.engine.formats.portable import Node, Portable, Wire, from_portable
from neuroloom.engine.project import setup
from neuroloom.engine.project.project import Project


def build(
    table: Rows,
    target: str | Sequence[str],
    *,
    hidden: Sequence[int] | None = None,
    activation: str | None = None,
    ignore: str | Sequence[str] = (),
    task: Task | None = None,
    derive: str | Sequence[str] = (),
    missing: Iterable[str | float] = (),
    rename: Mapping[str, str] | None = None,
    test_table: "Rows | None" = None,
    **settings: Any,
) -> Net:
    """An untrained network that fits a table. Whatever is left out is chosen from the data."""
    changes = checked(settings)
    if hidden is not None and not all(size >= 1 for size in hidden):
        raise InputError("Each hidden layer needs at least one neuron. For no hidden layer, give hidden=[].")
    project, rows = Project(), read(table, reading(missing, rename))
    setup.use_table(
        project, rows, names(target), ignore=names(ignore), task=checked_task(task), changes=changes
    )
    if test_table is not None:
        assert project.data is not None
        setup.use_test_table(project, read(test_table, like=sources_of(project.data)))
    features = setup.derived_inputs(project, names(derive))
    setup.fit_network(project, hidden, activation, features=features, changes=changes)
    net = Net(project)
    net._protect(table, "table")
    net._protect(test_table, "test table")
    return net


def load(source: "File | nx.DiGraph[Any]") -> Net:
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
            (plain["nodes"], plain["edges"]), tuple[list[Node], list[Wire]], strict=False
        )
    except msgspec.ValidationError as error:
        raise InputError(f"The graph is no network: {error}") from error
    return Net(from_portable(Portable(nodes, edges)))


def generate(
    formula: str,
    ranges: Mapping[str, tuple[float, float]] | None = None,
    *,
    rows: int = 300,
    noise: float = 0.0,
    seed: int = 0,
) -> dict[str, NDArray[Any]]:
    """The table that `neuroloom generate` prints."""
    return {column.name: column.values for column in sample(formula, ranges or {}, rows, noise, seed).columns}


def mark(exercise: File, *paths: File) -> list[dict[str, Any]]:
    """The rows of `neuroloom mark`: file, name, passed, score and reason."""
    from neuroloom.engine.logic.exercises import marking

    return [one._asdict() for one in marking.mark(Path(exercise), [*map(Path, paths)])]
