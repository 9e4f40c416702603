"""A readable Python file that needs only NumPy."""

from pathlib import Path

from neuroloom.engine.formats import python_source as source
from neuroloom.engine.formats.layers import make_stack
from neuroloom.engine.formats.python_parts import NUMPY, READERS
from neuroloom.engine.project import Project

TOP = '''"""A neural network from Neuroloom. It needs only NumPy.

`predict(columns)` takes a mapping, such as a dict or a pandas DataFrame, from each name in COLUMNS
to its raw values. None, NaN and empty text are missing. It returns a row for each row given and a
column for each name in OUTPUTS: a probability per class, or targets in their own units.
"""

import numpy as np

'''


def write(project: Project, path: Path) -> None:
    model, stack = project.model(), make_stack(project.network)
    scaled = any(feature.is_scaled for feature in model.features)
    lines = [f"a0 = {'(encode(columns) - CENTERS) / SCALES' if scaled else 'encode(columns)'}"]
    lines += source.forward_lines(
        model, stack, lambda layer, values: f"{values} @ W{layer.number}.T + B{layer.number}", "{}"
    )
    predict = "def predict(columns):\n" + source.indented([*lines, "return result"], 1)
    data = ["# A weight matrix has a row for each neuron and a column for each value that feeds its layer."]
    if scaled:
        data.append(f"CENTERS = np.array({source.floats(feature.center for feature in model.features)})")
        data.append(f"SCALES = np.array({source.floats(feature.scale for feature in model.features)})")
    for layer in stack.layers:
        data.append(f"W{layer.number} = np.array({source.matrix(layer)})")
        data.append(f"B{layer.number} = np.array({source.floats(layer.biases)})")
    text = source.assemble(
        TOP + source.name_lists(model), READERS | NUMPY, [predict, source.encoder(model, "{}")], data
    )
    path.write_text(text, encoding="utf-8")
