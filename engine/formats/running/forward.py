"""The forward pass, spelt once for every export that runs by itself.

Its formulas are the engine's own. They work on arrays, and on the expressions that stand in for them.
"""

import functools
import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Generic, TypeVar

import numpy as np
from msgspec.structs import replace

from neuroloom.engine.data.encoding import Feature, Source, Term, apply_term, impute
from neuroloom.engine.formats.layers import DenseLayer, LayerStack
from neuroloom.engine.functions.activations import ACTIVATIONS
from neuroloom.engine.model.model import SHARE_FLOOR, Model

Values = TypeVar("Values")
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


def impute_as(source: Source, numbers: Any, given_as: type[np.floating[Any]] = np.float64) -> Any:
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


def standardised(values: Any, center: Any, scale: Any, dtype: type[np.floating[Any]] = np.float64) -> Any:
    # float32 holds a mean year of 2008.06 too coarsely beside a spread of 0.8, so the rest goes separately.
    rest = center - np.asarray(center, dtype).astype(np.float64)
    rest = np.where(np.abs(rest) > NEGLIGIBLE * np.abs(scale), rest, 0).astype(dtype)
    return (values - np.asarray(center, dtype) - rest) / np.asarray(scale, dtype)
