"""The table of file formats. A format's module is imported on first use.

Each module has `write(project, path)` and, if the format can be opened, `read(path)`.
"""

import importlib
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from neuroloom.engine.errors import InputError
from neuroloom.engine.formats import project_file, usage, weights_csv
from neuroloom.engine.formats.atomic import replacing
from neuroloom.engine.formats.guard import MEGABYTE, reading
from neuroloom.engine.project import Project

Renderer = Callable[[Project, Path], None]
PROJECTS, RUNS, WEIGHTS, DRAWINGS = "Project", "Models that take raw values", "Weights", "Drawings"


class Format(NamedTuple):
    name: str
    suffix: str
    title: str
    group: str
    purpose: str
    module: str = ""
    """Empty for a drawing, which needs Qt."""
    how_to_use: str = ""
    opens_megabytes: int = 0
    """The size of the largest file that is opened; 0 for a format that is only written."""


# fmt: off
FORMATS = (
    Format("nloom", ".nloom", "Neuroloom project", PROJECTS, "Everything, to go on from later.",
           "project_file", opens_megabytes=project_file.MAX_MEGABYTES),
    Format("onnx", ".onnx", "ONNX", RUNS, "Runs in nearly any language or app.",
           "onnx_file", usage.ONNX, 400),
    Format("numpy", ".py", "Python", RUNS, "A readable file that needs only NumPy.",
           "numpy_file", usage.NUMPY),
    Format("torch", ".py", "PyTorch", RUNS, "A module to train further, or on a GPU.",
           "torch_file", usage.TORCH),
    Format("xlsx", ".xlsx", "Spreadsheet", RUNS, "Predictions from typed values, with no code.",
           "spreadsheet", usage.SPREADSHEET),
    Format("csv", ".csv", "CSV", WEIGHTS, "One row per weight or bias.",
           "weights_csv", usage.CSV, 200),
    Format("json", ".json", "JSON", WEIGHTS, "The graph and its encoding, for your code.",
           "node_link", usage.JSON, 100),
    Format("graphml", ".graphml", "GraphML", WEIGHTS, "The graph, for networkx, Gephi or yEd.",
           "graphml", usage.GRAPHML, 100),
    Format("npz", ".npz", "NumPy", WEIGHTS, "A matrix and a bias vector per layer.",
           "npz", usage.NPZ, 200),
    Format("safetensors", ".safetensors", "Safetensors", WEIGHTS, "The same, for torch.nn.Sequential.",
           "safe_tensors", usage.SAFETENSORS, 200),
    Format("svg", ".svg", "SVG", DRAWINGS, "Vectors, for slides and the web."),
    Format("pdf", ".pdf", "PDF", DRAWINGS, "Vectors, for LaTeX and print."),
    Format("png", ".png", "PNG", DRAWINGS, "A picture that goes anywhere."),
)
# fmt: on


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
