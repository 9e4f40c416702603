"""Weighted sums of neurons, on which an ONNX graph is run in place of numbers.

A tensor is an array of them, in the shape that it has for one row. Between activations, matrix products,
scaling, batch normalisation and skips all end up in their weights. An activation makes neurons.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuroloom.engine.data.encoding import Source
from neuroloom.engine.formats.guard import require
from neuroloom.engine.formats.portable import EdgeSpec, NodeSpec
from neuroloom.engine.network import rules

MAX_WORK = 20 * rules.MAX_EDGES
"""Weights and constants that all operators together may make."""
Tensor = NDArray[Any]


class UnsupportedError(Exception):
    """An operator is used in a way that no neuron can follow."""


def require_supported(holds: object, otherwise: str) -> None:
    if not holds:
        raise UnsupportedError(otherwise)


@dataclass(frozen=True, slots=True)
class SymbolicSum:
    weights: dict[int, float]
    """By neuron id."""
    offset: float = 0.0
    is_layer: bool = False
    """It has been through a matrix product since its neurons were made."""

    @property
    def neuron(self) -> int | None:
        """The neuron whose value it is, if it is just that."""
        is_plain = list(self.weights.values()) == [1] and not self.offset
        return next(iter(self.weights)) if is_plain else None

    @property
    def is_complement(self) -> bool:
        """It is 1 − p, for some neuron's p."""
        return (1 - self).neuron is not None

    def __add__(self, other: "SymbolicSum | float") -> "SymbolicSum":
        if isinstance(other, SymbolicSum):
            return linear_combination([(1.0, self), (1.0, other)])
        return SymbolicSum(self.weights, self.offset + float(other), self.is_layer)

    def __mul__(self, factor: "SymbolicSum | float") -> "SymbolicSum":
        if isinstance(factor, SymbolicSum):
            raise UnsupportedError("between two computed tensors")
        return linear_combination([(float(factor), self)], self.is_layer)

    def __rsub__(self, other: float) -> "SymbolicSum":
        return self * -1.0 + other

    __radd__, __rmul__ = __add__, __mul__


def linear_combination(terms: Iterable[tuple[float, SymbolicSum]], is_layer: bool = False) -> SymbolicSum:
    weights: dict[int, float] = {}
    offset = 0.0
    for factor, term in terms:
        offset += factor * term.offset
        for neuron, weight in term.weights.items():
            weights[neuron] = weights.get(neuron, 0.0) + factor * weight
    return SymbolicSum({neuron: weight for neuron, weight in weights.items() if weight}, offset, is_layer)


def is_symbolic(value: object) -> bool:
    return isinstance(value, np.ndarray) and value.size > 0 and isinstance(value.flat[0], SymbolicSum)


def tensor_of(sums: Iterable[SymbolicSum], shape: tuple[int, ...]) -> Tensor:
    return np.fromiter(sums, object).reshape(shape)


class OnnxTracer:
    """Collects the neurons and edges."""

    def __init__(self) -> None:
        self.nodes: list[NodeSpec] = []
        self.edges: list[EdgeSpec] = []
        self.sources: dict[str, Source] = {}
        """The columns whose gaps the file fills."""
        self.softmax_groups: list[list[int]] = []
        self.fixed_rows = 1
        """The number of rows that the file is written for. The tensors here hold one."""
        self._work = 0

    def spend(self, work: float) -> None:
        self._work += int(work)
        require(self._work <= MAX_WORK, "It has too many operators on large layers.")

    def add_inputs(self, shape: tuple[int, ...], count: int) -> Tensor:
        first = len(self.nodes)
        rules.check_size(first + count, 0)
        # As the columns of a table without a header are called.
        self.nodes += [NodeSpec(i, "input", f"column{i + 1}") for i in range(first, first + count)]
        return self._since(first, shape)

    def activate(self, sums: Tensor, activation: str) -> Tensor:
        require_supported(is_symbolic(sums), "on constants")
        first = len(self.nodes)
        rules.check_size(first + sums.size, len(self.edges) + sum(len(one.weights) for one in sums.flat))
        for i, one in enumerate(sums.flat, first):
            self.nodes.append(NodeSpec(i, "hidden", None, activation, one.offset))
            self.edges += [EdgeSpec(source, i, weight) for source, weight in one.weights.items()]
        if activation == "softmax":
            self.softmax_groups.append(list(range(first, len(self.nodes))))
        return self._since(first, sums.shape)

    def product(self, sums: Tensor, matrix: Tensor) -> Tensor:
        """As `sums @ matrix`."""
        require_supported(is_symbolic(sums) and not is_symbolic(matrix), "other than by constant weights")
        require_supported(
            matrix.ndim in (1, 2) and sums.shape[-1:] == matrix.shape[:1], "with weights of another width"
        )
        columns = matrix.reshape(len(matrix), -1).T.astype(np.float64)
        repeats = sums.size // len(matrix)
        rules.check_size(len(self.nodes) + repeats * len(columns), repeats * int(np.count_nonzero(columns)))
        if any(one.is_layer for one in sums.flat):
            sums = self.activate(sums, "identity")
        rows, results = sums.reshape(-1, len(matrix)), []
        for row in rows:
            self.spend(np.count_nonzero(columns, axis=0) @ [len(one.weights) + 1 for one in row])
            for column in columns:
                used = np.flatnonzero(column)
                results.append(
                    linear_combination(zip(column[used].tolist(), row[used], strict=True), is_layer=True)
                )
        return tensor_of(results, sums.shape[:-1] + matrix.shape[1:])

    def _since(self, first: int, shape: tuple[int, ...]) -> Tensor:
        return tensor_of((SymbolicSum({i: 1.0}) for i in range(first, len(self.nodes))), shape)
