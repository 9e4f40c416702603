"""Each export that runs by itself, run by its own runtime on raw columns."""

import datetime
import json
import runpy
import subprocess

import numpy as np

from support.models import raw_columns


def run_onnx(path, columns):
    """The `output`, then the `label` of a classifier."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options)
    names = json.loads(session.get_modelmeta().custom_metadata_map["columns"])
    kinds = {"tensor(float)": np.float32, "tensor(string)": object}
    feed = {i.name: np.array(columns[names[i.name]], kinds[i.type])[:, None] for i in session.get_inputs()}
    return session.run(None, feed)


def run_python(path, columns):
    return runpy.run_path(str(path))["predict"](columns)


def type_into(path, table):
    """Fills a spreadsheet's raw cells, and copies its formulas down as far as needed."""
    import openpyxl
    from openpyxl.formula.translate import Translator
    from openpyxl.utils.escape import escape, unescape

    book, columns = openpyxl.load_workbook(path), raw_columns(table)
    sheet = book["Predict"]
    for heading, example in zip(sheet[1], sheet[2], strict=True):
        formula = Translator(example.value, example.coordinate) if example.data_type == "f" else None
        for row in range(table.rows):
            cell = sheet.cell(row + 2, heading.column)
            if formula:
                cell.value = formula.translate_formula(cell.coordinate)
                continue
            column = table.column(unescape(heading.value))
            value = columns[column.name][row]
            if column.missing[row]:
                cell.value = None
            elif column.type == "date":
                cell.value = datetime.datetime(1970, 1, 1) + datetime.timedelta(value)
            elif column.is_numeric:
                cell.value = value
            else:
                cell.value, cell.data_type = escape(value), "s"
    book.save(path)


def recalculate(paths, folder):
    """Has LibreOffice work out spreadsheets that hold no stored results. Returns each first sheet's rows."""
    profile = f"-env:UserInstallation={(folder / 'profile').as_uri()}"
    command = ["soffice", profile, "--headless", "--convert-to", "xlsx", "--outdir", folder, *paths]
    subprocess.run(command, check=True, capture_output=True, timeout=900)
    return [sheet_values(folder / path.name) for path in paths]


def sheet_values(path):
    from python_calamine import CalamineWorkbook

    return CalamineWorkbook.from_path(path).get_sheet_by_index(0).to_python()


def sheet_answers(rows, model, count):
    """The numbers that ONNX calls `output`, and the predicted classes of each target that has some."""
    numbers, labels, place = [], [], len(model.sources)
    for head in model.heads:
        if head.target.classes:
            labels.append([row[place] for row in rows[1 : count + 1]])
            place += 1
        width = len(head.target.classes) or 1
        numbers.append([row[place : place + width] for row in rows[1 : count + 1]])
        place += width
    return np.hstack([np.array(part, float) for part in numbers]), labels
