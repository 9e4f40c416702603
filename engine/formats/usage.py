"""How to use each export, as text to copy.

`$file` is the file's name as a Python string, `$module` a name to import, `$columns` an example row,
and `$outputs` the names of the result's columns.
"""

import keyword
from pathlib import Path
from string import Template

from neuroloom.engine.formats.columns import onnx_inputs, output_names
from neuroloom.engine.formats.names import Names
from neuroloom.engine.model import Model

MOST_SHOWN = 30

ONNX = """import numpy as np
import onnxruntime

columns = $onnx_columns
session = onnxruntime.InferenceSession($file)
types = {"tensor(float)": np.float32, "tensor(string)": object}
feed = {
    i.name: np.array(columns[i.name], types[i.type]).reshape(-1, 1)
    for i in session.get_inputs()
}
[output] = session.run(["output"], feed)
print(dict(zip($outputs, output[0].tolist())))"""

NUMPY = """from $module import OUTPUTS, predict

columns = $columns
print(OUTPUTS, predict(columns))"""

TORCH = """import torch
from $module import Network, encode

columns = $columns
model = Network()
result = model(encode(columns))
print(result)

# Train it like any module. Absent edges stay absent,
# and frozen weights stay frozen.
optimiser = torch.optim.Adam(model.parameters())"""

SPREADSHEET = """Open it in Excel or LibreOffice.

Type or paste raw values into the yellow columns, one case a row, and read the prediction \
in the blue ones. The grey columns hold a live formula for each neuron."""

NPZ = """import numpy as np

# The weights work on the table's own units, a row per neuron.
arrays = dict(np.load($file))
description = arrays.pop("neuroloom")  # JSON: order and encoding
print({name: array.shape for name, array in arrays.items()})"""

SAFETENSORS = """from safetensors.torch import load_file

# The weights work on the table's own units. Those of a plain
# layered network go straight into the load_state_dict of
# Sequential(Linear, activation, Linear, ...).
weights = load_file($file)
print({name: tensor.shape for name, tensor in weights.items()})"""

CSV = """import pandas as pd

# The weights work on the table's own units.
weights = pd.read_csv($file)
print(weights[["type", "source", "target", "value"]])"""

JSON = """import json
import networkx as nx

with open($file, encoding="utf-8") as file:
    graph = nx.node_link_graph(json.load(file), edges="edges")
print(graph.edges(data="weight"), graph.graph["encoding"])"""

GRAPHML = """import networkx as nx

graph = nx.read_graphml($file)
print(graph.nodes(data="label"), graph.edges(data="weight"))"""


def fill_in(usage: str, path: Path, model: Model | None) -> str:
    importable = path.stem.isidentifier() and not keyword.iskeyword(path.stem)
    module = path.stem if importable else "your_file"
    outputs = [name for head in model.heads for name in output_names(model, head)] if model else []
    return Template(usage).substitute(
        file=repr(path.name),
        module=module,
        columns=_example(model, {}),
        onnx_columns=_example(model, onnx_inputs(model, Names()) if model else {}),
        outputs=repr(outputs),
    )


def _example(model: Model | None, renamed: dict[str, str]) -> str:
    if model is None or len(model.sources) > MOST_SHOWN:
        return "...  # Each column's name, and a list of its values"
    values = {
        name: [next(iter(source.classes), "") if source.type == "category" else float(f"{source.fill:.6g}")]
        for name, source in model.sources.items()
    }
    return (
        "{\n"
        + "".join(f"    {renamed.get(name, name)!r}: {value!r},\n" for name, value in values.items())
        + "}"
    )
