"""What each supported ONNX operator means in terms of neurons.

The graph is run on symbols. Between activations a tensor is a set of weighted sums of neurons, so
matrix products, scaling, batch normalisation and skips all end up in weights. An activation makes neurons.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper
from scipy import sparse

from neuroloom.engine.arrays import Floats
from neuroloom.engine.compute.activations import LEAK
from neuroloom.engine.formats.guard import require
from neuroloom.engine.formats.portable import Node, Wire
from neuroloom.engine.network import rules

ACTIVATIONS = {
    "Relu": "relu",
    "LeakyRelu": "leaky_relu",
    "Tanh": "tanh",
    "Sigmoid": "sigmoid",
    "Softmax": "softmax",
}
Attributes = dict[str, Any]


class UnsupportedError(Exception):
    """An operator is used in a way that no neuron can follow."""


@dataclass(frozen=True)
class Sums:
    """A [rows, columns] tensor. Each column is a weighted sum of neurons, plus an offset."""

    weights: Any
    """A sparse [columns, neuron ids] matrix."""
    offsets: Floats
    is_layer: bool = False
    """It has been through a matrix product since its neurons were made."""
    classes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.offsets)

    def times(self, factors: Any) -> "Sums":
        factors = self._row(factors)
        return Sums(sparse.diags_array(factors) @ self.weights, self.offsets * factors, self.is_layer)

    def plus(self, other: Any) -> "Sums":
        if not isinstance(other, Sums):
            return Sums(self.weights, self.offsets + self._row(other), self.is_layer)
        _need(len(other) == len(self), "on tensors of different widths")
        return Sums(self.weights + other.weights, self.offsets + other.offsets)

    def neurons(self) -> list[int] | None:
        """The neuron in each column, if the columns are just that."""
        rows = sparse.csr_array(self.weights)
        plain = (np.diff(rows.indptr) == 1).all() and (rows.data == 1).all() and not self.offsets.any()
        return rows.indices.tolist() if plain and len(set(rows.indices)) == len(self) else None

    def _row(self, values: Any) -> Floats:
        _need(not isinstance(values, Sums), "between two computed tensors")
        row = np.asarray(values, np.float64).ravel()
        _need(len(row) in (1, len(self)), "with a constant of another width")
        return np.broadcast_to(row, len(self))


@dataclass(frozen=True)
class Winner:
    """The class with the largest score."""

    scores: Sums


class Tracer:
    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self.edges: list[Wire] = []
        self.softmax_groups: list[list[int]] = []

    def add_inputs(self, declared: onnx.ValueInfoProto) -> Sums:
        tensor = declared.type.tensor_type
        require(tensor.elem_type != onnx.TensorProto.STRING, f"Its input “{declared.name}” is text.")
        sizes = [dimension.dim_value for dimension in tensor.shape.dim]
        width = math.prod(sizes[1:]) if len(sizes) != 1 else sizes[0] or 1
        require(sizes and width > 0, f"Its input “{declared.name}” has no fixed width.")
        first = len(self.nodes)
        rules.check_size(first + width, 0)
        # As the columns of a table without a header are called.
        self.nodes += [Node(i, "input", f"column{i + 1}") for i in range(first, first + width)]
        return _neuron_values(first, width)

    def activate(self, sums: Sums, activation: str) -> Sums:
        first, cells = len(self.nodes), sparse.coo_array(sums.weights)
        rules.check_size(first + len(sums), len(self.edges) + cells.nnz)
        self.nodes += [
            Node(i, "hidden", None, activation, b) for i, b in enumerate(sums.offsets.tolist(), first)
        ]
        self.edges += map(Wire, cells.col.tolist(), (cells.row + first).tolist(), cells.data.tolist())
        if activation == "softmax":
            self.softmax_groups.append(list(range(first, len(self.nodes))))
        return _neuron_values(first, len(sums))

    def product(self, sums: Any, matrix: Any) -> Sums:
        """`matrix` is [columns before, columns after]."""
        _need(isinstance(sums, Sums) and isinstance(matrix, np.ndarray), "other than by constant weights")
        _need(matrix.ndim in (1, 2) and len(matrix) == len(sums), "with weights of another width")
        rows = matrix.reshape(len(sums), -1).T.astype(np.float64)
        rules.check_size(len(self.nodes) + len(rows), int(np.count_nonzero(rows)))
        if sums.is_layer:
            sums = self.activate(sums, "identity")
        return Sums(sparse.csr_array(rows) @ sums.weights, rows @ sums.offsets, is_layer=True)

    def run(self, node: onnx.NodeProto, inputs: list[Any]) -> Any:
        attributes = {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}
        if node.op_type not in ACTIVATIONS:
            return OPERATORS[node.op_type](self, inputs, attributes)
        _need(isinstance(inputs[0], Sums) and attributes.get("axis", 1) in (1, -1), "across rows")
        slope = attributes.get("alpha", LEAK)
        _need(math.isclose(slope, LEAK, rel_tol=1e-6), f"with the slope {slope:g} (only {LEAK} is)")
        return self.activate(inputs[0], ACTIVATIONS[node.op_type])


def _need(holds: object, otherwise: str) -> None:
    if not holds:
        raise UnsupportedError(otherwise)


def _neuron_values(first: int, count: int) -> Sums:
    return Sums(sparse.eye_array(count, rules.MAX_NEURONS, k=first, format="csr"), np.zeros(count))


def _computed_first(inputs: list[Any]) -> tuple[Sums, Any]:
    first, second = inputs if isinstance(inputs[0], Sums) else inputs[::-1]
    _need(isinstance(first, Sums), "between constants")
    return first, second


def _gemm(tracer: Tracer, inputs: list[Any], attributes: Attributes) -> Sums:
    _need(
        not attributes.get("transA") and isinstance(inputs[1], np.ndarray), "other than by constant weights"
    )
    sums = tracer.product(inputs[0], inputs[1].T if attributes.get("transB") else inputs[1])
    sums = sums.times(attributes.get("alpha", 1.0))
    return (
        sums
        if len(inputs) < 3 or inputs[2] is None
        else sums.plus(_times(inputs[2], attributes.get("beta", 1.0)))
    )


def _times(value: Any, factor: float) -> Any:
    return value.times(factor) if isinstance(value, Sums) else np.asarray(value, np.float64) * factor


def _divide(_: Tracer, inputs: list[Any], _attributes: Attributes) -> Sums:
    _need(isinstance(inputs[0], Sums) and isinstance(inputs[1], np.ndarray), "other than by a constant")
    return Sums.times(inputs[0], 1 / inputs[1].astype(np.float64))


def _batch_norm(_: Tracer, inputs: list[Any], attributes: Attributes) -> Sums:
    _need(not attributes.get("training_mode"), "in training mode")
    scale, bias, mean, variance = (np.asarray(values, np.float64) for values in inputs[1:])
    factor = scale / np.sqrt(variance + attributes.get("epsilon", 1e-5))
    return Sums.plus(inputs[0], -mean).times(factor).plus(bias)


def concat(_: Tracer, inputs: list[Any], attributes: Attributes) -> Sums:
    _need(attributes["axis"] in (1, -1) and all(isinstance(part, Sums) for part in inputs), "across rows")
    rules.check_size(sum(map(len, inputs)), sum(part.weights.nnz for part in inputs))
    weights = sparse.vstack([part.weights for part in inputs], format="csr")
    return Sums(weights, np.concatenate([part.offsets for part in inputs]))


def _reshape(_: Tracer, inputs: list[Any], _attributes: Attributes) -> Any:
    """Rows stay flat, so only a shape that keeps them whole can be followed."""
    value, shape = inputs
    if isinstance(value, np.ndarray):
        return value.reshape(shape)
    if isinstance(value, Sums) and shape is not None:
        _need(shape[-1] in (-1, 0, 1, len(value)) and (shape[1:-1] == 1).all(), "where it splits rows")
    return value


def _cast(_: Tracer, inputs: list[Any], attributes: Attributes) -> Any:
    keeps_fractions = helper.tensor_dtype_to_np_dtype(attributes["to"]).kind == "f"
    _need(keeps_fractions or isinstance(inputs[0], Winner), "to whole numbers")
    return inputs[0]


def _constant(_: Tracer, _inputs: list[Any], attributes: Attributes) -> Any:
    [value] = attributes.values()
    return numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else np.array(value)


def _transpose(_: Tracer, inputs: list[Any], attributes: Attributes) -> Any:
    _need(isinstance(inputs[0], np.ndarray), "on a computed tensor")
    return inputs[0].transpose(attributes.get("perm"))


def _arg_max(_: Tracer, inputs: list[Any], attributes: Attributes) -> Winner:
    _need(isinstance(inputs[0], Sums) and attributes.get("axis") in (1, -1), "across rows")
    return Winner(_named(inputs[0], range(len(inputs[0]))))


def _look_up_class(_: Tracer, inputs: list[Any], _attributes: Attributes) -> Winner:
    _need(isinstance(inputs[0], np.ndarray) and isinstance(inputs[1], Winner), "other than to name a class")
    return Winner(_named(inputs[1].scores, inputs[0].ravel().tolist()))


def _named(scores: Sums, classes: Any) -> Sums:
    return replace(scores, classes=tuple(n.decode() if isinstance(n, bytes) else str(n) for n in classes))


OPERATORS: dict[str, Callable[[Tracer, list[Any], Attributes], Any]] = {
    **dict.fromkeys(
        ("Identity", "Dropout", "Flatten", "Squeeze", "Unsqueeze", "ZipMap"), lambda t, x, a: x[0]
    ),
    "Gemm": _gemm,
    "MatMul": lambda t, x, a: t.product(*x),
    "Add": lambda t, x, a: Sums.plus(*_computed_first(x)),
    "Sub": lambda t, x, a: Sums.plus(*_computed_first([x[0], _times(x[1], -1)])),
    "Mul": lambda t, x, a: Sums.times(*_computed_first(x)),
    "Div": _divide,
    "Neg": lambda t, x, a: _times(x[0], -1),
    "Scaler": lambda t, x, a: x[0].plus(_times(a.get("offset", 0), -1)).times(a.get("scale", 1)),
    "BatchNormalization": _batch_norm,
    "Concat": concat,
    "Reshape": _reshape,
    "Cast": _cast,
    "Constant": _constant,
    "Transpose": _transpose,
    "ArgMax": _arg_max,
    "ArrayFeatureExtractor": _look_up_class,
    "Gather": _look_up_class,
}
