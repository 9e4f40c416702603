"""A Python file with a trainable PyTorch module."""

from pathlib import Path

import numpy as np

from neuroloom.engine.codegen import numpy_file, python_source
from neuroloom.engine.codegen.backend import ExportModel
from neuroloom.engine.codegen.python_source import READERS, TORCH_PARTS
from neuroloom.engine.formats.tensors import DenseLayer
from neuroloom.engine.functions.activations import LEAK
from neuroloom.engine.project.project import Project

TOP = '''"""A neural network from Neuroloom, as a trainable PyTorch module.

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

MODULE = '''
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
NATIVE = {
    "sigmoid": "torch.sigmoid(z)",
    "relu": "torch.relu(z)",
    "leaky_relu": f"nn.functional.leaky_relu(z, {LEAK})",
    "softplus": "nn.functional.softplus(z, threshold=40)",
    "gelu": 'nn.functional.gelu(z, approximate="tanh")',
    "clip": "z.clip(0, 1)",
    "softmax": "z.softmax(dim=1)",
    "share": numpy_file.NATIVE["share"],
}


def write(project: Project, path: Path) -> list[str]:
    trial, writer = (
        ExportModel(project),
        python_source.PythonBackend(python_source.TORCH, NATIVE, "self.layer{n}({a})"),
    )
    model, stack = trial.model, trial.stack
    forward = writer.lines(model, stack)
    module = MODULE.format(
        layers=python_source.indented(map(_construction, stack.layers), 2),
        forward=python_source.indented(forward, 2),
    )
    data = [
        "# A weight matrix has a row for each neuron and a column for each value that feeds its layer.",
        f"CENTERS = {python_source.format_floats(feature.center for feature in model.features)}",
        f"SCALES = {python_source.format_floats(feature.scale for feature in model.features)}",
    ]
    for layer in stack.layers:
        data += [
            f"W{layer.number} = {python_source.format_matrix(layer)}",
            f"B{layer.number} = {python_source.format_floats(layer.biases)}",
        ]
    code = [
        module,
        python_source.emit_choose(model),
        python_source.emit_encode(model, "torch.from_numpy({})"),
    ]
    parts = READERS | TORCH_PARTS | writer.functions
    path.write_text(
        python_source.assemble_file(TOP + python_source.emit_name_lists(model), parts, code, data),
        encoding="utf-8",
    )
    return trial.warnings(trial.simulate())


def _construction(layer: DenseLayer) -> str:
    n = layer.number
    if layer.present.all() and not layer.frozen.any() and not layer.fixed_biases.any():
        return f"self.layer{n} = linear(W{n}, B{n})"
    frozen = python_source.format_literal(
        (str(tuple(cell)) for cell in np.argwhere(layer.frozen).tolist()), depth=2
    )
    fixed = python_source.format_literal(map(str, np.flatnonzero(layer.fixed_biases).tolist()), depth=2)
    return f"self.layer{n} = partly_fixed(W{n}, B{n}, frozen_weights={frozen}, fixed_biases={fixed})"
