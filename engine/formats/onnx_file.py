"""ONNX files: our own, which describe themselves, and perceptrons from elsewhere."""

import math
from pathlib import Path

import numpy as np
import onnx
from onnx import external_data_helper, numpy_helper

from neuroloom.engine.formats.guard import require
from neuroloom.engine.formats.onnx_import.onnx_import import from_onnx
from neuroloom.engine.formats.onnx_import.reference import run_reference
from neuroloom.engine.formats.running.columns import date_warnings
from neuroloom.engine.formats.running.onnx_export import PRODUCER, to_onnx
from neuroloom.engine.formats.running.precision import FLOAT64_ADVICE, ExportModel
from neuroloom.engine.formats.weights.tensors import METADATA_KEY, from_tensors
from neuroloom.engine.project.project import Project

MAX_VALUES = 30_000_000


def write(project: Project, path: Path, float64: bool = False) -> list[str]:
    trial, given_as = ExportModel(project), np.float64 if float64 else np.float32
    model = to_onnx(trial, given_as)
    path.write_bytes(model.SerializeToString())
    with np.errstate(over="ignore"):
        feed = {
            declared.name: np.array(column, object if isinstance(column, list) else given_as)[:, None]
            for declared, column in zip(model.graph.input, trial.raw_columns().values(), strict=True)
        }
    return trial.warnings(run_reference(model, feed)[0], given_as, FLOAT64_ADVICE) + date_warnings(
        trial.model
    )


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
        if entry.key == METADATA_KEY:
            return from_tensors(entry.value, lambda name: numpy_helper.to_array(tensors[name]))
    require(model.producer_name != PRODUCER, "It is damaged: the description of its neurons is missing.")
    return from_onnx(model)
