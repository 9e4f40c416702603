"""The ONNX back end, which builds a graph's nodes and constants."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike
from onnx import helper, numpy_helper

from neuroloom.engine.codegen.backend import FUNCTIONS, Backend, FloatType
from neuroloom.engine.formats.interchange import UniqueNames
from neuroloom.engine.formats.tensors import DenseLayer, tensor_names
from neuroloom.engine.functions.activations import LEAK
from neuroloom.engine.functions.expression import TracedExpression, fold, variable
from neuroloom.engine.model.model import SHARE_FLOOR

OPERATORS: dict[str, str | Callable[..., str]] = {
    "add": "Add",
    "subtract": "Sub",
    "multiply": "Mul",
    "divide": "Div",
    "negative": "Neg",
    "power": "Pow",
    "absolute": "Abs",
    "exp": "Exp",
    "log": "Log",
    "log1p": lambda b, x: b.formula(np.log(variable(x) + 1)),
    "tanh": "Tanh",
    "sin": "Sin",
    # Many releases of ONNX Runtime have no float64 cosine.
    "cos": lambda b, x: b.formula(np.sin(variable(x) + math.pi / 2)) if b.is_double else b.op("Cos", x),
    "maximum": "Max",
    "minimum": "Min",
    "less": "Less",
    "greater": "Greater",
    "greater_equal": "GreaterOrEqual",
    "equal": "Equal",
    "isnan": "IsNaN",
    "bitwise_or": "Or",
    "where": "Where",
    "number": lambda b, x: b.cast(x, bool),
}
NATIVE: dict[str, Callable[["OnnxBuilder", str], str]] = {
    "sigmoid": lambda b, z: b.op("Sigmoid", z),
    "relu": lambda b, z: b.op("Relu", z),
    "softmax": lambda b, z: b.op("Softmax", z, axis=1),
    "share": lambda b, z: b.share(z),
}
NATIVE_IN_FLOAT32 = NATIVE | {
    "leaky_relu": lambda b, z: b.op("LeakyRelu", z, alpha=LEAK),
    "softplus": lambda b, z: b.op("Softplus", z),
    "gelu": lambda b, z: b.op("Gelu", z, approximate="tanh"),
}


class OnnxBuilder(Backend[str]):
    """Collects nodes and constants. Every tensor is [rows, columns], and is known by its name."""

    def __init__(self, dtype: FloatType) -> None:
        self.dtype, self.is_double = dtype, dtype is np.float64
        self.names = UniqueNames()
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []
        self.weight_names: list[tuple[str, str]] = []
        self._operators, self._native = OPERATORS, NATIVE if self.is_double else NATIVE_IN_FLOAT32

    def op(self, operator: str, *inputs: str, name: str = "", **attributes: Any) -> str:
        """Adds a node, and returns the name of its output."""
        output = self.names.claim(name or operator.lower())
        self.nodes.append(helper.make_node(operator, inputs, [output], output, **attributes))
        return output

    def constant(self, name: str, values: ArrayLike, dtype: Any = None) -> str:
        """Adds an initialiser, and returns its name."""
        name = self.names.claim(name)
        with np.errstate(over="ignore"):
            self.constants.append(numpy_helper.from_array(np.asarray(values, dtype or self.dtype), name))
        return name

    def cast(self, tensor: str, from_dtype: type) -> str:
        """Converts a tensor to the type that the graph computes in, unless it has that type."""
        to = helper.np_dtype_to_tensor_dtype(np.dtype(self.dtype))
        return tensor if from_dtype is self.dtype else self.op("Cast", tensor, to=to)

    def name_result(self, tensor: str, name: str) -> None:
        """Makes a tensor available under the name of one of the graph's outputs."""
        self.nodes.append(helper.make_node("Identity", [tensor], [name], name))

    def formula(self, expression: Any) -> str:
        """Adds the nodes of a traced expression whose variables are tensors' names."""

        def apply(node: TracedExpression, *operands: str) -> str:
            entry = self._operators[node.operator]
            return self.op(entry, *operands) if isinstance(entry, str) else entry(self, *operands)

        def leaf(node: Any) -> str:
            return node.operands[0] if isinstance(node, TracedExpression) else self.constant("constant", node)

        return fold(expression, apply, leaf)

    def vectorise(self, formulas: Sequence[Any], tensor: str, width: int) -> str:
        """Returns a tensor with a column for each formula, whose variables are column indices of `tensor`.

        Formulas that differ only in their indices and constants become one operation on several columns.
        """
        by_structure = defaultdict(list)
        for index, formula in enumerate(formulas):
            structure = fold(formula, lambda node, *shapes: (node.operator, *shapes), _is_traced)
            by_structure[structure].append(index)
        merged: dict[tuple[int, ...], Any] = {}

        def merge(*nodes: Any) -> Any:
            if not _is_traced(nodes[0]):
                return np.array(nodes, float) if len(set(map(float, nodes))) > 1 else nodes[0]
            if (key := tuple(map(id, nodes))) not in merged:
                operands = list(zip(*(node.operands for node in nodes), strict=True))
                if nodes[0].operator == "variable":
                    merged[key] = variable(self.select(tensor, operands[0], width))
                else:
                    merged[key] = TracedExpression(nodes[0].operator, *(merge(*group) for group in operands))
            return merged[key]

        blocks = [
            self.formula(merge(*(formulas[index] for index in indices))) for indices in by_structure.values()
        ]
        order = [index for indices in by_structure.values() for index in indices]
        return self.select(self.concatenate(blocks), np.argsort(order).tolist(), len(order))

    def share(self, values: str) -> str:
        values = self.formula(variable(values) + SHARE_FLOOR)
        return self.op("Div", values, self.op("ReduceSum", values, self.constant("axis", [1], np.int64)))

    def linear(self, layer: DenseLayer, sources: str) -> str:
        weight, bias = tensor_names(layer)
        self.weight_names.append((self.constant(weight, layer.weights), self.constant(bias, layer.biases)))
        return self.op("Gemm", sources, *self.weight_names[-1], name=f"layer{layer.number}", transB=1)

    def apply(self, function: str, values: str) -> str:
        if function in self._native:
            return self._native[function](self, values)
        return self.formula(FUNCTIONS[function](variable(values)))

    def emit_concatenate(self, parts: Sequence[str]) -> str:
        return self.op("Concat", *parts, axis=1)

    def emit_select(self, values: str, indices: Sequence[int]) -> str:
        return self.op("Gather", values, self.constant("places", indices, np.int64), axis=1)

    def rescale(self, values: str, gain: Sequence[float], offset: Sequence[float]) -> str:
        return self.formula(variable(values) * np.array(gain) + np.array(offset))


class PlainOnnxBuilder(OnnxBuilder):
    """Uses only what OpenCV 4 runs: it lacks the newer operators, and its Gather fails on one row."""

    def __init__(self) -> None:
        super().__init__(np.float32)
        self._native = NATIVE
        self._operators = OPERATORS | {
            "isnan": lambda b, x: b.op("Not", b.op("Equal", x, x)),
            "bitwise_or": lambda b, x, y: b.formula(
                variable(b.cast(x, bool)) + variable(b.cast(y, bool)) > 0
            ),
        }

    def emit_select(self, values: str, indices: Sequence[int]) -> str:
        slices = []
        for run in np.split(np.array(indices), np.flatnonzero(np.diff(indices) != 1) + 1):
            bounds = {"start": run[0], "stop": run[-1] + 1, "axis": 1}
            operands = [self.constant(name, [at], np.int64) for name, at in bounds.items()]
            slices.append(self.op("Slice", values, *operands))
        return self.concatenate(slices)


def _is_traced(node: Any) -> Any:
    return isinstance(node, TracedExpression)
