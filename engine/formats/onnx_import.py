"""Imports multilayer perceptrons from ONNX, and checks them against ONNX's reference evaluator."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from msgspec.structs import replace
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

from neuroloom.engine.arrays import Floats
from neuroloom.engine.data.encoding import Output, Target
from neuroloom.engine.data.table import sort_classes
from neuroloom.engine.errors import InputError
from neuroloom.engine.formats.files import require
from neuroloom.engine.formats.interchange import VERSION, EncodingSpec, NodeSpec, from_spec
from neuroloom.engine.formats.onnx_operators import (
    OPERATORS,
    ArgMaxLabel,
    BinaryLabels,
    OnnxTracer,
    SymbolicSum,
    Tensor,
    UnsupportedError,
    class_names,
    is_symbolic,
    run_operator,
    tensor_of,
)
from neuroloom.engine.formatting import quoted
from neuroloom.engine.project.project import Project

CHECK_ROWS = 8
MAX_CELLS = 5_000_000
TOLERANCE = 1e-3
"""As a fraction of the largest output. The file works in float32, and a misreading is far coarser."""
INTEGER_TYPES = (onnx.TensorProto.INT32, onnx.TensorProto.INT64)
IMPORTED_AS = {"ZipMap": "Identity", "LogSoftmax": "Softmax"}
MAX_OPERATORS = 10_000
Shapes = Mapping[str, tuple[int, ...]]
TARGET = "class"
LOG_SOFTMAX_NOTE = (
    "The ONNX file ended in LogSoftmax. This network gives the probabilities, not their logarithms."
)


def run_reference(model: onnx.ModelProto, feed: Mapping[str, Tensor]) -> list[Tensor]:
    """Returns the model's outputs, as ONNX's reference evaluator computes them."""
    with np.errstate(all="ignore"):
        return [np.asarray(result) for result in ReferenceEvaluator(model).run(None, dict(feed))]


def check_import(
    project: Project, model: onnx.ModelProto, shapes: Shapes, fixed_rows: int, results: Sequence[Any]
) -> None:
    """Refuses an import unless it gives the file's outputs on a few random rows.

    `shapes` are the inputs' shapes for one row, `fixed_rows` is the batch size that the file declares, and
    `results` are its outputs as they were traced.
    """
    imported = project.model()
    count = max(CHECK_ROWS, fixed_rows)
    require(count * len(project.network) <= MAX_CELLS, f"It is written for batches of {count:,} rows.")
    rows = np.random.default_rng(0).normal(size=(count, len(imported.sources))).astype(np.float32)
    for place, name in enumerate(imported.sources):
        if source := project.encoding.sources.get(name):
            rows[0, place] = next(iter(source.sentinels), math.nan)
    kinds = {tensor.type.tensor_type.elem_type for tensor in model.graph.input if tensor.name in shapes}
    if not kinds.isdisjoint(INTEGER_TYPES):
        rows = np.nan_to_num(2 * rows).round()
    cells = {name: rows[:, place].astype(str).astype(float) for place, name in enumerate(imported.sources)}
    answers = imported.predict(cells)
    found = np.hstack(answers)
    for result, reference in zip(results, _file_outputs(model, shapes, fixed_rows, rows), strict=True):
        agrees = len(reference) == len(found)
        if agrees and isinstance(result, ArgMaxLabel):
            agrees = _labels_match(reference[:, 0], imported.heads[0].target.classes, answers[0])
        elif agrees and not isinstance(result, BinaryLabels):
            tolerance = TOLERANCE * np.abs(reference).max() + 1e-6
            agrees = all(
                np.abs(found - column[:, None]).max(axis=0).min() <= tolerance for column in reference.T
            )
        require(
            agrees,
            "It computes something that no network of neurons does: on trial rows, the answers differ.",
        )


def _labels_match(labels: Tensor, classes: Sequence[str], probabilities: Floats) -> bool:
    """Returns whether each of the file's labels is the most probable class, within the tolerance."""
    if not classes:
        return True  # The scores were imported, and are checked as numbers.
    names = class_names((labels.astype(int) if labels.dtype.kind == "f" else labels).tolist())
    chosen = [
        row[classes.index(name)] if name in classes else -1
        for name, row in zip(names, probabilities, strict=True)
    ]
    return bool((chosen >= probabilities.max(axis=1) - TOLERANCE).all())


def _file_outputs(model: onnx.ModelProto, shapes: Shapes, fixed_rows: int, rows: Tensor) -> list[Tensor]:
    """Runs the file, and returns each output as [rows, values]. Whole batches show any mixing of rows."""
    trial = onnx.ModelProto()
    trial.CopyFrom(model)
    del trial.graph.node[:]
    trial.graph.node.extend(_needed_nodes(model.graph))
    for node in trial.graph.node:
        if node.op_type == "ZipMap":
            node.ClearField("attribute")
        if node.op_type in IMPORTED_AS:
            node.op_type, node.domain = IMPORTED_AS[node.op_type], ""
    declared = [tensor.type.tensor_type for tensor in model.graph.input if tensor.name in shapes]
    batch_size = len(rows) if all(tensor.shape.dim[0].dim_value <= 0 for tensor in declared) else fixed_rows
    ends, outputs = np.cumsum([math.prod(shape) for shape in shapes.values()]), []
    for start in range(0, len(rows), batch_size):
        batch = np.resize(rows[start : start + batch_size], (batch_size, rows.shape[1]))
        feed = {
            name: part.reshape(-1, *shape[1:]).astype(helper.tensor_dtype_to_np_dtype(kind.elem_type))
            for (name, shape), kind, part in zip(
                shapes.items(), declared, np.hsplit(batch, ends[:-1]), strict=True
            )
        }
        results = run_reference(trial, feed)
        outputs.append([t.reshape(batch_size if t.size % batch_size == 0 else 1, -1) for t in results])
    return [np.vstack(parts)[: len(rows)] for parts in zip(*outputs, strict=True)]


def from_onnx(model: onnx.ModelProto) -> Project:
    """Builds a project by running the file's operators on symbolic sums, and checks it against the file."""
    graph = model.graph
    require(
        len(graph.node) <= MAX_OPERATORS,
        f"It has {len(graph.node):,} operators; the limit is {MAX_OPERATORS:,}.",
    )
    nodes = _needed_nodes(graph)
    domains = ("", "ai.onnx", "ai.onnx.ml")
    if unknown := [n.op_type for n in nodes if n.op_type not in OPERATORS or n.domain not in domains]:
        raise InputError(
            f"It uses {quoted(dict.fromkeys(unknown))}, which Neuroloom does not support. "
            "Only multilayer perceptrons can be imported."
        )
    tracer = OnnxTracer()
    values: dict[str, Any] = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    inputs = [declared for declared in graph.input if declared.name not in values]
    shapes = {declared.name: _row_shape(tracer, declared) for declared in inputs}
    values |= {name: tracer.add_inputs(shape, math.prod(shape)) for name, shape in shapes.items()}
    if 1 < len(inputs) == len(tracer.nodes):
        tracer.nodes = [NodeSpec(i, "input", declared.name) for i, declared in enumerate(inputs)]
    with np.errstate(all="ignore"):
        for node in nodes:
            try:
                values[node.output[0]] = run_operator(tracer, node, [values.get(name) for name in node.input])
            except UnsupportedError as error:
                raise InputError(f"The operator “{node.op_type}” is not supported {error}.") from error
    results = [values[declared.name] for declared in graph.output]
    project = _build_project(tracer, results)
    if any(node.op_type == "LogSoftmax" for node in nodes):
        project.description = LOG_SOFTMAX_NOTE
    check_import(project, model, shapes, tracer.fixed_rows, results)
    return project


def _needed_nodes(graph: onnx.GraphProto) -> list[onnx.NodeProto]:
    """Returns the nodes that the outputs depend on."""
    needed_values, needed = {declared.name for declared in graph.output}, []
    for node in reversed(graph.node):
        if needed_values.intersection(node.output):
            needed.append(node)
            needed_values.update(node.input)
    return needed[::-1]


def _row_shape(tracer: OnnxTracer, declared: onnx.ValueInfoProto) -> tuple[int, ...]:
    """Returns the input's shape for one row. A plain vector of a fixed length is one row."""
    tensor = declared.type.tensor_type
    require(tensor.elem_type != onnx.TensorProto.STRING, f"Its input “{declared.name}” is text.")
    sizes = [dimension.dim_value for dimension in tensor.shape.dim]
    require(sizes and min(sizes[1:], default=1) > 0, f"Its input “{declared.name}” has no fixed width.")
    if len(sizes) == 1:
        return (max(sizes[0], 1),)
    tracer.fixed_rows = max(tracer.fixed_rows, sizes[0])
    return (1, *sizes[1:])


def _build_project(tracer: OnnxTracer, results: list[Any]) -> Project:
    """Builds the project from the traced neurons, with outputs and targets for the file's results."""
    labels = [result for result in results if isinstance(result, ArgMaxLabel | BinaryLabels)]
    tensors = [result for result in results if not isinstance(result, ArgMaxLabel | BinaryLabels)]
    gives_numbers, tensors = bool(tensors), tensors or [label.scores for label in labels[:1]]
    require(all(map(is_symbolic, tensors)), "An output does not depend on the inputs.")
    sums: list[SymbolicSum] = [total for tensor in tensors for total in tensor.flat]
    label = labels[0] if labels else None
    # 1 − p beside p is the same neuron.
    plain = [total for total in sums if not (label and total.is_complement and (1 - total) in sums)]
    ids = [total.neuron for total in plain if total.neuron is not None]
    if len(ids) < len(plain) or ids != sorted(set(ids)) or tracer.nodes[ids[0]].kind == "input":
        first = len(tracer.nodes)
        tracer.activate(tensor_of(plain, (-1,)), "identity")
        ids = list(range(first, len(tracer.nodes)))
    require(tracer.softmax_groups in ([], [ids]), "“Softmax” is only supported as the last step.")
    names = [f"y{n + 1}" for n in range(len(ids))] if len(ids) > 1 else ["y"]
    targets, outputs = [], []
    if isinstance(label, BinaryLabels) and all(tracer.nodes[i].activation == "sigmoid" for i in ids):
        threshold = None if label.threshold == 0.5 else label.threshold
        targets = [Target(name, ("0", "1"), threshold=threshold) for name in names]
        outputs = [Output(name, "1") for name in names]
    # Scores that the file gives as they are, and that are no probabilities, stay plain numbers.
    elif (tracer.softmax_groups and len(ids) > 1) or len(plain) < len(sums) or not gives_numbers:
        classes = label.classes if isinstance(label, ArgMaxLabel) else tuple(map(str, range(len(sums))))
        require(
            len(classes) == len(sums) and len(ids) in (1, len(sums)), "Its classes do not match its outputs."
        )
        targets = [Target(TARGET, sort_classes(classes))]
        outputs = [Output(TARGET, name) for name, total in zip(classes, sums, strict=True) if total in plain]
        names = [f"{TARGET}={output.class_name}" for output in outputs]
    for i, name in zip(ids, names, strict=True):
        tracer.nodes[i] = replace(tracer.nodes[i], kind="output", label=name)
    for number, node in enumerate([node for node in tracer.nodes if node.kind == "hidden"], 1):
        tracer.nodes[node.id] = replace(node, label=f"h{number}")
    record = EncodingSpec(
        VERSION,
        sources=tracer.sources,
        targets={target.name: target for target in targets},
        outputs=dict(zip(names, outputs, strict=False)),
    )
    return from_spec(tracer.nodes, tracer.edges, record)
