"""The `.nloom` project file: `manifest.json`, `table.json` and their arrays in a zip.

The documents mirror the engine's own classes, so a new field with a default needs no code here.
A release that adds a field raises the version in `migrations`, since older ones would drop it unseen.
"""

import dataclasses
import itertools
import math
from pathlib import Path
from typing import Any

import numpy as np
from msgspec import Struct

from neuroloom.engine.arrays import Bools, Floats, Ints
from neuroloom.engine.data.table import Table
from neuroloom.engine.formats.atomic import atomic_write
from neuroloom.engine.formats.guard import MEGABYTE, check_array, guarded_read, require
from neuroloom.engine.formats.project.archive import Archive, write_archive
from neuroloom.engine.formats.project.migrations import VERSION, migrate
from neuroloom.engine.formats.project.project_checks import check_project
from neuroloom.engine.network import rules
from neuroloom.engine.network.graph import Network
from neuroloom.engine.network.parts import Edge, Link, Neuron
from neuroloom.engine.project import binding
from neuroloom.engine.project.project import Project, WeightSnapshot

FORMAT = "neuroloom project"
MANIFEST = "manifest.json"
TABLE = "table.json"
MAX_MEGABYTES = 8000


class StoredNetwork(Struct):
    next_id: int
    neurons: dict[int, Neuron]
    links: Ints
    weights: Floats
    frozen: Bools


class StoredWeights(Struct):
    links: Ints
    weights: Floats
    biases: dict[int, float]
    mattered: bool


def write(project: Project, path: Path) -> None:
    table = {} if project.data is None else {TABLE: project.data.table}
    write_archive(path, {MANIFEST: _manifest(project), **table})


def read(path: Path) -> Project:
    return _read(path, path)


def read_without_data(path: Path) -> Project:
    """Leaves the table packed, for a reader that has its own."""
    return _read(path, None)


def save_table(table: Table, path: Path) -> None:
    """The large half of a project, which seldom changes."""
    with atomic_write(path) as draft:
        write_archive(draft, {TABLE: table})


def save_manifest(project: Project, path: Path) -> None:
    with atomic_write(path) as draft:
        write_archive(draft, {MANIFEST: _manifest(project)})


def load_manifest_and_table(other_half: Path, table_half: Path) -> Project:
    """The table half is only read if the project has data."""
    with guarded_read(other_half, MAX_MEGABYTES * MEGABYTE):
        return _read(other_half, table_half)


def _manifest(project: Project) -> dict[str, Any]:
    network, start, edges = project.network, project.start_weights, project.network.edges()
    fields = _fields(project)
    fields["network"] = StoredNetwork(
        network.next_id,
        network.neurons(),
        _link_array(list(edges)),
        np.array([edge.weight for edge in edges.values()], np.float64),
        np.array([edge.frozen for edge in edges.values()], bool),
    )
    fields["chosen"] = sorted(project.chosen)
    # JSON has no infinity. What is left out comes back as its default.
    fields["training"] = {
        name: value
        for name, value in _fields(project.training).items()
        if not isinstance(value, float) or math.isfinite(value)
    }
    if start is not None:
        weights = np.array(list(start.edges.values()), np.float64)
        fields["start_weights"] = StoredWeights(
            _link_array(list(start.edges)), weights, start.biases, start.mattered
        )
    if project.data is not None:
        fields["data"] = _fields(project.data) | {"table": TABLE}
    return {"format": FORMAT, "version": VERSION, "project": fields}


def _read(path: Path, table_path: Path | None) -> Project:
    with Archive(path) as archive:
        manifest = archive.document(MANIFEST)
        require(isinstance(manifest, dict) and manifest.get("format") == FORMAT, "It is not a project.")
        fields = migrate(manifest["project"], manifest["version"])
        fields["network"] = _network(archive.convert(fields["network"], StoredNetwork))
        if fields.get("start_weights") is not None:
            start = archive.convert(fields["start_weights"], StoredWeights)
            edges = dict(zip(_links(start), start.weights.tolist(), strict=True))
            fields["start_weights"] = WeightSnapshot(edges, start.biases, start.mattered)
        if table_path is None:
            fields |= {"data": None, "exercise": None, "runs": ()}
        elif fields.get("data") is not None:
            with Archive(table_path) as tables:
                fields["data"]["table"] = tables.convert(tables.document(TABLE), Table)
        project: Project = archive.convert(fields, Project)
    check_project(project)
    if project.exercise is not None and binding.unbound_inputs(project):
        binding.bind_by_label(project)  # Version 2 left date cycles and rare classes unbound.
    return project


def _network(stored: StoredNetwork) -> Network:
    links = _links(stored)
    check_array(stored.frozen, "The frozen marks", "b", (len(links),))
    parts = zip(links, stored.weights.tolist(), stored.frozen.tolist(), strict=True)
    edges = {link: Edge(weight, frozen) for link, weight, frozen in parts}  # `dict` would keep the GIL.
    require(len(edges) == len(links), "It lists an edge twice.")
    require(all(0 <= i < 2**31 for i in (*stored.neurons, stored.next_id)), "A neuron's id is out of range.")
    network = Network.from_values(stored.neurons, edges)
    network.next_id = max(network.next_id, stored.next_id)
    return network


def _links(stored: StoredNetwork | StoredWeights) -> list[Link]:
    rules.check_size(0, stored.weights.size)
    check_array(stored.links, "The edges", "i", (stored.weights.size, 2))
    check_array(stored.weights, "The weights", "f", (stored.weights.size,), finite=True)
    return list(zip(*stored.links.T.tolist(), strict=True))


def _link_array(links: list[Link]) -> Ints:
    return np.fromiter(itertools.chain.from_iterable(links), np.int32).reshape(-1, 2)


def _fields(value: Any) -> dict[str, Any]:
    return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
