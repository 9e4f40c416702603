"""Multilayer perceptrons from ONNX, as PyTorch and skl2onnx write them."""

from typing import Any

import numpy as np
import onnx
from msgspec.structs import replace
from onnx import numpy_helper
from scipy import sparse

from neuroloom.engine.data.encoding import Output, Target
from neuroloom.engine.data.table import sort_classes
from neuroloom.engine.errors import InputError
from neuroloom.engine.formats.guard import require
from neuroloom.engine.formats.onnx_operators import (
    ACTIVATIONS,
    OPERATORS,
    Sums,
    Tracer,
    UnsupportedError,
    Winner,
    concat,
)
from neuroloom.engine.formats.portable import VERSION, Node, Portable, Record, from_portable
from neuroloom.engine.network import rules
from neuroloom.engine.project import Project
from neuroloom.engine.words import quoted

MAX_OPERATORS = 10_000
MAX_WORK = 40 * rules.MAX_EDGES
"""Weights held by all tensors together."""
TARGET = "class"


def from_onnx(graph: onnx.GraphProto) -> Project:
    require(
        len(graph.node) <= MAX_OPERATORS,
        f"It has {len(graph.node):,} operators; the limit is {MAX_OPERATORS:,}.",
    )
    nodes = _needed(graph)
    known = {*OPERATORS, *ACTIVATIONS}
    if unknown := [
        n.op_type for n in nodes if n.op_type not in known or n.domain not in ("", "ai.onnx", "ai.onnx.ml")
    ]:
        raise InputError(
            f"It uses {quoted(dict.fromkeys(unknown))}, which Neuroloom does not support. "
            "Only multilayer perceptrons can be imported."
        )
    tracer, work = Tracer(), 0
    values: dict[str, Any] = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    inputs = [declared for declared in graph.input if declared.name not in values]
    for declared in inputs:
        values[declared.name] = tracer.add_inputs(declared)
    if 1 < len(inputs) == len(tracer.nodes):
        tracer.nodes = [Node(i, "input", declared.name) for i, declared in enumerate(inputs)]
    with np.errstate(all="ignore"):
        for node in nodes:
            try:
                value = values[node.output[0]] = tracer.run(node, [values.get(name) for name in node.input])
            except UnsupportedError as error:
                raise InputError(f"The operator “{node.op_type}” is not supported {error}.") from error
            work += value.weights.nnz + len(value) if isinstance(value, Sums) else 0
            require(work <= MAX_WORK, "It has too many operators on large layers.")
    return _project(tracer, [values[declared.name] for declared in graph.output])


def _needed(graph: onnx.GraphProto) -> list[onnx.NodeProto]:
    """The nodes that the outputs depend on, apart from those that only work out a shape."""
    wanted, needed = {declared.name for declared in graph.output}, []
    for node in reversed(graph.node):
        if wanted.intersection(node.output) or node.op_type == "Constant":
            needed.append(node)
            wanted.update(node.input[:1] if node.op_type == "Reshape" else node.input)
    return needed[::-1]


def _project(tracer: Tracer, results: list[Any]) -> Project:
    scored = [result.scores if isinstance(result, Winner) else result for result in results]
    require(all(isinstance(result, Sums) for result in scored), "An output does not depend on the inputs.")
    sums = concat(tracer, [result for result in results if isinstance(result, Sums)] or scored, {"axis": 1})
    classes = next((result.classes for result in scored if result.classes), ())
    if len(classes) == 2 == len(sums) and not abs(sums.weights.sum(axis=0)).any() and sums.offsets.sum() == 1:
        sums = Sums(sparse.csr_array(sums.weights)[[1]], sums.offsets[1:])  # 1 − p and p are one neuron.
    else:
        require(len(classes) in (0, len(sums)), "Its classes do not match its outputs.")
    ids = sums.neurons()
    if ids is None or ids != sorted(ids) or tracer.nodes[ids[0]].kind == "input":
        ids = tracer.activate(sums, "identity").neurons() or []
    require(tracer.softmax_groups in ([], [ids]), "“Softmax” is only supported as the last step.")
    if tracer.softmax_groups and not classes and len(ids) > 1:
        classes = tuple(map(str, range(len(ids))))
    outputs = {f"{TARGET}={name}": Output(TARGET, name) for name in classes[-len(ids) :]}
    labels = list(outputs) or ([f"y{n + 1}" for n in range(len(ids))] if len(ids) > 1 else ["y"])
    for i, label in zip(ids, labels, strict=True):
        tracer.nodes[i] = replace(tracer.nodes[i], kind="output", label=label)
    for number, node in enumerate([node for node in tracer.nodes if node.kind == "hidden"], 1):
        tracer.nodes[node.id] = replace(node, label=f"h{number}")
    targets = {TARGET: Target(TARGET, sort_classes(classes))} if classes else {}
    return from_portable(
        Portable(tracer.nodes, tracer.edges, Record(VERSION, targets=targets, outputs=outputs))
    )
