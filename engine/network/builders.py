"""Layered networks from a list of sizes."""

import itertools
import re
from collections.abc import Sequence

from neuroloom.engine.errors import InputError
from neuroloom.engine.network import rules
from neuroloom.engine.network.graph import Network
from neuroloom.engine.network.layout import auto_layout
from neuroloom.engine.network.parts import Edge, Neuron
from neuroloom.engine.network.weights import init_weights


def parse_layer_sizes(text: str) -> tuple[int, ...]:
    """Layer sizes from '10,10' or '4-10-3'. '0' is no layer at all."""
    if text.strip() == "0":
        return ()
    parts = re.split(r"\s*[,x×–-]\s*|\s+", text.strip())
    if not all(re.fullmatch(r"[1-9][0-9]{0,8}", part) for part in parts):
        raise InputError(f"“{text}” is not a list of layer sizes. Write them like 10,10, or 0 for none.")
    return tuple(map(int, parts))


def build_layered(
    inputs: Sequence[str],
    hidden: Sequence[int],
    outputs: Sequence[str],
    activation: str = "tanh",
    output_activation: str = "identity",
    *,
    shortcuts: bool = False,
    seed: int = 0,
) -> Network:
    """A fully connected, laid-out network. With `shortcuts`, every layer feeds all later ones."""
    sizes = [len(inputs), *hidden, len(outputs)]
    rules.check_size(sum(sizes), 0)
    numbers = range(len(sizes))
    pairs = list(itertools.combinations(numbers, 2) if shortcuts else itertools.pairwise(numbers))
    rules.check_size(sum(sizes), sum(sizes[earlier] * sizes[later] for earlier, later in pairs))
    network, names = Network(), (f"h{number}" for number in itertools.count(1))
    layers = [[network.add(Neuron("input", label)) for label in inputs]]
    layers += [[network.add(Neuron("hidden", next(names), activation)) for _ in range(n)] for n in hidden]
    layers += [[network.add(Neuron("output", label, output_activation)) for label in outputs]]
    for earlier, later in sorted(pairs, key=lambda pair: pair[1]):
        network.connect(dict.fromkeys(itertools.product(layers[earlier], layers[later]), Edge(0.0)))
    init_weights(network, seed)
    auto_layout(network)
    return network
