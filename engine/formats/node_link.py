"""JSON, as networkx's node-link data."""

import codecs
from pathlib import Path

import msgspec
from msgspec import Struct

from neuroloom.engine.formats.guard import require
from neuroloom.engine.formats.portable import (
    VERSION,
    Node,
    Portable,
    Record,
    Wire,
    folded_copy,
    from_portable,
    to_portable,
)
from neuroloom.engine.project import Project


class GraphAttributes(Struct, frozen=True):
    encoding: Record = Record(VERSION)


class NodeLink(Struct, kw_only=True):
    directed: bool = True
    multigraph: bool = False
    graph: GraphAttributes = GraphAttributes()
    nodes: list[Node]
    edges: list[Wire] | msgspec.UnsetType = msgspec.UNSET
    links: list[Wire] | msgspec.UnsetType = msgspec.UNSET
    """Where networkx put the edges before version 3.6."""


def write(project: Project, path: Path) -> None:
    portable = to_portable(*folded_copy(project))
    data = NodeLink(graph=GraphAttributes(portable.record), nodes=portable.nodes, edges=portable.edges)
    path.write_bytes(msgspec.json.format(msgspec.json.encode(data), indent=1) + b"\n")


def read(path: Path) -> Project:
    data = msgspec.json.decode(path.read_bytes().removeprefix(codecs.BOM_UTF8), type=NodeLink, strict=False)
    require(data.directed, "Its edges have no direction. Write it from a directed graph.")
    require(data.edges is not msgspec.UNSET or data.links is not msgspec.UNSET, "It has no “edges”.")
    return from_portable(Portable(data.nodes, data.edges or data.links or [], data.graph.encoding))
