"""A readable Python file that needs only NumPy."""

from pathlib import Path
from typing import Any

import numpy as np

from neuroloom.engine.codegen import python_source
from neuroloom.engine.codegen.backend import ExportModel
from neuroloom.engine.codegen.columns import epoch_offset
from neuroloom.engine.codegen.python_source import NUMPY_PARTS, READERS
from neuroloom.engine.model.model import SHARE_FLOOR
from neuroloom.engine.project.project import Project

TOP = '''"""A neural network from Neuroloom. It needs only NumPy.

`predict(columns)` takes a mapping, such as a dict or a pandas DataFrame, from each name in COLUMNS
to its raw values. None, NaN and empty text are missing. It returns a row for each row given and a
column for each name in OUTPUTS: a probability per class, or targets in their own units.
For a classifier, `choose(result)` then names each row's class.
"""

import numpy as np

'''
NATIVE = {
    "sigmoid": "np.exp(-np.logaddexp(0, -z))",
    "softplus": "np.logaddexp(0, z)",
    "clip": "z.clip(0, 1)",
    "softmax": "(powers := np.exp(z - z.max(axis=1, keepdims=True))) / powers.sum(axis=1, keepdims=True)",
    "share": f"(z + {SHARE_FLOOR}) / (z + {SHARE_FLOOR}).sum(axis=1, keepdims=True)",
}


def write(project: Project, path: Path) -> list[str]:
    trial, writer = (
        ExportModel(project),
        python_source.PythonBackend(python_source.NUMPY, NATIVE, "{a} @ W{n}.T + B{n}"),
    )
    model, stack = trial.model, trial.stack
    scaled = any(feature.is_scaled for feature in model.features)
    lines = [f"a0 = {'(encode(columns) - CENTERS) / SCALES' if scaled else 'encode(columns)'}"]
    lines += writer.lines(model, stack)
    predict = "def predict(columns):\n" + python_source.indented([*lines, "return result"], 1)
    data = ["# A weight matrix has a row for each neuron and a column for each value that feeds its layer."]
    if scaled:
        data.append(
            f"CENTERS = np.array({python_source.format_floats(feature.center for feature in model.features)})"
        )
        data.append(
            f"SCALES = np.array({python_source.format_floats(feature.scale for feature in model.features)})"
        )
    for layer in stack.layers:
        data.append(f"W{layer.number} = np.array({python_source.format_matrix(layer)})")
        data.append(f"B{layer.number} = np.array({python_source.format_floats(layer.biases)})")
    code = [predict, python_source.emit_choose(model), python_source.emit_encode(model, "{}")]
    parts = READERS | NUMPY_PARTS | writer.functions
    text = python_source.assemble_file(TOP + python_source.emit_name_lists(model), parts, code, data)
    path.write_text(text, encoding="utf-8")
    module: dict[str, Any] = {}
    exec(text, module)  # Our own code, in which users' text stands only as literals.
    columns = trial.raw_columns()
    columns |= {
        name: columns[name] + zero for name, one in model.sources.items() if (zero := epoch_offset(one))
    }
    with np.errstate(all="ignore"):
        return trial.warnings(module["predict"](columns))
