"""The table of file formats. A format's module is imported on first use.

Each module has `write(project, path)` and, if the format can be opened, `read(path)`.
"""

import importlib
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from neuroloom.engine.errors import InputError
from neuroloom.engine.formats import weights_csv
from neuroloom.engine.formats.atomic import replacing
from neuroloom.engine.formats.guard import MEGABYTE, reading
from neuroloom.engine.project import Project

Renderer = Callable[[Project, Path], None]


class Format(NamedTuple):
    name: str
    suffix: str
    title: str
    purpose: str
    usage: str = ""
    """How to use the result. `{file}` and `{module}` stand for its name with and without the extension."""
    module: str = ""
    """Empty for a figure, which only the window can draw."""
    opens_megabytes: int = 0
    """The size of the largest file that is opened; 0 for a format that is only written."""


FORMATS = (
    Format(
        "nloom",
        ".nloom",
        "Neuroloom project",
        "Everything, to go on from later.",
        "neuroloom {file}",
        "project_file",
        8000,
    ),
    Format(
        "graphml",
        ".graphml",
        "GraphML",
        "The graph, for networkx, Gephi or yEd.",
        'import networkx as nx\n\ngraph = nx.read_graphml("{file}")\nprint(graph.edges(data="weight"))',
        "graphml",
        100,
    ),
    Format(
        "json",
        ".json",
        "JSON",
        "The graph and its encoding, for any programming language.",
        "import json\nimport networkx as nx\n\n"
        'with open("{file}", encoding="utf-8") as file:\n'
        '    graph = nx.node_link_graph(json.load(file), edges="edges")',
        "node_link",
        100,
    ),
    Format(
        "csv",
        ".csv",
        "Weights as CSV",
        "One row per weight or bias, in the table's own units.",
        'import pandas as pd\n\nweights = pd.read_csv("{file}")\nprint(weights.head())',
        "weights_csv",
        200,
    ),
    Format("svg", ".svg", "SVG drawing", "The network as a vector drawing, for slides and the web."),
    Format("pdf", ".pdf", "PDF drawing", "The network as a vector drawing, for LaTeX and print."),
    Format("png", ".png", "PNG picture", "The network as a picture that pastes anywhere."),
)


def find_format(path: Path, format_name: str | None = None) -> Format:
    """The named format, or else the first with the file's extension."""
    fitting = [entry for entry in FORMATS if entry.suffix == path.suffix.lower()]
    if format_name is None:
        if not fitting:
            cause = f"the extension “{path.suffix}” names no format" if path.suffix else "it has no extension"
            raise InputError(f"{path}: {cause}. Use {', '.join(dict.fromkeys(e.suffix for e in FORMATS))}.")
        return fitting[0]
    named = next((entry for entry in FORMATS if entry.name == format_name.lower()), None)
    if named is None:
        raise InputError(f"There is no format “{format_name}”. Use {', '.join(e.name for e in FORMATS)}.")
    if named not in fitting:
        raise InputError(f"{path}: the format “{named.name}” needs the extension {named.suffix}.")
    return named


def model_suffixes() -> list[str]:
    return [entry.suffix for entry in FORMATS if entry.opens_megabytes]


def is_model(path: Path) -> bool:
    """Whether the file is for `load`, rather than a table."""
    suffix = path.suffix.lower()
    return weights_csv.is_export(path) if suffix == ".csv" else suffix in model_suffixes()


def load(path: Path) -> Project:
    if path.suffix.lower() not in model_suffixes():
        raise InputError(f"{path} cannot be opened as a model. Models are {', '.join(model_suffixes())}.")
    entry = find_format(path)
    with reading(path, entry.opens_megabytes * MEGABYTE):
        project: Project = _module(entry).read(path)
    return project


def save(
    project: Project, path: Path, format_name: str | None = None, render_figure: Renderer | None = None
) -> None:
    """Writes the whole file, or raises `InputError` and leaves what was there."""
    entry = find_format(path, format_name)
    write = _module(entry).write if entry.module else render_figure
    if write is None:
        raise InputError(f"{path}: a figure needs the window or the `neuroloom export` command to draw it.")
    with replacing(path) as draft:
        try:
            write(project, draft)
        except InputError as error:
            raise InputError(f"{path} was not written. {error}", error.neurons) from error


def _module(entry: Format) -> ModuleType:
    return importlib.import_module(f"neuroloom.engine.formats.{entry.module}")
