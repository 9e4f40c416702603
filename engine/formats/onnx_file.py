"""ONNX files: our own, which describe themselves, and perceptrons from elsewhere."""

import math
from pathlib import Path

import onnx
from onnx import external_data_helper, numpy_helper

from neuroloom.engine.formats.guard import require
from neuroloom.engine.formats.onnx_export import PRODUCER, to_onnx
from neuroloom.engine.formats.onnx_import import from_onnx
from neuroloom.engine.formats.tensors import DESCRIPTION, from_tensors
from neuroloom.engine.project import Project

MAX_VALUES = 30_000_000


def write(project: Project, path: Path) -> None:
    path.write_bytes(to_onnx(project).SerializeToString())


def read(path: Path) -> Project:
    model = onnx.load_model_from_string(path.read_bytes())
    require(model.graph.output and model.opset_import, "It is damaged: it lacks outputs or an operator set.")
    tensors = {tensor.name: tensor for tensor in model.graph.initializer}
    values = sum(math.prod(tensor.dims) for tensor in tensors.values())
    require(values <= MAX_VALUES, f"Its tensors hold {values:,} numbers; the limit is {MAX_VALUES:,}.")
    # PyTorch keeps weights in a second file. The library reads none from outside this folder.
    for tensor in filter(external_data_helper.uses_external_data, tensors.values()):
        beside = external_data_helper.ExternalDataInfo(tensor).location
        require((path.parent / beside).is_file(), f"Its weights are in “{beside}”, which is not beside it.")
    external_data_helper.load_external_data_for_model(model, str(path.absolute().parent))
    for entry in model.metadata_props:
        if entry.key == DESCRIPTION:
            return from_tensors(entry.value, lambda name: numpy_helper.to_array(tensors[name]))
    require(model.producer_name != PRODUCER, "It is damaged: the description of its neurons is missing.")
    return from_onnx(model.graph)
