"""One row per weight or bias. The last column holds the neurons and the encoding, as JSON."""

import csv
import itertools
import math
from collections.abc import Iterator
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from neuroloom.engine.errors import InputError
from neuroloom.engine.formats.cells import inert
from neuroloom.engine.formats.guard import require
from neuroloom.engine.formats.portable import (
    Node,
    Portable,
    Record,
    Wire,
    folded_copy,
    from_portable,
    to_portable,
)
from neuroloom.engine.network import rules
from neuroloom.engine.project import Project

HEADER = ["type", "source", "target", "value", "activation", "frozen", "source_id", "target_id", "neuroloom"]
CELL_LENGTH = 30_000
"""Spreadsheets cut a cell at 32,767 characters, so a longer description goes on in the cells below."""


class Description(Struct):
    encoding: Record
    nodes: list[Node]
    rows: int


def is_export(path: Path) -> bool:
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            return file.readline(200).replace('"', "").strip().split(",") == HEADER
    except OSError:
        return False


def write(project: Project, path: Path) -> None:
    portable = to_portable(*folded_copy(project))
    nodes = {node.id: node for node in portable.nodes}
    labels = {node.id: inert(str(node.label)) for node in portable.nodes}
    rows = [
        ("weight", labels[s], labels[t], float(weight or 0), nodes[t].activation, int(frozen), s, t)
        for s, t, weight, frozen in map(msgspec.structs.astuple, portable.edges)
    ]
    rows += [
        ("bias", "", labels[i], node.bias or 0.0, node.activation, int(node.bias_frozen), "", i)
        for i, node in nodes.items()
        if node.kind != "input" and node.has_bias
    ]
    require(rows, "The network has no weights or biases.")
    unbiased = [replace(node, bias=None) for node in portable.nodes]
    text = msgspec.json.encode(Description(portable.record, unbiased, len(rows))).decode()
    pieces = _pieces(text, max(CELL_LENGTH, math.ceil(len(text) / len(rows))))
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(HEADER)
        writer.writerows((*row, next(pieces, "")) for row in rows)


def read(path: Path) -> Project:
    require(is_export(path), "It is a table, and not weights that Neuroloom exported.")
    csv.field_size_limit(max(csv.field_size_limit(), path.stat().st_size))
    with path.open(encoding="utf-8-sig", newline="") as file:
        lines = filter(any, csv.reader(file, strict=True))
        rows = list(itertools.islice(lines, 1, rules.MAX_EDGES + rules.MAX_NEURONS + 2))
    require(len(rows) <= rules.MAX_EDGES + rules.MAX_NEURONS, f"It has over {rules.MAX_EDGES:,} weights.")
    for number, row in enumerate(rows, 2):
        require(
            len(row) == len(HEADER), f"Row {number} has {len(row)} cells, where {len(HEADER)} are needed."
        )
    description = msgspec.json.decode("".join(row[-1] for row in rows), type=Description)
    require(len(rows) == description.rows, f"It has {len(rows):,} of its {description.rows:,} rows.")
    nodes, edges = {str(node.id): node for node in description.nodes}, []
    for number, (kind, _, _, value, activation, frozen, source, target, _) in enumerate(rows, 2):
        require(kind in ("weight", "bias") and target in nodes, f"Row {number} is no known weight or bias.")
        try:
            weight, is_frozen = float(value), bool(int(frozen))
        except ValueError as error:
            raise InputError(f"Row {number} has a bad value: {error}.") from error
        if kind == "weight":
            edges.append(Wire(source, target, weight, is_frozen))
        else:
            nodes[target] = replace(nodes[target], activation=activation, bias=weight, bias_frozen=is_frozen)
    return from_portable(Portable(list(nodes.values()), edges, description.encoding))


def _pieces(text: str, length: int) -> Iterator[str]:
    """Cut before commas, so that no piece starts like a formula."""
    start = 0
    while (end := text.find(",", start + length)) >= 0:
        yield text[start:end]
        start = end
    yield text[start:]
