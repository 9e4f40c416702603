"""The symbols for a network's parts, and the way that formulas are written, as HTML."""

import html
import re
from typing import NamedTuple

import numpy as np

from neuroloom.engine.arrays import Floats
from neuroloom.engine.compute.plan import Schedule
from neuroloom.engine.network.graph import Network
from neuroloom.engine.words import format_number

LONGEST_NAME = 6
MAX_TERMS = 10


class Quantity(NamedTuple):
    symbol: str
    value: float


class Notation:
    """wᵏⱼᵢ, zᵏⱼ and aᵏⱼ where every edge joins one layer to the next. Else neurons go by name or number."""

    def __init__(self, network: Network, plan: Schedule) -> None:
        self._inputs = plan.input_count
        self.names = [network.name(i) for i in plan.neuron_ids]
        heights = [network.neuron(i).y for i in plan.neuron_ids]
        spans = [slice(0, plan.input_count), *(generation.slots for generation in plan.generations)]
        layers = [sorted(range(span.start, span.stop), key=heights.__getitem__) for span in spans]
        self.order = [slot for layer in layers for slot in layer]
        """The slots in topological order, and from top to bottom as they are drawn."""
        self.is_layered = all(
            (generation.sources >= before.start).all()
            for before, generation in zip(spans, plan.generations, strict=False)
        )
        self._layer = np.repeat(np.arange(len(layers)), [len(layer) for layer in layers]).tolist()
        if self.is_layered:
            self._index = {slot: str(n) for layer in layers for n, slot in enumerate(layer, 1)}
        elif len(set(self.names)) == len(self.names) and max(map(len, self.names)) <= LONGEST_NAME:
            self._index = dict(enumerate(map(html.escape, self.names)))
        else:
            self._index = {slot: str(n) for n, slot in enumerate(self.order, 1)}
        self._comma = "" if max(map(len, self._index.values())) == 1 else ","

    def of(self, letter: str, slot: int) -> str:
        return self._indexed(letter, slot, self._index[slot])

    def output(self, slot: int) -> str:
        return self.plain("x", slot) if slot < self._inputs else self.of("a", slot)

    def plain(self, letter: str, slot: int) -> str:
        """Without a layer."""
        return f"<i>{letter}</i><sub>{self._index[slot]}</sub>"

    def weight(self, source: int, target: int) -> str:
        return self._indexed("w", target, f"{self._index[target]}{self._comma}{self._index[source]}")

    def weights_into(self, slot: int, letter: str) -> str:
        """Σᵢ wᵏⱼᵢ·aᵏ⁻¹ᵢ"""
        layer = self._layer[slot] - 1
        letter = "x" if not layer else letter
        source = f"<i>{letter}</i>{self._above(layer) if layer else ''}<sub><i>i</i></sub>"
        weight = self._indexed("w", slot, f"{self._index[slot]}{self._comma}<i>i</i>")
        return f"Σ<sub><i>i</i></sub> {weight}·{source}"

    def deltas_from(self, slot: int) -> str:
        """Σₘ wᵏ⁺¹ₘⱼ·δᵏ⁺¹ₘ"""
        above, m = self._above(self._layer[slot] + 1), "<i>m</i>"
        weight = f"<i>w</i>{above}<sub>{m}{self._comma}{self._index[slot]}</sub>"
        return f"Σ<sub>{m}</sub> {weight}·<i>δ</i>{above}<sub>{m}</sub>"

    def key(self) -> str:
        layer = "<sup><i>k</i></sup>" if self.is_layered else ""
        before, own = (" of layer <i>k</i> − 1", " of layer <i>k</i>") if self.is_layered else ("", "")
        return (
            f"<i>w</i>{layer}<sub><i>ji</i></sub> is the weight from neuron <i>i</i>{before} to neuron "
            f"<i>j</i>{own}, whose sum is <i>z</i>{layer}<sub><i>j</i></sub> and whose output is "
            f"<i>a</i>{layer}<sub><i>j</i></sub>."
            + " A raised number on a letter is its layer, not a power."
            * self.is_layered
        )

    def _above(self, layer: int) -> str:
        return f"<sup>{layer}</sup>" if self.is_layered else ""

    def _indexed(self, letter: str, slot: int, index: str) -> str:
        return f"<i>{letter}</i>{self._above(self._layer[slot])}<sub>{index}</sub>"


def partial_derivative(of: str, by: str) -> str:
    return f"∂{of}/∂{by}"


def aside(words: str) -> str:
    """Words within a formula."""
    return f' <span class="aside">{words}</span>'


def format_symbols(template: str, **terms: Quantity) -> str:
    return template.format_map({name: term.symbol for name, term in terms.items()})


def format_numbers(template: str, digits: int, **terms: Quantity) -> str:
    """A negative number stands in brackets, but never in two pairs."""
    numbers = {name: format_number(term.value, digits) for name, term in terms.items()}
    text = template.format_map({name: f"({n})" if n[0] == "−" else n for name, n in numbers.items()})
    return re.sub(r"\((\(−[^() ]*\))\)", r"\1", text)


def format_sum(template: str, digits: int, values: Floats, **columns: Floats) -> str:
    """The template for each of the `values` that it gives. A long sum has its later terms as one."""
    shown = len(values) if len(values) <= MAX_TERMS + 2 else MAX_TERMS
    parts = [
        format_numbers(
            template, digits, **{name: Quantity("", column[n]) for name, column in columns.items()}
        )
        for n in range(shown)
    ]
    if shown < len(values):
        rest = format_numbers("{rest}", digits, rest=Quantity("", values[shown:].sum()))
        parts.append(rest + aside(f"({len(values) - shown:,} more terms)"))
    return " + ".join(parts) or "0"
