"""The networks that the search builds: layers on the inputs, some of which are bent first.

A column is *bent* by two linear neurons that add up ramps between its quantiles. They can learn any
steps and plateaus in it, as a tree would, for far fewer edges than ramps wired to a whole layer.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from neuroloom.engine.arrays import Floats, Ints
from neuroloom.engine.data import derived
from neuroloom.engine.data.encoding import Feature, Term
from neuroloom.engine.model.model import Model
from neuroloom.engine.network.builders import init_weights
from neuroloom.engine.network.graph import Edge, Network, Neuron

RAMPS = 10
MAX_PIECEWISE_COLUMNS = 16
BENDS = 2


@dataclass(frozen=True, eq=False)
class InputExpansion:
    """What a network takes of the encoded inputs: some as they are, and then ramps on some of those."""

    plain: Ints
    ramped: Ints
    """The input behind each ramp."""
    starts: Floats
    ends: Floats
    means: Floats

    @classmethod
    def without_ramps(cls, plain: Ints) -> "InputExpansion":
        return cls(plain, plain[:0], np.empty(0), np.empty(0), np.empty(0))

    def ramps(self, inputs: Floats) -> Floats:
        return np.clip((inputs[:, self.ramped] - self.starts) / (self.ends - self.starts), 0, 1) - self.means

    def transform(self, inputs: Floats) -> Floats:
        return np.hstack([inputs[:, self.plain], self.ramps(inputs)])

    def features(self, model: Model) -> list[Feature]:
        """The same, straight from the table's columns."""
        features = [model.features[place] for place in self.plain]
        for place, start, end, mean in zip(self.ramped, self.starts, self.ends, self.means, strict=True):
            feature = model.features[place]
            low, high = (float(value * feature.scale + feature.center) for value in (start, end))
            features.append(
                replace(derived.ramp_feature(feature.terms[0].column, low, high), center=float(mean))
            )
        return features


def piecewise_expansion(model: Model, inputs: Floats, plain: Ints, worths: Floats) -> InputExpansion:
    """With ramps on the number columns that are worth most."""
    knots: dict[int, Floats] = {}
    for place in plain[np.argsort(-worths[plain], kind="stable")]:
        terms = model.features[place].terms
        is_number = terms == (Term(terms[0].column),) and model.sources[terms[0].column].type == "number"
        if is_number and len(knots) < MAX_PIECEWISE_COLUMNS:
            found = np.unique(np.quantile(inputs[:, place], np.linspace(0, 1, RAMPS + 1), method="nearest"))
            if len(found) > 2:
                knots[place] = found
    if not knots:
        return InputExpansion.without_ramps(plain)
    ramps = [(place, *ends) for place in sorted(knots) for ends in itertools.pairwise(knots[place])]
    ramped, starts, ends = map(np.array, zip(*ramps, strict=True))
    uncentred = InputExpansion(plain, ramped, starts, ends, np.zeros(len(ramps)))
    return InputExpansion(plain, ramped, starts, ends, uncentred.ramps(inputs).mean(axis=0))


def edge_count(view: InputExpansion, hidden: Sequence[int], outputs: int) -> int:
    bent = len(np.unique(view.ramped))
    sizes = [len(view.plain) + (BENDS - 1) * bent, *hidden, outputs]
    return BENDS * (len(view.ramped) + bent) + sum(a * b for a, b in itertools.pairwise(sizes))


def build_candidate(
    model: Model, view: InputExpansion, hidden: Sequence[int], outputs: Sequence[Neuron]
) -> Network:
    """Unweighted and not laid out. Its inputs are in the view's order."""
    network = Network()
    inputs = np.array([network.add(Neuron("input", feature.label)) for feature in view.features(model)])
    layer: list[int] = []
    for own, place in zip(inputs.tolist(), view.plain, strict=False):
        ramps = inputs[len(view.plain) :][view.ramped == place].tolist()
        if not ramps:
            layer.append(own)
            continue
        bends = [network.add(Neuron("hidden", network.name(own) + "′" * (n + 1))) for n in range(BENDS)]
        network.connect(dict.fromkeys(itertools.product([own, *ramps], bends), Edge(0.0)))
        layer += bends
    names = (f"h{number}" for number in itertools.count(1))
    for neurons in (
        *([Neuron("hidden", next(names), "relu") for _ in range(n)] for n in hidden),
        outputs,
    ):
        before, layer = layer, [network.add(neuron) for neuron in neurons]
        network.connect(dict.fromkeys(itertools.product(before, layer), Edge(0.0)))
    return network


def init_candidate_weights(network: Network, seed: int, draw: int) -> None:
    """Random ones, except that a column's first bend starts halfway between its value and its rank."""
    init_weights(network, seed, draw)
    graph = network.graph
    bends = [i for i in network.of_kind("hidden") if graph.nodes[i]["activation"] == "identity"]
    for first, second in zip(bends[::BENDS], bends[1::BENDS], strict=True):
        own, *ramps = sorted(graph.pred[first])
        network.set_weights(
            {(own, first): 0.5, (own, second): 0.0} | {(i, first): 1.7 / len(ramps) for i in ramps}
        )
