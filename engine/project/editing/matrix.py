"""A layer's weights as a matrix of typed or pasted numbers."""

import math
import re
from collections.abc import Mapping, Sequence

from neuroloom.engine.errors import InputError
from neuroloom.engine.network.parts import Edge
from neuroloom.engine.project import units
from neuroloom.engine.project.editing.neurons import update_neurons
from neuroloom.engine.project.project import Project

MatrixCell = tuple[int | None, int]
"""An edge's source and target; no source stands for the target's bias."""
MatrixValues = list[list[float | None]]
MAX_MATRIX_CHARACTERS = 20_000_000
_WRAPPING = re.compile(r"\\(begin|end)\{\w+\}|\\left|\\right|^\s*(\w+\s*=\s*)?([\w.]+\()?|[$()]")
_ROW_END = re.compile(r"\\\\|\]\s*,?\s*\[")


def parse_weight(text: str) -> float | None:
    """0.5, 0,5, −1e-3 or 1/3. None for an empty cell."""
    if not text.strip():
        return None
    above, _, below = text.replace(",", ".").replace("−", "-").replace("–", "-").partition("/")
    try:
        number = float(above) / float(below or 1)
    except (ValueError, ZeroDivisionError):
        number = math.nan
    if not math.isfinite(number):
        raise InputError(f"“{text.strip()[:40]}” is not a number.")
    return number


def parse_matrix(text: str) -> MatrixValues:
    """Cells from a spreadsheet, or a matrix as NumPy, MATLAB, LaTeX or a book prints it."""
    if len(text) > MAX_MATRIX_CHARACTERS:
        raise InputError(
            f"The clipboard holds over {MAX_MATRIX_CHARACTERS:,} characters, too many for a layer."
        )
    if "\t" in text and "[" not in text:
        rows = [line.split("\t") for line in text.splitlines() if line.strip()]
    else:
        # Within brackets a semicolon ends a row, and a comma is never a decimal mark.
        is_code, text = "[" in text, _ROW_END.sub("\n", _WRAPPING.sub("", text))
        lines = re.split(r"[;\n]" if is_code else r"\n", re.sub(r"[\[\]]", " ", text))
        rows = [_cells(line.strip(), is_code) for line in lines if line.strip(" ,\r")]
    if not rows:
        raise InputError("The clipboard holds no numbers.")
    if len(set(map(len, rows))) > 1:
        raise InputError(f"The pasted rows differ in length: {', '.join(str(len(row)) for row in rows[:8])}.")
    return [list(map(parse_weight, row)) for row in rows]


def _cells(line: str, is_code: bool) -> list[str]:
    if ";" in line:
        return line.rstrip(";").split(";")
    has_decimal_commas = not is_code and " " in line and not re.search(r"\.|,\s", line)
    return re.split(r"[\s&]+" if has_decimal_commas else r"[\s,&]+", line.strip(", "))


def place_matrix(
    block: MatrixValues, targets: Sequence[int], sources: Sequence[int], corner: tuple[int, int]
) -> tuple[dict[MatrixCell, float | None], bool]:
    """The cells that a block fills from a corner, and whether it had to be turned to fit."""
    rows, columns = targets[corner[0] :], [*sources, None][corner[1] :]
    height, width = len(block), len(block[0])
    is_turned = height > len(rows) or width > len(columns)
    # A block of exactly the weights' shape, turned, is not meant to spill into the biases.
    is_turned |= height != width and (height, width) == (len(columns) - 1, len(rows))
    if is_turned and (width > len(rows) or height > len(columns)):
        raise InputError(
            f"The pasted matrix is {height} × {width}, and from this cell there is room for "
            f"{len(rows)} × {len(columns)}, with the biases."
        )
    lines = zip(*block, strict=True) if is_turned else block
    cells = {
        (source, target): value
        for target, line in zip(rows, lines, strict=False)
        for source, value in zip(columns, line, strict=False)
    }
    return cells, is_turned


def fill_matrix(project: Project, cells: Mapping[MatrixCell, float | None]) -> None:
    """A number in an empty cell makes the edge, and None deletes the edge or the bias."""
    network = project.network
    edges = {(source, target): value for (source, target), value in cells.items() if source is not None}
    biases = {target: value for (source, target), value in cells.items() if source is None}
    weights = {link: value for link, value in edges.items() if value is not None}
    network.disconnect([link for link in edges.keys() - weights.keys() if network.graph.has_edge(*link)])
    network.connect({link: Edge(0.0) for link in weights if not network.graph.has_edge(*link)})
    if weights:
        units.set_shown_weights(project, weights)
    if typed := {target: value for target, value in biases.items() if value is not None}:
        units.set_shown_biases(project, typed)
    if off := biases.keys() - typed.keys():
        update_neurons(project, off, has_bias=False)
