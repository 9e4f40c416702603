"""Writes a model as an ONNX graph of standard operators, and opens ONNX files."""

import math
from collections.abc import Mapping
from pathlib import Path

import msgspec
import numpy as np
import onnx
from onnx import TensorProto, external_data_helper, helper, numpy_helper

from neuroloom.engine.codegen.backend import ExportModel, FloatType, impute_as, standardised, unscaled_input
from neuroloom.engine.codegen.columns import (
    all_output_names,
    likely_spellings,
    membership_matrix,
    onnx_inputs,
    terms_by_column,
)
from neuroloom.engine.codegen.onnx_builder import OnnxBuilder, PlainOnnxBuilder
from neuroloom.engine.data.encoding import Target
from neuroloom.engine.formats.files import require
from neuroloom.engine.formats.interchange import to_spec
from neuroloom.engine.formats.onnx_import import from_onnx, run_reference
from neuroloom.engine.formats.tensors import METADATA_KEY, encode_metadata, from_tensors
from neuroloom.engine.functions.expression import variable
from neuroloom.engine.model.model import Model
from neuroloom.engine.project.project import Project

# ONNX Runtime refuses the library's own, newer defaults.
OPSET = 20
IR_VERSION = 9
PRODUCER = "Neuroloom"
PLAIN_INPUT = "input"
MAX_VALUES = 30_000_000


def to_onnx(export: ExportModel, input_dtype: FloatType = np.float32) -> onnx.ModelProto:
    """Returns a graph with an input for each column, an `output`, and for a classifier a `label`."""
    model = export.model
    builder = OnnxBuilder(np.float64 if input_dtype is np.float64 else export.choose_compute_dtype())
    columns = onnx_inputs(model, builder.names)
    real = helper.np_dtype_to_tensor_dtype(np.dtype(input_dtype))
    inputs, matches = [], {}
    for name, source in model.sources.items():
        kind = TensorProto.STRING if source.type == "category" else real
        inputs.append(helper.make_tensor_value_info(columns[name], kind, ["N", 1]))
        if source.type == "category":
            classes = likely_spellings(source)
            spellings = builder.constant("spellings", [*classes], object)
            matches[name] = builder.op("Equal", columns[name], spellings), [*classes.values()]
    numeric = [name for name in model.sources if name not in matches]
    numbers = builder.cast(builder.concatenate([columns[n] for n in numeric]), input_dtype) if numeric else ""
    encoded = _encode(builder, model, numbers, numeric, matches, input_dtype)
    answers = builder.forward(model, export.stack, encoded)
    result = builder.concatenate(answers)
    builder.name_result(
        result if builder.dtype is input_dtype else builder.op("Cast", result, to=real), "output"
    )
    outputs = [helper.make_tensor_value_info("output", real, ["N", len(all_output_names(model))])]
    if model.is_classifier:
        several = len(answers) > 1
        labels = [_label(builder, h.target, p, several) for h, p in zip(model.heads, answers, strict=True)]
        builder.name_result(builder.concatenate(labels), "label")
        shape: list[str | int] = ["N", len(answers)] if several else ["N"]
        outputs.append(helper.make_tensor_value_info("label", TensorProto.STRING, shape))
    return _assemble(export, builder, inputs, outputs, {"columns": {columns[n]: n for n in model.sources}})


def to_plain_onnx(export: ExportModel) -> onnx.ModelProto:
    """Returns a graph of one float matrix in and one out. A class is given by its index."""
    model, builder = export.model, PlainOnnxBuilder()
    names, matrix, _ = list(model.sources), builder.names.claim(PLAIN_INPUT), builder.names.claim("output")
    matches = {}
    for index, (name, source) in enumerate(model.sources.items()):
        if source.type == "category":
            codes = builder.constant("codes", [range(len(source.classes))])
            column = builder.select(matrix, [index], len(names))
            matches[name] = builder.op("Equal", column, codes), list(source.classes)
    encoded = _encode(builder, model, matrix, names, matches, np.float32)
    answers = builder.forward(model, export.stack, encoded)
    builder.name_result(builder.concatenate(answers), "output")
    inputs = [helper.make_tensor_value_info(matrix, TensorProto.FLOAT, ["N", len(names)])]
    outputs = [
        helper.make_tensor_value_info("output", TensorProto.FLOAT, ["N", len(all_output_names(model))])
    ]
    classes = {name: model.sources[name].classes for name in matches}
    return _assemble(export, builder, inputs, outputs, {"columns": names, "classes": classes})


def _assemble(
    export: ExportModel,
    builder: OnnxBuilder,
    inputs: list[onnx.ValueInfoProto],
    outputs: list[onnx.ValueInfoProto],
    metadata: Mapping[str, object],
) -> onnx.ModelProto:
    """Returns the model, with the metadata that lets Neuroloom open it again."""
    result = helper.make_model(
        helper.make_graph(builder.nodes, "network", inputs, outputs, builder.constants),
        opset_imports=[helper.make_opsetid("", OPSET)],
        ir_version=IR_VERSION,
        producer_name=PRODUCER,
    )
    metadata = {**metadata, "outputs": all_output_names(export.model)}
    targets = [head.target for head in export.model.heads]
    if thresholds := {target.name: target.threshold for target in targets if target.threshold is not None}:
        metadata["thresholds"] = thresholds
    properties = {key: msgspec.json.encode(value).decode() for key, value in metadata.items()}
    properties[METADATA_KEY] = encode_metadata(
        to_spec(export.project, {}), export.stack, builder.weight_names
    )
    helper.set_model_props(result, properties)
    return result


def _encode(
    builder: OnnxBuilder,
    model: Model,
    raw: str,
    columns: list[str],
    matches: Mapping[str, tuple[str, list[str]]],
    input_dtype: FloatType,
) -> str:
    """Adds the nodes that impute, encode and scale the inputs, and returns their result.

    `raw` holds `columns` side by side. For a column of classes, `matches` holds a tensor that says which
    spelling each cell equals, and the class behind each spelling.
    """
    blocks: list[str] = []
    keys: list[object] = [name for name in columns if name not in matches]
    if keys:
        formulas = [
            impute_as(model.sources[name], variable(index), input_dtype)
            for index, name in enumerate(columns)
            if name not in matches
        ]
        blocks.append(builder.vectorise(formulas, raw, len(columns)))
    terms = terms_by_column(model)
    for name, (equal, classes) in matches.items():
        membership = builder.constant("one_hot", membership_matrix(classes, terms[name]))
        blocks.append(builder.op("MatMul", builder.cast(equal, bool), membership))
        keys += terms[name]
    cells = {key: variable(index) for index, key in enumerate(keys)}
    numbers = {name: cells[name] for name in columns if name not in matches}
    formulas = [unscaled_input(feature, numbers, cells.__getitem__) for feature in model.features]
    inputs = builder.vectorise(formulas, builder.concatenate(blocks), len(keys))
    centers, scales = np.array([(feature.center, feature.scale) for feature in model.features]).T
    return builder.formula(standardised(variable(inputs), centers, scales, builder.dtype))


def _label(builder: OnnxBuilder, target: Target, probabilities: str, as_column: bool) -> str:
    """Adds the nodes that name a target's predicted class."""
    if target.threshold is None:
        best = builder.op("ArgMax", probabilities, axis=1, keepdims=int(as_column))
    else:
        later = builder.op(
            "Gather", probabilities, builder.constant("later", [1] if as_column else 1, np.int64), axis=1
        )
        best = builder.op("Cast", builder.formula(variable(later) >= target.threshold), to=TensorProto.INT64)
    return builder.op("Gather", builder.constant("classes", target.classes, object), best)


def write(project: Project, path: Path, float64: bool = False) -> list[str]:
    """Writes the graph, and runs it to measure its precision."""
    export, input_dtype = ExportModel(project), np.float64 if float64 else np.float32
    model = to_onnx(export, input_dtype)
    path.write_bytes(model.SerializeToString())
    with np.errstate(over="ignore"):
        feed = {
            declared.name: np.array(column, object if isinstance(column, list) else input_dtype)[:, None]
            for declared, column in zip(model.graph.input, export.raw_columns().values(), strict=True)
        }
    return export.numeric_warnings(run_reference(model, feed)[0], input_dtype)


def write_plain(project: Project, path: Path) -> list[str]:
    """Writes ONNX for small runtimes, such as OpenCV's, and runs it to measure its precision."""
    export = ExportModel(project)
    model = to_plain_onnx(export)
    path.write_bytes(model.SerializeToString())
    with np.errstate(over="ignore"):
        matrix = np.column_stack([export.cells[name] for name in export.model.sources]).astype(np.float32)
    [found] = run_reference(model, {PLAIN_INPUT: matrix})
    found = max(found, export.simulate(np.float32, np.float32), key=export.error)
    advice = "Plain ONNX is float32 throughout; the usual ONNX need not be."
    return export.numeric_warnings(found, np.float32, advice)


def read(path: Path) -> Project:
    """Opens an ONNX file: from its metadata if Neuroloom wrote it, and else by importing its graph."""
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
