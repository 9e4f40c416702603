"""Writes a model as an ONNX graph of standard operators, and opens ONNX files."""

import math
from collections.abc import Mapping
from pathlib import Path

import msgspec
import numpy as np
import onnx
from onnx import TensorProto, external_data_helper, helper, numpy_helper

from neuroloom.engine.codegen.backend import (
    ExportModel,
    FloatType,
    impute_as,
    standardised,
    unscaled_input,
)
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


def to_onnx(trial: ExportModel, given_as: FloatType = np.float32) -> onnx.ModelProto:
    """An input for each column, and a `label` beside a classifier's `output`."""
    model = trial.model
    builder = OnnxBuilder(np.float64 if given_as is np.float64 else trial.working_dtype())
    columns = onnx_inputs(model, builder.names)
    real = helper.np_dtype_to_tensor_dtype(np.dtype(given_as))
    inputs, matches = [], {}
    for name, source in model.sources.items():
        kind = TensorProto.STRING if source.type == "category" else real
        inputs.append(helper.make_tensor_value_info(columns[name], kind, ["N", 1]))
        if source.type == "category":
            classes = likely_spellings(source)
            spellings = builder.constant("spellings", [*classes], object)
            matches[name] = builder.op("Equal", columns[name], spellings), [*classes.values()]
    numeric = [name for name in model.sources if name not in matches]
    numbers = builder.cast(builder.joined([columns[n] for n in numeric]), given_as) if numeric else ""
    answers = builder.forward(
        model, trial.stack, _encode(builder, model, numbers, numeric, matches, given_as)
    )
    result = builder.joined(answers)
    builder.name_result(
        result if builder.dtype is given_as else builder.op("Cast", result, to=real), "output"
    )
    outputs = [helper.make_tensor_value_info("output", real, ["N", len(all_output_names(model))])]
    if model.is_classifier:
        several = len(answers) > 1
        labels = [_label(builder, h.target, p, several) for h, p in zip(model.heads, answers, strict=True)]
        builder.name_result(builder.joined(labels), "label")
        shape: list[str | int] = ["N", len(answers)] if several else ["N"]
        outputs.append(helper.make_tensor_value_info("label", TensorProto.STRING, shape))
    return _assemble(trial, builder, inputs, outputs, {"columns": {columns[n]: n for n in model.sources}})


def to_plain_onnx(trial: ExportModel) -> onnx.ModelProto:
    """One float matrix in and one out, for runtimes without strings. A class is given by its position."""
    model, builder = trial.model, PlainOnnxBuilder()
    names, matrix, _ = list(model.sources), builder.names.claim(PLAIN_INPUT), builder.names.claim("output")
    matches = {}
    for place, (name, source) in enumerate(model.sources.items()):
        if source.type == "category":
            codes = builder.constant("codes", [range(len(source.classes))])
            column = builder.picked(matrix, [place], len(names))
            matches[name] = builder.op("Equal", column, codes), list(source.classes)
    answers = builder.forward(model, trial.stack, _encode(builder, model, matrix, names, matches, np.float32))
    builder.name_result(builder.joined(answers), "output")
    inputs = [helper.make_tensor_value_info(matrix, TensorProto.FLOAT, ["N", len(names)])]
    outputs = [
        helper.make_tensor_value_info("output", TensorProto.FLOAT, ["N", len(all_output_names(model))])
    ]
    classes = {name: model.sources[name].classes for name in matches}
    return _assemble(trial, builder, inputs, outputs, {"columns": names, "classes": classes})


def _assemble(
    trial: ExportModel,
    builder: OnnxBuilder,
    inputs: list[onnx.ValueInfoProto],
    outputs: list[onnx.ValueInfoProto],
    facts: Mapping[str, object],
) -> onnx.ModelProto:
    result = helper.make_model(
        helper.make_graph(builder.nodes, "network", inputs, outputs, builder.constants),
        opset_imports=[helper.make_opsetid("", OPSET)],
        ir_version=IR_VERSION,
        producer_name=PRODUCER,
    )
    facts = {**facts, "outputs": all_output_names(trial.model)}
    targets = [head.target for head in trial.model.heads]
    if thresholds := {one.name: one.threshold for one in targets if one.threshold is not None}:
        facts["thresholds"] = thresholds
    properties = {key: msgspec.json.encode(value).decode() for key, value in facts.items()}
    properties[METADATA_KEY] = encode_metadata(to_spec(trial.project, {}), trial.stack, builder.weight_names)
    helper.set_model_props(result, properties)
    return result


def _encode(
    builder: OnnxBuilder,
    model: Model,
    raw: str,
    columns: list[str],
    matches: Mapping[str, tuple[str, list[str]]],
    given_as: FloatType,
) -> str:
    """The input neurons' values.

    `raw` holds `columns` side by side. A column of classes has in `matches` a tensor that says
    which spelling each cell equals, and the class behind each spelling.
    """
    blocks: list[str] = []
    held: list[object] = [name for name in columns if name not in matches]
    if held:
        formulas = [
            impute_as(model.sources[name], variable(place), given_as)
            for place, name in enumerate(columns)
            if name not in matches
        ]
        blocks.append(builder.vectorise(formulas, raw, len(columns)))
    terms = terms_by_column(model)
    for name, (equal, classes) in matches.items():
        switches = builder.constant("one_hot", membership_matrix(classes, terms[name]))
        blocks.append(builder.op("MatMul", builder.cast(equal, bool), switches))
        held += terms[name]
    cells = {key: variable(place) for place, key in enumerate(held)}
    numbers = {name: cells[name] for name in columns if name not in matches}
    formulas = [unscaled_input(feature, numbers, cells.__getitem__) for feature in model.features]
    inputs = builder.vectorise(formulas, builder.joined(blocks), len(held))
    centers, scales = np.array([(feature.center, feature.scale) for feature in model.features]).T
    return builder.formula(standardised(variable(inputs), centers, scales, builder.dtype))


def _label(builder: OnnxBuilder, target: Target, shares: str, as_column: bool) -> str:
    if target.threshold is None:
        best = builder.op("ArgMax", shares, axis=1, keepdims=int(as_column))
    else:
        later = builder.op(
            "Gather", shares, builder.constant("later", [1] if as_column else 1, np.int64), axis=1
        )
        best = builder.op("Cast", builder.formula(variable(later) >= target.threshold), to=TensorProto.INT64)
    return builder.op("Gather", builder.constant("classes", target.classes, object), best)


def write(project: Project, path: Path, float64: bool = False) -> list[str]:
    trial, given_as = ExportModel(project), np.float64 if float64 else np.float32
    model = to_onnx(trial, given_as)
    path.write_bytes(model.SerializeToString())
    with np.errstate(over="ignore"):
        feed = {
            declared.name: np.array(column, object if isinstance(column, list) else given_as)[:, None]
            for declared, column in zip(model.graph.input, trial.raw_columns().values(), strict=True)
        }
    return trial.numeric_warnings(run_reference(model, feed)[0], given_as)


def write_plain(project: Project, path: Path) -> list[str]:
    """Writes ONNX for small runtimes, such as OpenCV's, and runs it to measure its precision."""
    trial = ExportModel(project)
    model = to_plain_onnx(trial)
    path.write_bytes(model.SerializeToString())
    with np.errstate(over="ignore"):
        matrix = np.column_stack([trial.cells[name] for name in trial.model.sources]).astype(np.float32)
    [found] = run_reference(model, {PLAIN_INPUT: matrix})
    found = max(found, trial.simulate(np.float32, np.float32), key=trial.error)
    advice = "Plain ONNX is float32 throughout; the usual ONNX need not be."
    return trial.numeric_warnings(found, np.float32, advice)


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
