"""Writes a model as a readable Python file: one that needs only NumPy, or a trainable PyTorch module."""

from pathlib import Path
from typing import Any

import numpy as np

from neuroloom.engine.codegen.backend import ExportModel
from neuroloom.engine.codegen.columns import epoch_offset
from neuroloom.engine.codegen.python_source import (
    NUMPY,
    TORCH,
    PythonBackend,
    assemble_file,
    emit_choose,
    emit_constants,
    emit_encode,
    format_literal,
    indented,
)
from neuroloom.engine.formats.tensors import DenseLayer
from neuroloom.engine.functions.activations import LEAK
from neuroloom.engine.model.model import SHARE_FLOOR
from neuroloom.engine.project.project import Project

NUMPY_TOP = '''"""A neural network from Neuroloom. It needs only NumPy.

`predict(columns)` takes a mapping, such as a dict or a pandas DataFrame, from each name in COLUMNS
to its raw values. None, NaN and empty text are missing. It returns a row for each row given and a
column for each name in OUTPUTS: a probability per class, or targets in their own units.
For a classifier, `choose(result)` then names each row's class.
"""

import numpy as np

'''
NUMPY_NATIVE = {
    "sigmoid": "np.exp(-np.logaddexp(0, -z))",
    "softplus": "np.logaddexp(0, z)",
    "clip": "z.clip(0, 1)",
    "softmax": "(powers := np.exp(z - z.max(axis=1, keepdims=True))) / powers.sum(axis=1, keepdims=True)",
    "share": f"(z + {SHARE_FLOOR}) / (z + {SHARE_FLOOR}).sum(axis=1, keepdims=True)",
}
NUMPY_PARTS = {
    "sparse": '''
def sparse(rows, columns, edges):
    """A weight matrix from its edges alone."""
    matrix = np.zeros((rows, columns))
    for cell, weight in edges.items():
        matrix[cell] = weight
    return matrix
''',
    "join": """
def join(*parts):
    return np.hstack(parts)
""",
}


def write_numpy(project: Project, path: Path) -> list[str]:
    """Writes the NumPy file, and runs it to check its answers."""
    export = ExportModel(project)
    model, backend = export.model, PythonBackend(NUMPY, NUMPY_NATIVE, "{a} @ W{n}.T + B{n}")
    inputs = "a0 = (encode(columns) - CENTERS) / SCALES"
    body = indented([inputs, *backend.lines(model, export.stack), "return result"], 1)
    code = [f"def predict(columns):\n{body}", emit_choose(model), emit_encode(model, "{}")]
    constants = emit_constants(model, export.stack, "np.array({})")
    text = assemble_file(NUMPY_TOP, model, code, NUMPY_PARTS | backend.functions, constants)
    path.write_text(text, encoding="utf-8")
    module: dict[str, Any] = {}
    exec(text, module)  # Our own code, in which users' text stands only as literals.
    columns = export.raw_columns()
    for name, source in model.sources.items():
        if offset := epoch_offset(source):
            columns[name] = columns[name] + offset
    with np.errstate(all="ignore"):
        return export.precision_warnings(module["predict"](columns)) + export.trend_warnings()


TORCH_TOP = '''"""A neural network from Neuroloom, as a trainable PyTorch module.

    model = Network()
    result = model(encode(columns))

`columns` is a mapping, such as a dict or a pandas DataFrame, from each name in COLUMNS to its raw
values. None, NaN and empty text are missing. `result` has a column for each name in OUTPUTS: a
probability per class, or targets in their own units. The module is float64; `.float()` makes it faster.
For a classifier, `choose(result)` then names each row's class.
"""

import numpy as np
import torch
from torch import nn

'''

TORCH_MODULE = '''
class Network(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("centers", tensor(CENTERS))
        self.register_buffer("scales", tensor(SCALES))
{layers}

    def forward(self, inputs):
        """Takes unscaled [rows, INPUTS], or a mapping of raw columns."""
        if not torch.is_tensor(inputs):
            inputs = encode(inputs).to(self.centers)
        a0 = (inputs.to(self.centers.dtype) - self.centers) / self.scales
{forward}
        return result.to(inputs.dtype) if inputs.is_floating_point() else result


def predict(columns):
    """What the exported weights predict, as a NumPy array."""
    with torch.no_grad():
        return Network()(encode(columns)).numpy()
'''
TORCH_NATIVE = {
    "sigmoid": "torch.sigmoid(z)",
    "relu": "torch.relu(z)",
    "leaky_relu": f"nn.functional.leaky_relu(z, {LEAK})",
    "softplus": "nn.functional.softplus(z, threshold=40)",
    "gelu": 'nn.functional.gelu(z, approximate="tanh")',
    "clip": "z.clip(0, 1)",
    "softmax": "z.softmax(dim=1)",
    "share": NUMPY_NATIVE["share"],
}
TORCH_PARTS = {
    "join": """
def join(*parts):
    return torch.cat(parts, dim=1)
""",
    "tensors": """
def tensors(*values):
    return map(torch.as_tensor, values)
""",
    "tensor": """
def tensor(values):
    return torch.tensor(values, dtype=torch.float64)
""",
    "linear": """
def linear(weights, biases):
    layer = nn.Linear(len(weights[0]), len(weights), dtype=torch.float64)
    layer.load_state_dict({"weight": tensor(weights), "bias": tensor(biases)})
    return layer
""",
    "sparse": '''
def sparse(rows, columns, edges):
    """A weight matrix from its edges alone, with None where there is no edge."""
    return [[edges.get((row, column)) for column in range(columns)] for row in range(rows)]
''',
    "partly_fixed": '''
def partly_fixed(weights, biases, frozen_weights, fixed_biases):
    """A linear layer whose absent edges stay absent and frozen values frozen, under any optimiser."""
    layer = linear([[weight or 0.0 for weight in row] for row in weights], biases)
    weight_learns = torch.tensor([[weight is not None for weight in row] for row in weights])
    for cell in frozen_weights:
        weight_learns[cell] = False
    bias_learns = torch.tensor([row not in fixed_biases for row in range(len(biases))])
    for name, learns in (("weight", weight_learns), ("bias", bias_learns)):
        nn.utils.parametrize.register_parametrization(layer, name, _Hold(getattr(layer, name), learns))
    return layer


class _Hold(nn.Module):
    def __init__(self, values, learns):
        super().__init__()
        self.register_buffer("values", values.detach().clone())
        self.register_buffer("learns", learns)

    def forward(self, trained):
        return torch.where(self.learns, trained, self.values)
''',
}


def write_torch(project: Project, path: Path) -> list[str]:
    export = ExportModel(project)
    model, backend = export.model, PythonBackend(TORCH, TORCH_NATIVE, "self.layer{n}({a})")
    layers, forward = map(_emit_layer, export.stack.layers), backend.lines(model, export.stack)
    module = TORCH_MODULE.format(layers=indented(layers, 2), forward=indented(forward, 2))
    code = [module, emit_choose(model), emit_encode(model, "torch.from_numpy({})")]
    constants = emit_constants(model, export.stack, "{}")
    text = assemble_file(TORCH_TOP, model, code, TORCH_PARTS | backend.functions, constants)
    path.write_text(text, encoding="utf-8")
    return export.trend_warnings()


def _emit_layer(layer: DenseLayer) -> str:
    """Returns the line of `Network.__init__` that makes the layer."""
    n = layer.number
    if layer.present.all() and not layer.frozen.any() and not layer.fixed_biases.any():
        return f"self.layer{n} = linear(W{n}, B{n})"
    frozen = format_literal((str(tuple(cell)) for cell in np.argwhere(layer.frozen).tolist()), depth=2)
    fixed = format_literal(map(str, np.flatnonzero(layer.fixed_biases).tolist()), depth=2)
    return f"self.layer{n} = partly_fixed(W{n}, B{n}, frozen_weights={frozen}, fixed_biases={fixed})"
