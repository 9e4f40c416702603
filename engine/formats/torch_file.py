"""A Python file with a trainable PyTorch module."""

from pathlib import Path

import numpy as np

from neuroloom.engine.formats import python_source as source
from neuroloom.engine.formats.layers import Layer, make_stack
from neuroloom.engine.formats.python_parts import READERS, TORCH
from neuroloom.engine.project import Project

TOP = '''"""A neural network from Neuroloom, as a trainable PyTorch module.

    model = Network()
    result = model(encode(columns))

`columns` is a mapping, such as a dict or a pandas DataFrame, from each name in COLUMNS to its raw
values. None, NaN and empty text are missing. `result` has a column for each name in OUTPUTS: a
probability per class, or targets in their own units. The module is float64; `.float()` makes it faster.
"""

import numpy as np
import torch
from torch import nn{functions}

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


def write(project: Project, path: Path) -> None:
    model, stack = project.model(), make_stack(project.network)
    forward = source.forward_lines(
        model, stack, lambda layer, values: f"self.layer{layer.number}({values})", "outputs.new_tensor({})"
    )
    module = MODULE.format(
        layers=source.indented(map(_construction, stack.layers), 2), forward=source.indented(forward, 2)
    )
    data = [
        "# A weight matrix has a row for each neuron and a column for each value that feeds its layer.",
        f"CENTERS = {source.floats(feature.center for feature in model.features)}",
        f"SCALES = {source.floats(feature.scale for feature in model.features)}",
    ]
    for layer in stack.layers:
        data += [
            f"W{layer.number} = {source.matrix(layer)}",
            f"B{layer.number} = {source.floats(layer.biases)}",
        ]
    used = {name for layer in stack.layers for name, _ in layer.activations}
    top = TOP.format(functions="".join(f", {name}" for name in ("relu", "sigmoid", "tanh") if name in used))
    code = [module, source.encoder(model, "torch.from_numpy({})")]
    path.write_text(
        source.assemble(top + source.name_lists(model), READERS | TORCH, code, data), encoding="utf-8"
    )


def _construction(layer: Layer) -> str:
    n = layer.number
    if layer.present.all() and not layer.frozen.any() and not layer.fixed_biases.any():
        return f"self.layer{n} = linear(W{n}, B{n})"
    frozen = source.literal((str(tuple(cell)) for cell in np.argwhere(layer.frozen).tolist()), depth=2)
    fixed = source.literal(map(str, np.flatnonzero(layer.fixed_biases).tolist()), depth=2)
    return f"self.layer{n} = partly_fixed(W{n}, B{n}, frozen_weights={frozen}, fixed_biases={fixed})"
