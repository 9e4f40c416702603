"""How far each export's predictions lie from Neuroloom's, as a share of the largest output.

    python benchmarks/exports.py FOLDER

FOLDER holds penguins.csv, titanic.csv and housing.csv. ONNX and Python get their raw values from pandas,
not from Neuroloom's reader. Needs the `test` and `peers` extras, LibreOffice, gcc and Node.
"""

import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import pandas as pd

from neuroloom.engine.io.reader import read_table
from neuroloom.engine.registry import load, save

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support import runners
from support.commands import neuroloom
from support.models import coded_rows, disagreement, predictions, raw_columns

TARGETS = {"penguins.csv": "species", "titanic.csv": "Survived", "housing.csv": "median_house_value"}
SHEET_ROWS = 1000


def changed(table, change):
    return replace(table, columns=tuple(replace(c, values=change(c.values)) for c in table.columns))


def measure(source, target, folder):
    trained = neuroloom("train", source, "--target", target, "--out", folder / "m.nloom")
    assert trained.code == 0, trained.err
    project, table, frame = load(folder / "m.nloom"), read_table(source), pd.read_csv(source)
    save(project, folder / "plain.onnx", "onnx-plain")
    save(project, folder / "m.h")
    save(project, folder / "m.mjs")
    coded = coded_rows(project, table)
    [(from_c, _)] = runners.run_c([(folder / "m.h", coded)], folder)
    [(from_node, _)] = runners.run_node([(folder / "m.mjs", raw_columns(table))], folder)
    model, expected = project.model(), predictions(project, table)
    for name, format_name in {"m.onnx": None, "m.py": None, "t.py": "torch", "m.xlsx": None}.items():
        save(project, folder / name, format_name)

    onnx.checker.check_model(folder / "m.onnx", full_check=True)
    types = {tensor.data_type for tensor in onnx.load(folder / "m.onnx").graph.initializer}
    texts = {n: frame[n].fillna("").astype(str) for n, s in model.sources.items() if s.type == "category"}
    from_onnx = runners.run_onnx(folder / "m.onnx", frame.assign(**texts))[0]
    single = changed(table, lambda v: v.astype(np.float32).astype(float) if v.dtype.kind == "f" else v)

    first_rows = changed(table, lambda values: values[:SHEET_ROWS])
    runners.type_into(folder / "m.xlsx", first_rows)
    [rows] = runners.recalculate([folder / "m.xlsx"], folder / "recalculated")
    from_sheet = runners.sheet_answers(rows, model, first_rows.rows)[0]
    return {
        "ONNX computes in": "float64" if onnx.TensorProto.DOUBLE in types else "float32",
        "ONNX, same inputs": disagreement(from_onnx, predictions(project, single)),
        "ONNX, unrounded inputs": disagreement(from_onnx, expected),
        "OpenCV": disagreement(runners.run_opencv(folder / "plain.onnx", coded), expected),
        "C": disagreement(from_c, expected),
        "Node": disagreement(np.array(from_node), expected),
        "Python": disagreement(runners.run_python(folder / "m.py", frame), expected),
        "PyTorch": disagreement(runners.run_python(folder / "t.py", frame), expected),
        "LibreOffice": disagreement(from_sheet, expected[:SHEET_ROWS]),
    }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        found = {
            name: measure(Path(sys.argv[1], name), target, Path(scratch)) for name, target in TARGETS.items()
        }
    print(pd.DataFrame(found).to_string(float_format="{:.0e}".format))
