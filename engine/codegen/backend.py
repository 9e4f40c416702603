"""The forward pass that every code generator shares, and the warnings that come with an export.

The formulas are the engine's own. They work on arrays, and on the traced expressions that replace them.
"""

import functools
import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, Generic, TypeVar

import numpy as np
from msgspec.structs import replace

from neuroloom.engine.arrays import Floats, Ints
from neuroloom.engine.codegen.columns import term_class_codes
from neuroloom.engine.data.encoding import (
    ColumnArrays,
    Feature,
    Source,
    Term,
    apply_term,
    impute,
    match_columns,
    take_rows,
)
from neuroloom.engine.errors import InputError
from neuroloom.engine.formats.tensors import DenseLayer, LayerStack, make_layer_stack
from neuroloom.engine.formatting import format_number, quoted
from neuroloom.engine.functions.activations import ACTIVATIONS, THRESHOLD_ACTIVATIONS
from neuroloom.engine.model.model import SHARE_FLOOR, Model
from neuroloom.engine.model.predictions import trend_warnings
from neuroloom.engine.project.project import Project

Values = TypeVar("Values")
Element = TypeVar("Element")
FloatType = type[np.floating[Any]]
NEGLIGIBLE = 1e-6


def normalise(values: Any) -> Any:
    """Shares that add up to 1, and are equal where all values are 0."""
    return (values + SHARE_FLOOR) / (values + SHARE_FLOOR).sum(axis=1, keepdims=True)


FUNCTIONS: dict[str, Callable[[Any], Any]] = {
    **{name: activation.apply for name, activation in ACTIVATIONS.items()},
    "clip": lambda z: np.minimum(np.maximum(z, 0), 1),
    "share": normalise,
}
"""What is done to a run of neurons. A back end traces those that it has no name for, which it can do
with all but softmax and share, since they work across neurons."""


class Backend(ABC, Generic[Values]):
    """`Values` is its way to refer to several numbers, side by side, of each row."""

    @abstractmethod
    def linear(self, layer: DenseLayer, sources: Values) -> Values: ...

    @abstractmethod
    def apply(self, function: str, values: Values) -> Values: ...

    @abstractmethod
    def join(self, parts: Sequence[Values]) -> Values: ...

    @abstractmethod
    def pick(self, values: Values, places: Sequence[int]) -> Values: ...

    @abstractmethod
    def rescale(self, values: Values, gain: Sequence[float], offset: Sequence[float]) -> Values:
        """Makes new values, even where they equal the old."""

    def keep(self, name: str, values: Values) -> Values:
        """These will be used more than once."""
        return values

    def joined(self, parts: Sequence[Values]) -> Values:
        return parts[0] if len(parts) == 1 else self.join(parts)

    def picked(self, values: Values, places: Sequence[int], width: int) -> Values:
        return values if list(places) == list(range(width)) else self.pick(values, places)

    def forward(self, model: Model, stack: LayerStack, inputs: Values) -> list[Values]:
        """From the input neurons' values to each target's probabilities, or its number."""
        layers = [inputs]
        for layer in stack.layers:
            sums, runs = self.linear(layer, self.joined([layers[number] for number in layer.reads])), []
            for name, run in layer.activations:
                z = self.picked(sums, range(run.start, run.stop), len(layer.neurons))
                runs.append(z if name == "identity" else self.apply(name, z))
            layers.append(self.keep(f"a{layer.number}", self.joined(runs)))
        outputs = self.joined([layers[number] for number in stack.output_layers])
        answers = []
        for head in model.heads:
            places = [stack.output_indices[position] for position in head.positions]
            values = self.rescale(self.picked(outputs, places, stack.output_width), head.gain, head.offset)
            answers.append(values if head.finish == "none" else self.apply(head.finish, values))
        return answers


class ListBackend(Backend[list[Element]]):
    """A back end for languages without vectors, which keeps a list with an element for each value."""

    def join(self, parts: Sequence[list[Element]]) -> list[Element]:
        return [element for part in parts for element in part]

    def pick(self, values: list[Element], places: Sequence[int]) -> list[Element]:
        return [values[place] for place in places]


def impute_as(source: Source, numbers: Any, given_as: FloatType = np.float64) -> Any:
    """A stand-in such as −999.9 is known by what is left of it in the type that it was given as."""
    with np.errstate(over="ignore"):
        stand_ins = np.array(source.stand_ins, given_as)
    return impute(replace(source, stand_ins=tuple(stand_ins[np.isfinite(stand_ins)].tolist())), numbers)


def unscaled_input(feature: Feature, numbers: Mapping[str, Any], among: Callable[[Term], Any]) -> Any:
    """From each column's numbers, with gaps filled. `among` gives 1 where a cell is of a term's classes."""
    factors = (
        among(term) if term.function == "is" else apply_term(term, numbers[term.column])
        for term in feature.terms
    )
    return functools.reduce(operator.mul, factors)


def standardised(values: Any, center: Any, scale: Any, dtype: FloatType = np.float64) -> Any:
    # float32 holds a mean year of 2008.06 too coarsely beside a spread of 0.8, so the rest goes separately.
    rest = center - np.asarray(center, dtype).astype(np.float64)
    rest = np.where(np.abs(rest) > NEGLIGIBLE * np.abs(scale), rest, 0).astype(dtype)
    return (values - np.asarray(center, dtype) - rest) / np.asarray(scale, dtype)


TOLERANCE = 1e-5
"""As a share of the largest output."""
MARGIN = 4
"""Another runtime rounds differently, and meets other rows."""
MAX_ROWS, MAX_CELLS, MIN_ROWS = 10_000, 200_000, 100
FLOAT64_ADVICE = "Export it with float64 inputs: tick that in the dialog, or give --float64 or float64=True."


class NumpyBackend(Backend[Floats]):
    """The exports' forward pass in NumPy, with numbers of the type that an export would use."""

    def __init__(self, dtype: FloatType = np.float64) -> None:
        self._dtype = dtype

    def inputs(self, model: Model, cells: ColumnArrays) -> Floats:
        numbers = {
            name: impute_as(source, cells[name].astype(self._dtype))
            for name, source in model.sources.items()
            if source.type != "category"
        }

        def among(term: Term) -> Floats:
            return np.isin(cells[term.column], term_class_codes(model, term)).astype(self._dtype)

        return np.column_stack(
            [
                standardised(unscaled_input(f, numbers, among), f.center, f.scale, self._dtype)
                for f in model.features
            ]
        )

    def linear(self, layer: DenseLayer, sources: Floats) -> Floats:
        weights, biases = layer.weights.T.astype(self._dtype), layer.biases.astype(self._dtype)
        sums: Floats = sources @ weights + biases
        has_ties = any(name in THRESHOLD_ACTIVATIONS for name, _ in layer.activations)
        if has_ties and self._dtype is np.float32 and (np.r_[weights.ravel(), biases] % 0.5).any():
            # Another order of adding may lose a tie that this one keeps, so take the worse rounding.
            sums = sums - np.finfo(np.float32).epsneg * (np.abs(sources) @ np.abs(weights) + np.abs(biases))
        return sums

    def apply(self, function: str, values: Floats) -> Floats:
        if function == "sigmoid" and self._dtype is np.float32:
            return 0.5 + 0.5 * np.tanh(values / 2)  # Like ONNX Runtime's, whose error does not shrink near 0.
        return np.asarray(FUNCTIONS[function](values), self._dtype)

    def join(self, parts: Sequence[Floats]) -> Floats:
        return np.hstack(parts)

    def pick(self, values: Floats, places: Sequence[int]) -> Floats:
        return values[:, list(places)]

    def rescale(self, values: Floats, gain: Sequence[float], offset: Sequence[float]) -> Floats:
        return values * np.array(gain, self._dtype) + np.array(offset, self._dtype)


class ExportModel:
    """A model about to be exported, and some rows to try it on."""

    def __init__(self, project: Project) -> None:
        self.project, self.model, self.stack = project, project.model(), make_layer_stack(project.network)
        self._most_rows = int(np.clip(MAX_CELLS // len(project.network), MIN_ROWS, MAX_ROWS))

    @cached_property
    def is_circuit(self) -> bool:
        """Its inputs are switches, and it is made of step neurons or follows a truth table."""
        if any(one.is_scaled or one.terms != (Term(one.terms[0].column),) for one in self.model.features):
            return False
        data = self.project.data
        if data is not None:
            return data.is_goal
        return self.model.schedule.has_thresholds and all(
            one.fill in (0, 0.5, 1) for one in self.model.sources.values()
        )

    @cached_property
    def rows(self) -> Ints | None:
        """The rows to try, in random order. None unless the project's table has the model's columns."""
        data = self.project.data
        if data is None or not data.table.rows or any(data.table.find(n) is None for n in self.model.sources):
            return None
        return np.random.default_rng(0).permutation(data.table.rows)[: self._most_rows]

    @cached_property
    def cells(self) -> ColumnArrays:
        """Those rows, or else rows that are drawn to suit the encoding."""
        if self.project.data is not None and self.rows is not None:
            with suppress(InputError):  # The table has text where the model needs numbers.
                return take_rows(
                    match_columns(self.model.sources.values(), self.project.data.table)[0], self.rows
                )
        draws = np.random.default_rng(0)
        rows = self._most_rows if self.rows is None else len(self.rows)
        return {name: _drawn(self.model, name, draws, rows) for name in self.model.sources}

    def raw_columns(self) -> dict[str, Any]:
        """The same rows as a user holds them: an array of numbers, or a list of classes."""
        return {
            name: np.array([*source.classes, ""], object)[self.cells[name]].tolist()
            if source.type == "category"
            else self.cells[name]
            for name, source in self.model.sources.items()
        }

    def simulate(self, given_as: FloatType, worked_in: FloatType = np.float64) -> Floats:
        backend = NumpyBackend(worked_in)
        with np.errstate(all="ignore"):
            inputs = backend.inputs(self.model, _rounded(self.cells, given_as))
            return np.hstack(backend.forward(self.model, self.stack, inputs))

    def working_dtype(self) -> FloatType:
        """float32, where that is enough once the inputs have been rounded to it."""
        # No trial can show that a sum never lands within rounding of a threshold.
        if self.model.schedule.has_thresholds:
            return np.float64
        error = _error(self.simulate(np.float32, np.float32), self.simulate(np.float32))
        return np.float32 if error * MARGIN <= TOLERANCE else np.float64

    def error(self, found: Floats) -> float:
        return _error(found, self._exact)

    def precision_warnings(
        self, found: Floats, given_as: FloatType = np.float64, advice: str = ""
    ) -> list[str]:
        """Warns if `found`, the export's answers for `cells`, differs from the model's.

        The advice is added if the export takes float32.
        """
        error = self.error(found)
        if error <= TOLERANCE:
            return []
        warning = f"The export differs from Neuroloom's own answers by {format_error(error)}."
        if coarse := self._coarse_columns(given_as):
            warning += f" Its float32 inputs lose digits of {quoted(coarse)} that matter."
        return [f"{warning} {advice}".strip() if given_as is np.float32 else warning]

    def trend_warnings(self) -> list[str]:
        """Warns of each date whose trend a trained model extrapolates far."""
        is_learned = self.project.start_weights is not None and self.rows is not None
        return list(trend_warnings(self.model, self.cells)) if is_learned else []

    def numeric_warnings(self, found: Floats, given_as: FloatType, advice: str = FLOAT64_ADVICE) -> list[str]:
        """Returns all warnings for a format that takes numbers only, and so cannot read a table's dates."""
        warnings = self.precision_warnings(found, given_as, advice) + self.trend_warnings()
        if dates := [
            name for name, source in self.model.sources.items() if source.type == "date" and source.unit
        ]:
            warnings.append(
                f"Give {quoted(dates)} as days since 1970, and not as the numbers that the table holds."
            )
        return warnings

    @cached_property
    def _exact(self) -> Floats:
        return np.hstack(self.model.predict(self.cells))

    def _coarse_columns(self, given_as: FloatType) -> list[str]:
        """The columns whose rounding alone does much of the harm, the worst first."""
        harm = {
            name: self.error(np.hstack(self.model.predict({**self.cells, name: values})))
            for name, values in _rounded(self.cells, given_as).items()
            if not np.array_equal(values, self.cells[name], equal_nan=True)
        }
        least = max([TOLERANCE, *harm.values()]) / MARGIN
        return sorted((name for name in harm if harm[name] >= least), key=harm.__getitem__, reverse=True)


def format_error(error: float) -> str:
    if not np.isfinite(error):
        return "more than its numbers can hold"
    return f"up to {format_number(100 * error, 2)}% of the largest one"


def _error(found: Floats, exact: Floats) -> float:
    """The largest difference, as a share of the largest output, where there is an answer at all."""
    known = np.isfinite(exact)
    gaps = np.nan_to_num(np.abs(found[known] - exact[known]), nan=np.inf, posinf=np.inf)
    return float(gaps.max(initial=0) / (np.abs(exact[known]).max(initial=0) or 1))


def _rounded(cells: ColumnArrays, dtype: FloatType) -> ColumnArrays:
    with np.errstate(over="ignore"):
        return {n: v.astype(dtype).astype(v.dtype) if v.dtype.kind == "f" else v for n, v in cells.items()}


def _drawn(model: Model, name: str, draws: np.random.Generator, rows: int) -> Any:
    source = model.sources[name]
    if source.type == "category":
        return draws.integers(-1, len(source.classes), rows)
    terms = [(f, term) for f in model.features for term in f.terms if term.column == name]
    spreads = (f.scale * t.divisor for f, t in terms if f.terms == (replace(t, function="value", power=1),))
    values = draws.normal(source.fill, abs(next(spreads, 1.0)), rows)
    if source.type == "date" and all(term.divisor >= 1 for _, term in terms):
        return values.round()  # No input follows the time of day.
    if model.schedule.has_thresholds:
        values[::2] = draws.integers(0, 2, len(values[::2]))  # Where a circuit's ties are.
    return values
