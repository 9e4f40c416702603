"""A model as an ONNX graph of standard operators: raw columns in, predictions out."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import msgspec
import numpy as np
import onnx
from numpy.typing import ArrayLike
from onnx import TensorProto, helper, numpy_helper

from neuroloom.engine.compute.activations import LEAK, STEP_TIE
from neuroloom.engine.data.encoding import Term
from neuroloom.engine.formats.columns import (
    likely_spellings,
    membership,
    onnx_inputs,
    output_names,
    terms_by_column,
)
from neuroloom.engine.formats.layers import Stack, make_stack
from neuroloom.engine.formats.names import Names
from neuroloom.engine.formats.portable import to_portable
from neuroloom.engine.formats.precision import needs_float64
from neuroloom.engine.formats.tensors import DESCRIPTION, describe, tensor_names
from neuroloom.engine.model import SHARE_FLOOR, Head, Model
from neuroloom.engine.project import Project

# ONNX Runtime refuses the library's own, newer defaults.
OPSET = 20
IR_VERSION = 9
PRODUCER = "Neuroloom"


class Builder:
    """Collects nodes and constants. Every tensor is [rows, columns], and is known by its name."""

    def __init__(self, double: bool) -> None:
        self.double = double
        self.names = Names()
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []

    def op(self, operator: str, *inputs: str, name: str = "", **attributes: Any) -> str:
        output = self.names.claim(name or operator.lower())
        self.nodes.append(helper.make_node(operator, inputs, [output], output, **attributes))
        return output

    def constant(self, name: str, values: ArrayLike, dtype: Any = None) -> str:
        name = self.names.claim(name)
        array = np.asarray(values, dtype or (np.float64 if self.double else np.float32))
        self.constants.append(numpy_helper.from_array(array, name))
        return name

    def unless(self, neutral: float, operator: str, tensor: str, name: str, values: ArrayLike) -> str:
        """Arithmetic with constants, left out where it would change nothing."""
        needed = (np.asarray(values) != neutral).any()
        return self.op(operator, tensor, self.constant(name, values)) if needed else tensor

    def real(self, tensor: str) -> str:
        return self.op("Cast", tensor, to=TensorProto.DOUBLE if self.double else TensorProto.FLOAT)

    def join(self, tensors: Sequence[str]) -> str:
        return self.op("Concat", *tensors, axis=1) if len(tensors) > 1 else tensors[0]

    def pick(self, tensor: str, places: Sequence[int], width: int) -> str:
        if list(places) == list(range(width)):
            return tensor
        return self.op("Gather", tensor, self.constant("places", places, np.int64), axis=1)


ACTIVATIONS: dict[str, Callable[[Builder, str], str]] = {
    "step": lambda b, z: b.real(b.op("GreaterOrEqual", z, b.constant("tie", -STEP_TIE))),
    "identity": lambda b, z: z,
    "sigmoid": lambda b, z: b.op("Sigmoid", z),
    "tanh": lambda b, z: b.op("Tanh", z),
    "relu": lambda b, z: b.op("Relu", z),
    # LeakyRelu's slope is a float32, whatever it is applied to.
    "leaky_relu": lambda b, z: (
        b.op("Max", z, b.op("Mul", z, b.constant("leak", LEAK)))
        if b.double
        else b.op("LeakyRelu", z, alpha=LEAK)
    ),
    "softmax": lambda b, z: b.op("Softmax", z, axis=1),
}


def to_onnx(project: Project) -> onnx.ModelProto:
    model, stack = project.model(), make_stack(project.network)
    builder = Builder(needs_float64(project, model))
    columns = onnx_inputs(model, builder.names)
    outputs, weight_names = _network(builder, stack, _encode(builder, model, columns))
    heads = [_head(builder, head, outputs, len(stack.output_places)) for head in model.heads]
    names = [name for head in model.heads for name in output_names(model, head)]
    joined = builder.join(heads)
    _name_result(
        builder, builder.op("Cast", joined, to=TensorProto.FLOAT) if builder.double else joined, "output"
    )
    declared = [helper.make_tensor_value_info("output", TensorProto.FLOAT, ["N", len(names)])]
    if model.classifies:
        labels = [
            _label(builder, head, shares, len(heads)) for head, shares in zip(model.heads, heads, strict=True)
        ]
        _name_result(builder, builder.join(labels), "label")
        shape: list[str | int] = ["N", len(heads)] if len(heads) > 1 else ["N"]
        declared.append(helper.make_tensor_value_info("label", TensorProto.STRING, shape))
    inputs = [
        helper.make_tensor_value_info(
            columns[name], TensorProto.STRING if source.type == "category" else TensorProto.FLOAT, ["N", 1]
        )
        for name, source in model.sources.items()
    ]
    result = helper.make_model(
        helper.make_graph(builder.nodes, "network", inputs, declared, builder.constants),
        opset_imports=[helper.make_opsetid("", OPSET)],
        ir_version=IR_VERSION,
        producer_name=PRODUCER,
    )
    properties = {
        "columns": msgspec.json.encode({columns[name]: name for name in model.sources}).decode(),
        "outputs": msgspec.json.encode(names).decode(),
        DESCRIPTION: describe(to_portable(project, {}), stack, weight_names),
    }
    helper.set_model_props(result, properties)
    return result


def _encode(builder: Builder, model: Model, columns: dict[str, str]) -> str:
    """Works out every distinct term and product side by side, then picks the inputs from them."""
    blocks: list[str] = []
    held: list[tuple[Term, ...]] = []
    terms = terms_by_column(model)
    if numeric := [name for name, source in model.sources.items() if source.type != "category"]:
        raw = builder.join([columns[name] for name in numeric])
        fills = builder.constant("fills", [model.sources[name].fill for name in numeric])
        known = builder.real(raw) if builder.double else raw
        numbers = builder.op("Where", builder.op("IsNaN", raw), fills, known, name="filled")
        blocks.append(numbers)
        held += [(Term(name),) for name in numeric]
        for place, name in enumerate(numeric):
            for term in terms[name]:
                if term != Term(name):
                    blocks.append(_derive(builder, term, builder.pick(numbers, [place], len(numeric))))
                    held.append((term,))
    for name, source in model.sources.items():
        if source.type == "category":
            classes = likely_spellings(source)
            equal = builder.op("Equal", columns[name], builder.constant("spellings", [*classes], object))
            switches = builder.constant("one_hot", membership([*classes.values()], terms[name]))
            blocks.append(builder.op("MatMul", builder.real(equal), switches))
            held += [(term,) for term in terms[name]]
    singles, width = builder.join(blocks), len(held)
    places = {key: place for place, key in enumerate(held)}
    blocks = [singles]
    for feature in model.features:
        if feature.terms not in places:
            factors = [builder.pick(singles, [places[term,]], width) for term in feature.terms]
            blocks.append(functools.reduce(lambda a, b: builder.op("Mul", a, b), factors))
            places[feature.terms] = len(places)
    inputs = builder.pick(builder.join(blocks), [places[f.terms] for f in model.features], len(places))
    centers = np.array([feature.center for feature in model.features])
    inputs = builder.unless(0, "Sub", inputs, "centers", centers)
    if not builder.double:
        # float32 holds a mean year of 2008.06 too coarsely beside a spread of 0.8.
        inputs = builder.unless(0, "Sub", inputs, "center_remainders", centers - centers.astype(np.float32))
    return builder.unless(1, "Div", inputs, "scales", [feature.scale for feature in model.features])


def _derive(builder: Builder, term: Term, values: str) -> str:
    values = builder.unless(0, "Sub", values, "shift", term.shift)
    values = builder.unless(1, "Div", values, "divisor", term.divisor)
    if term.function == "log":
        values = builder.op("Log", builder.op("Max", values, builder.constant("floor", term.floor)))
    elif term.function != "value":
        # Many releases of ONNX Runtime have no float64 cosine.
        phase = math.pi / 2 if term.function == "cos" else 0
        values = builder.op("Sin", builder.unless(0, "Add", values, "quarter_turn", phase))
    return builder.unless(1, "Pow", values, "power", term.power)


def _network(builder: Builder, stack: Stack, inputs: str) -> tuple[str, list[tuple[str, str]]]:
    """The output neurons' values, and the names of each layer's weights and biases."""
    values, names = [inputs], []
    for layer in stack.layers:
        weight, bias = tensor_names(layer)
        names.append((builder.constant(weight, layer.weights), builder.constant(bias, layer.biases)))
        sources = builder.join([values[number] for number in layer.reads])
        sums = builder.op("Gemm", sources, *names[-1], name=f"layer{layer.number}", transB=1)
        runs = [
            ACTIVATIONS[name](builder, builder.pick(sums, range(run.start, run.stop), len(layer.neurons)))
            for name, run in layer.activations
        ]
        values.append(builder.join(runs))
    joined = builder.join([values[number] for number in stack.output_layers])
    return builder.pick(joined, stack.output_places, stack.output_width), names


def _head(builder: Builder, head: Head, outputs: str, width: int) -> str:
    values = builder.pick(outputs, head.positions, width)
    values = builder.unless(1, "Mul", values, "gain", head.gain)
    values = builder.unless(0, "Add", values, "offset", head.offset)
    if head.finish == "clip":
        return builder.op("Clip", values, builder.constant("zero", 0), builder.constant("one", 1))
    if head.finish == "share":
        values = builder.op("Add", values, builder.constant("floor", SHARE_FLOOR))
        return builder.op(
            "Div", values, builder.op("ReduceSum", values, builder.constant("axis", [1], np.int64))
        )
    return builder.op("Softmax", values, axis=1) if head.finish == "softmax" else values


def _label(builder: Builder, head: Head, shares: str, head_count: int) -> str:
    best = builder.op("ArgMax", shares, axis=1, keepdims=int(head_count > 1))
    return builder.op("Gather", builder.constant("classes", head.target.classes, object), best)


def _name_result(builder: Builder, tensor: str, name: str) -> None:
    builder.nodes.append(helper.make_node("Identity", [tensor], [name], name))
