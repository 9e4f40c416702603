"""What the NumPy and PyTorch files share. Users' text enters them through `repr` alone."""

import re
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from neuroloom.engine.data.encoding import Feature, Source, Term
from neuroloom.engine.formats.columns import output_names, spellings
from neuroloom.engine.formats.layers import Layer, Stack
from neuroloom.engine.model import Head, Model

INDENT = "    "
LINE_LENGTH = 100
STRING_LITERAL = re.compile(r"""'(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*\"""")


def assemble(top: str, parts: dict[str, str], code: Sequence[str], data: Sequence[str]) -> str:
    """A whole file: `code`, then the `parts` that anything calls, then `data`."""
    called = _calls("\n".join([*code, *(text[:LINE_LENGTH] for text in data)]))
    for name in reversed(parts):  # A part calls only earlier ones.
        if name in called:
            called |= _calls(parts[name])
    helpers = [text for name, text in parts.items() if name in called]
    return "\n\n\n".join(text.strip("\n") for text in (top, *code, *helpers, "\n".join(data))) + "\n"


def literal(items: Iterable[str], brackets: str = "[]", depth: int = 0) -> str:
    """A list or dictionary on one line if it is short, and else filled into several."""
    lines = [""]
    for item in items:
        if lines[-1] and len(lines[-1]) + len(item) > LINE_LENGTH - len(INDENT) * (depth + 2):
            lines.append("")
        lines[-1] += f"{item}, "
    if len(lines) == 1 and "\n" not in lines[0] and len(lines[0]) < LINE_LENGTH - 20:
        return brackets[0] + lines[0].removesuffix(", ") + brackets[1]
    body = "".join(f"{INDENT * (depth + 1)}{line.rstrip()}\n" for line in lines)
    return f"{brackets[0]}\n{body}{INDENT * depth}{brackets[1]}"


def floats(values: Iterable[float], depth: int = 0) -> str:
    return literal((repr(float(value)) for value in values), depth=depth)


def matrix(layer: Layer) -> str:
    """A row per neuron and a column per source."""
    if layer.present.all():
        return "[\n" + "".join(f"{INDENT}{floats(row, 1)},\n" for row in layer.weights.tolist()) + "]"
    cells = zip(np.argwhere(layer.present).tolist(), layer.weights[layer.present].tolist(), strict=True)
    edges = literal((f"({row}, {column}): {weight!r}" for (row, column), weight in cells), "{}")
    return f"sparse({len(layer.neurons)}, {len(layer.sources)}, {edges})"


def name_lists(model: Model) -> str:
    outputs = [name for head in model.heads for name in output_names(model, head)]
    lines = [
        f"COLUMNS = {literal(map(repr, model.sources))}",
        f"INPUTS = {literal(repr(feature.label) for feature in model.features)}",
        f"OUTPUTS = {literal(map(repr, outputs))}",
    ]
    if model.classifies and len(model.heads) == 1:
        lines.append(f"CLASSES = {literal(map(repr, model.heads[0].target.classes))}")
    return "\n".join(lines)


def encoder(model: Model, result: str) -> str:
    """`encode(columns)`, which gives unscaled inputs. `result` wraps its NumPy array, shown as `{}`."""
    return "\n".join(
        [
            "def encode(columns):",
            '    """Raw columns as [rows, INPUTS], before scaling."""',
            "    cells = {",
            *(f"        {name!r}: {_reader(source)}," for name, source in model.sources.items()),
            "    }",
            "    inputs = [",
            *(f"        {_feature(feature)}," for feature in model.features),
            "    ]",
            f"    return {result.format('np.column_stack(inputs)')}",
        ]
    )


def forward_lines(model: Model, stack: Stack, sums: Callable[[Layer, str], str], vector: str) -> list[str]:
    """From the scaled inputs, `a0`, to `result`. `vector` makes an array of a list, shown as `{}`."""
    lines = []
    for layer in stack.layers:
        z = sums(layer, _joined([f"a{number}" for number in layer.reads]))
        if len(layer.activations) == 1:
            lines.append(f"a{layer.number} = {_activated(layer.activations[0][0], z)}")
        else:
            runs = [_activated(name, f"z[:, {run.start}:{run.stop}]") for name, run in layer.activations]
            lines += [f"z = {z}", f"a{layer.number} = {_joined(runs)}"]
    outputs = _joined([f"a{number}" for number in stack.output_layers])
    outputs = _picked(outputs, stack.output_places, stack.output_width)
    result = _joined([_head(head, len(stack.output_places), vector) for head in model.heads])
    if result == "outputs":
        return [*lines, f"result = {outputs}"]
    return [*lines, f"outputs = {outputs}", f"result = {result}"]


def indented(lines: Iterable[str], depth: int) -> str:
    return "\n".join(INDENT * depth + line for line in lines)


def _calls(code: str) -> set[str]:
    return set(re.findall(r"(?<![\w.])(\w+)\(", STRING_LITERAL.sub("", code)))


def _reader(source: Source) -> str:
    values = f"columns[{source.name!r}]"
    if source.type == "category":
        pairs = (f"{spelling!r}: {name!r}" for spelling, name in spellings(source).items())
        return f"classes({values}, {literal(pairs, '{}', 2)})"
    arguments = f"{values}, fill={float(source.fill)!r}"
    if source.type == "date":
        return f"dates({arguments}, day_first={source.day_first!r})"
    return f'numbers({arguments}, decimal=",")' if source.decimal == "," else f"numbers({arguments})"


def _feature(feature: Feature) -> str:
    return " * ".join(map(_term, feature.terms))


def _term(term: Term) -> str:
    text = f"cells[{term.column!r}]"
    if term.function == "is":
        return f"one_of({text}, {literal(map(repr, term.classes), depth=2)})"
    if term.shift:
        text = f"({text} - {float(term.shift)!r})"
    if term.divisor != 1:
        text = f"({text} / {float(term.divisor)!r})"
    if term.function == "log":
        text = f"np.maximum({text}, {float(term.floor)!r})"
    if term.function != "value":
        text = f"np.{term.function}({text})"
    return text if term.power == 1 else f"{text} ** {term.power}"


def _head(head: Head, width: int, vector: str) -> str:
    text = _picked("outputs", head.positions, width)
    for sign, values, neutral in (("*", head.gain, 1), ("+", head.offset, 0)):
        if any(value != neutral for value in values):
            text += f" {sign} {vector.format(floats(values)) if len(values) > 1 else float(values[0])}"
    return {"none": "{}", "clip": "({}).clip(0, 1)"}.get(head.finish, head.finish + "({})").format(text)


def _activated(activation: str, z: str) -> str:
    return z if activation == "identity" else f"{activation}({z})"


def _joined(parts: list[str]) -> str:
    return parts[0] if len(parts) == 1 else f"join({', '.join(parts)})"


def _picked(text: str, places: Sequence[int], width: int) -> str:
    return text if list(places) == list(range(width)) else f"{text}[:, {list(places)}]"
