"""Writes a model as a workbook, in which each row takes raw values through a formula per neuron."""

import io
from pathlib import Path
from typing import Any

import numpy as np
import xlsxwriter
from xlsxwriter.utility import xl_col_to_name

from neuroloom.engine.codegen.backend import ExportModel
from neuroloom.engine.codegen.spreadsheet_formulas import (
    ConstantsSheet,
    SpreadsheetBackend,
    example_cell,
    is_typed_as_text,
)
from neuroloom.engine.formats.files import require
from neuroloom.engine.model.model import Model
from neuroloom.engine.project.project import Project

MAX_NEURONS = 2_000
MAX_WEIGHTS = 200_000
MAX_FORMULA_LENGTH = 8_192
MAX_COLUMNS = 16_384
MAX_READY_ROWS = 100
MAX_READY_CELLS = 10_000
SHADES = {"raw": "#FFF4CC", "answer": "#DCEBFA", "working": "#EEEEEE"}
INPUT_CELL_FORMAT = {"bg_color": "#FFFCF0", "border": 1, "border_color": "#E6DFC4"}
ABOUT = (
    "A neural network from Neuroloom",
    "Type or paste raw values into the yellow columns of the Predict sheet, one case a row. "
    "The blue columns give the prediction.",
    "Row 2 holds an example. {rows} ready; for more, copy the last one downwards.",
    "Write values as the table did, such as 40%, 13:30 or 20240331.",
    "Type a duration of 24 hours or more, or paste it as text. Pasted as a number, it gives #N/A.",
    "An empty cell is a missing value. A class that the network has not seen counts as none of its classes.",
    "The grey columns show the working, with a formula for each neuron.",
    "The Weights sheet holds every weight and bias. Change one, and the predictions follow.",
    "The Encoding sheet holds the class names, their spellings and the text that counts as missing.",
)


def write(project: Project, path: Path) -> list[str]:
    network = project.network
    require(
        len(network) <= MAX_NEURONS and network.edge_count <= MAX_WEIGHTS,
        f"A spreadsheet takes up to {MAX_NEURONS:,} neurons and {MAX_WEIGHTS:,} weights; this network has "
        f"{len(network):,} and {network.edge_count:,}. Use ONNX or Python instead.",
    )
    export = ExportModel(project)
    model, formulas = export.model, SpreadsheetBackend(network, export.model, export.stack)
    width = len(model.sources) + len(formulas.columns)
    fits = width <= MAX_COLUMNS and all(
        len(computed.formula) < MAX_FORMULA_LENGTH for computed in formulas.columns
    )
    require(fits, "The model needs more columns or longer formulas than a spreadsheet allows.")
    rows = int(np.clip(MAX_READY_CELLS // width, 1, MAX_READY_ROWS))
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"in_memory": True}) as workbook:
        _write_predict(workbook, model, formulas, rows)
        _write_constants(workbook, formulas.weights)
        _write_constants(workbook, formulas.encoding)
        about = workbook.add_worksheet("About")
        about.set_column(0, 0, 120)
        ready = f"{rows} rows are" if rows > 1 else "It is the one row"
        about.write_column(0, 0, [line.format(rows=ready) for line in ABOUT])
    path.write_bytes(content.getvalue())
    return export.trend_warnings()


def _write_predict(workbook: Any, model: Model, formulas: SpreadsheetBackend, rows: int) -> None:
    """Adds the Predict sheet: columns to type in, then the answers, then the working."""
    sheet = workbook.add_worksheet("Predict")
    heading = {
        role: workbook.add_format({"bold": True, "bottom": 1, "bg_color": c}) for role, c in SHADES.items()
    }
    for column, source in enumerate(model.sources.values()):
        style = workbook.add_format(
            {"num_format": "@" if is_typed_as_text(source) else "General"} | INPUT_CELL_FORMAT
        )
        sheet.set_column(column, column, _width(source.name))
        sheet.write_column(1, column, [None] * rows, style)
        _write_text(sheet, 0, column, source.name, heading["raw"])
        if isinstance(value := example_cell(source), str):
            _write_text(sheet, 1, column, value, style)
        else:
            sheet.write_number(1, column, value, style)
        if source.classes:
            classes = formulas.class_lists[source.name]
            choices = {"validate": "list", "source": f"={classes}", "show_error": False}
            sheet.data_validation(1, column, rows, column, choices)
    first = len(model.sources)
    working = workbook.add_format({"font_color": "#666666"})
    for index, computed in enumerate(formulas.columns):
        column, style = first + index, working if computed.role == "working" else None
        sheet.set_column(column, column, _width(computed.heading))
        _write_text(sheet, 0, column, computed.heading, heading[computed.role])
        for row in range(1, rows + 1):
            value = _cached_value(computed.values[int(row > 1)])  # For viewers that do not calculate.
            sheet.write_formula(row, column, "=" + computed.formula.replace("#", str(row + 1)), style, value)
    # The table's own spellings are kept as text on purpose.
    sheet.ignore_errors(dict.fromkeys(("number_stored_as_text", "two_digit_text_year"), "A1:XFD1048576"))
    unused = f"=COUNTA($A2:${xl_col_to_name(first - 1)}2)=0"
    faint = {"type": "formula", "criteria": unused, "format": workbook.add_format({"font_color": "#FFFFFF"})}
    sheet.conditional_format(1, first, rows, first + len(formulas.columns) - 1, faint)
    sheet.freeze_panes(1, 0)


def _cached_value(value: Any) -> float | str:
    return value if isinstance(value, str) else float(value) if np.isfinite(value) else "#NUM!"


def _write_constants(workbook: Any, constants: ConstantsSheet) -> None:
    sheet, bold = workbook.add_worksheet(constants.name), workbook.add_format({"bold": True, "bottom": 1})
    sheet.set_column(0, max(map(len, constants.rows)), 24)
    for row, values in enumerate(constants.rows):
        for column, value in enumerate(values):
            if isinstance(value, str):
                _write_text(sheet, row, column, value, bold if row in constants.headings else None)
            elif value is not None:
                sheet.write_number(row, column, value)


def _write_text(sheet: Any, row: int, column: int, text: str, style: Any) -> None:
    """Writes a cell that stays text, whatever it holds."""
    if text.startswith("<r>") and text.endswith("</r>"):
        # XlsxWriter would take this for its own markup, and copy it into the file unescaped.
        sheet.write_rich_string(row, column, text[0], text[1], text[2:], *filter(None, [style]))
    else:
        sheet.write_string(row, column, text, style)


def _width(heading: str) -> int:
    return min(max(len(heading) + 3, 12), 32)
