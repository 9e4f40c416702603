"""Generates a C99 header that allocates nothing, with an Arduino sketch and an estimate of its size."""

import math
import re
import unicodedata
from collections.abc import Mapping
from pathlib import Path
from string import Template
from typing import Any, NamedTuple

import numpy as np

from neuroloom.engine.codegen.backend import TOLERANCE, ExportModel, FloatType, format_error
from neuroloom.engine.codegen.columns import all_output_names, class_targets
from neuroloom.engine.codegen.statements import (
    C_LIKE_OPERATORS,
    Dialect,
    ScalarBackend,
    braced,
    emit_weighted_sum,
    quote,
)
from neuroloom.engine.data.encoding import Source
from neuroloom.engine.formats.interchange import UniqueNames
from neuroloom.engine.functions.activations import STEP_TOLERANCE
from neuroloom.engine.functions.expression import CodeText, Language, Operators, Precedence
from neuroloom.engine.model.model import SHARE_FLOOR, Model
from neuroloom.engine.project.project import Project

MAX_NAME_LENGTH = 40
SIGN_WORDS = {"<": " less ", ">": " more ", "+": " plus "}


class CNames:
    def __init__(self, stem: str, model: Model) -> None:
        word = _word(stem)
        self.upper = word if word[:1].isalpha() else f"MODEL_{word}".rstrip("_")
        self.lower = self.upper.lower()
        self._names = UniqueNames()
        for fixed in ("INPUTS", "OUTPUTS", "BITS", "FLASH", "NEUROLOOM_H"):
            self.claim(fixed)
        self.inputs = {name: self.claim("INPUT", _word(name, n)) for n, name in enumerate(model.sources)}
        self.classes = {
            name: [self.claim(_word(name, n), "IS", _word(one, c)) for c, one in enumerate(source.classes)]
            for n, (name, source) in enumerate(model.sources.items())
        }
        self.outputs = [
            self.claim("OUTPUT", _word(head.target.name, n), "" if one is None else _word(one, c))
            for n, head in enumerate(model.heads)
            for c, one in enumerate(head.target.classes or [None])
        ]
        targets, endings = [target.name for target, _ in class_targets(model)], UniqueNames()
        self.endings = {
            name: f"_{endings.claim(_word(name, n)).lower()}" if len(targets) > 1 else ""
            for n, name in enumerate(targets)
        }
        """Of the functions that choose and name each target's class."""

    def claim(self, *words: str) -> str:
        return self._names.claim("_".join([self.upper, *filter(None, map(_word, words))]))


def defines(heading: str, remarks: Mapping[str, str]) -> str:
    """Constants that count from 0."""
    lines = (f"#define {name} {number}  // {remark}" for number, (name, remark) in enumerate(remarks.items()))
    return "\n".join([f"// {heading}", *lines])


def c_string(text: str) -> str:
    """UTF-8, in which a question mark is escaped too, since two of them may start a trigraph."""
    plain = (chr(b) if 32 <= b < 127 and chr(b) not in '"\\?*' else f"\\{b:03o}" for b in text.encode())
    return f'"{"".join(plain)}"'


def _word(text: str, otherwise: object = "") -> str:
    text = re.sub(r"^-(?=\d)", "minus ", text).translate(str.maketrans(SIGN_WORDS)).upper()
    letters = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode().upper()
    return re.sub(r"[^A-Z0-9]+", "_", letters)[:MAX_NAME_LENGTH].strip("_") or str(otherwise)


INT_MAX, LONG_MAX = 2**15 - 1, 2**31 - 1
"""The least that C promises."""


def bits_function(trial: ExportModel, names: CNames) -> str:
    """Empty if the network is no such circuit."""
    network, model, layers = trial.project.network, trial.model, trial.stack.layers
    if not trial.is_circuit or any(name != "step" for layer in layers for name, _ in layer.activations):
        return ""
    reach = max(np.abs(np.c_[layer.weights, layer.biases]).sum(axis=1).max() for layer in layers) + 1
    if reach > LONG_MAX or any((layer.weights % 1).any() for layer in layers):
        return ""
    kind = "int" if reach <= INT_MAX else "long"
    columns = (names.inputs[feature.terms[0].column] for feature in model.features)
    values = {i: f"a{number}" for number, i in enumerate(trial.stack.neurons)}
    lines = [
        f"const {kind} {values[i]} = input[{c}] != 0;" for i, c in zip(network.inputs, columns, strict=True)
    ]
    used = set(network.outputs)
    for layer in layers:
        for i, weights, bias in zip(layer.neurons, layer.weights, layer.biases, strict=True):
            terms = {layer.sources[column]: weights[column] for column in np.flatnonzero(weights)}
            total = emit_weighted_sum([(weight, values[s]) for s, weight in terms.items()], "{:.0f}".format)
            least = math.ceil(-bias - STEP_TOLERANCE)
            lines.append(f"const {kind} {values[i]} = {total} >= {least};  // {quote(network.name(i))}")
            used.update(terms)
    lines += [f"(void){name};" for i, name in values.items() if i not in used]
    bits = {names.claim("BIT", network.name(i)): quote(network.name(i)) for i in network.outputs}
    lines += [
        f"bits[{bit}] = (unsigned char){values[i]};" for bit, i in zip(bits, network.outputs, strict=True)
    ]
    signature = f"static inline void {names.lower}_bits(const unsigned char *input, unsigned char *bits) {{"
    return (
        f"#define {names.upper}_BITS {len(bits)}\n\n{defines('Places in `bits`', bits)}\n\n"
        f"// The same circuit in integers alone, for inputs of 0 and 1.\n{braced(signature, lines)}"
    )


OPERATORS: Operators = {
    **C_LIKE_OPERATORS,
    "power": "pow${f}({}, {})",
    "absolute": "fabs${f}({})",
    "exp": "exp${f}({})",
    "log": "log${f}({})",
    "log1p": "log${f}(1 + ({}))",  # AVR's library has no log1p.
    "tanh": "tanh${f}({})",
    "sin": "sin${f}({})",
    "cos": "cos${f}({})",
    "maximum": "${p}_max({}, {})",
    "minimum": "${p}_min({}, {})",
    "isnan": "isnan({})",
    "number": CodeText("{} ? 1 : 0", Precedence.CHOICE),
}
TYPES = {np.float32: "float", np.float64: "double"}
TOP = """// A neural network from Neuroloom, for C99 or C++. It allocates nothing, and needs only math.h.
//
//     $given input[${P}_INPUTS] = {...}, output[${P}_OUTPUTS];
//     ${p}_predict(input, output);
//
// Inputs are raw values, as in the table, with NAN for a missing one (so avoid -ffast-math).
// The output is a probability for each class, or each target in its own units.

#ifndef ${P}_NEUROLOOM_H
#define ${P}_NEUROLOOM_H

#include <math.h>"""
FLASH = """// On AVR the weights stay in flash, and take no RAM.
#ifdef __AVR__
#include <avr/pgmspace.h>
#define ${P}_FLASH PROGMEM
static inline $real ${p}_read(const $real *weight) {
    $real value;
    memcpy_P(&value, weight, sizeof value);
    return value;
}
#else
#define ${P}_FLASH
static inline $real ${p}_read(const $real *weight) { return *weight; }
#endif"""
HELPERS = {
    "max": "static inline $real ${p}_max($real a, $real b) { return a < b ? b : a; }",
    "min": "static inline $real ${p}_min($real a, $real b) { return a > b ? b : a; }",
    "layer": """// The weighted sums of `count` values from a[first] on, for `neurons` neurons from a[to] on.
static inline void ${p}_layer(const $real *weights, $real *a, int first, int count, int to, int neurons) {
    for (int n = 0; n < neurons; n++) {
        $real sum = ${p}_read(weights++);
        for (int i = 0; i < count; i++) sum += ${p}_read(weights++) * a[first + i];
        a[to + n] = sum;
    }
}""",
    "softmax": """static inline void ${p}_softmax($real *values, int first, int count) {
    $real *z = values + first, largest = z[0], total = 0;
    for (int i = 1; i < count; i++) largest = z[i] > largest ? z[i] : largest;
    for (int i = 0; i < count; i++) total += z[i] = exp$f(z[i] - largest);
    for (int i = 0; i < count; i++) z[i] /= total;
}""",
    "share": """// Shares that add up to 1, and are equal where all values are 0.
static inline void ${p}_share($real *values, int first, int count) {
    $real *z = values + first, total = 0;
    for (int i = 0; i < count; i++) total += z[i] += $floor;
    for (int i = 0; i < count; i++) z[i] /= total;
}""",
}


def write(project: Project, path: Path, name: str, float64: bool = False) -> list[str]:
    trial, given_as = ExportModel(project), np.float64 if float64 else np.float32
    worked_in = np.float64 if float64 else trial.working_dtype()
    path.write_text(CHeader(trial, name, given_as, worked_in).text(), encoding="utf-8")
    warnings = trial.numeric_warnings(trial.simulate(given_as, worked_in), given_as)
    if not warnings and (error := trial.error(trial.simulate(np.float32, np.float32))) > TOLERANCE:
        difference = format_error(error)
        return [
            f"It computes in double. On AVR, where that has only 32 bits, answers differ by {difference}."
        ]
    return warnings


class CHeader:
    def __init__(
        self,
        trial: ExportModel,
        stem: str,
        given_as: FloatType = np.float32,
        worked_in: FloatType = np.float32,
    ) -> None:
        self._trial, self._model = trial, trial.model
        self._input_dtype = given_as
        self._given, self._real = TYPES[given_as], TYPES[worked_in]
        self.names = names = CNames(stem, trial.model)
        self._words = {"p": names.lower, "P": names.upper, "given": self._given, "real": self._real}
        self._words |= {
            "f": "f" if worked_in is np.float32 else "",
            "floor": _literal(SHARE_FLOOR, worked_in),
        }
        operators: Operators = {
            name: self._fill(one) if isinstance(one, str) else one for name, one in OPERATORS.items()
        }
        self._language = Language(operators, lambda value: _literal(value, worked_in))
        dialect = Dialect(
            self._language, f"{names.lower}_", f"const {self._real}", "int", given_as, worked_in
        )
        self.code = ScalarBackend(trial, dialect)
        self.bits = bits_function(trial, names)

    def text(self) -> str:
        code, p = self.code, self.names.lower
        functions = [
            braced(f"static inline {self._real} {name}({self._real} z) {{", body)
            for name, body in code.functions.items()
        ]
        called = set(re.findall(rf"\b{p}_(\w+)\(", "\n".join([*code.lines, *functions])))
        parts = [
            self._fill(TOP),
            *self._constants(),
            self._fill(FLASH) if code.tables else "",
            *code.emit_tables(self._table_opening, "};"),
            *(self._fill(text) for name, text in HELPERS.items() if name in called),
            *functions,
            self._predict(),
            *self._choosers(),
            self.bits,
            "#endif",
        ]
        return "\n\n".join(filter(None, parts)) + "\n"

    def _fill(self, template: str) -> str:
        return Template(template).substitute(self._words)

    def _constants(self) -> list[str]:
        names, sources = self.names, self._model.sources
        parts = [
            f"#define {names.upper}_INPUTS {len(sources)}\n"
            f"#define {names.upper}_OUTPUTS {len(names.outputs)}",
            defines(
                "Places in `input`",
                dict(zip(names.inputs.values(), map(_about, sources.values()), strict=True)),
            ),
        ]
        for name, source in sources.items():
            if source.classes:
                classes = dict(zip(names.classes[name], map(quote, source.classes), strict=True))
                parts.append(defines(f"Values of input[{names.inputs[name]}]", classes))
        outputs = dict(zip(names.outputs, map(quote, all_output_names(self._model)), strict=True))
        return [*parts, defines("Places in `output`", outputs)]

    def _table_opening(self, name: str, rows: list[list[float]]) -> str:
        return f"static const {self._real} {name}[{len(rows)} * {len(rows[0])}] {self.names.upper}_FLASH = {{"

    def _predict(self) -> str:
        lines = [
            f"{self._real} a[{len(self._trial.project.network)}];  // Every neuron's value",
            *self.code.lines,
        ]
        result = "output"
        if self._real != self._given:
            result, count = "result", f"{self.names.upper}_OUTPUTS"
            lines = [
                f"double output[{count}];",
                *lines,
                f"for (int i = 0; i < {count}; i++) result[i] = (float)output[i];",
            ]
        signature = f"{self.names.lower}_predict(const {self._given} *input, {self._given} *{result})"
        return braced(f"static inline void {signature} {{", lines)

    def _choosers(self) -> list[str]:
        parts = []
        for target, first in class_targets(self._model):
            ending, count = self.names.endings[target.name], len(target.classes)
            at = f"{first} + " if first else ""
            lines = [
                "int best = 0;",
                f"for (int i = 1; i < {count}; i++) best = output[{at}i] > output[{at}best] ? i : best;",
                "return best;",
            ]
            if target.threshold is not None:
                lines = [f"return output[{first + 1}] >= {_literal(target.threshold, self._input_dtype)};"]
            names = f"static const char *const names[] = {{{', '.join(map(c_string, target.classes))}}};"
            parts += [
                f"// The answer for {quote(target.name)}, as a position among its classes.\n"
                + braced(
                    f"static inline int {self.names.lower}_choose{ending}(const {self._given} *output) {{",
                    lines,
                ),
                braced(
                    f"static inline const char *{self.names.lower}_class_name{ending}(int position) {{",
                    [names, "return names[position];"],
                ),
            ]
        return parts


def _about(source: Source) -> str:
    unit = f", in {quote(source.unit)}" if source.unit else ""
    date = ", as days since 1970, with the time of day as the fraction"
    kinds = {"number": unit, "date": date, "category": ", one of the values below"}
    return quote(source.name) + kinds[source.type]


def _literal(value: Any, dtype: FloatType) -> str:
    return f"{np.float32(value)!s}f" if dtype is np.float32 else repr(float(value))


UNO_FLASH, UNO_RAM = 32_256, 2_048
ARITHMETIC_BYTES, OPERATION_BYTES, BIT_OPERATION_BYTES = 760, 19, 7
LIBRARY_BYTES = {
    "layer": 330,
    "softmax": 400,
    "share": 200,
    "exp": 450,
    "tanh": 200,
    "log": 330,
    "sin": 250,
    "pow": 250,
}
NEEDS = {"softmax": ["exp"], "tanh": ["exp"], "pow": ["exp", "log"], "cos": ["sin"]}
STACK_BYTES = 80
START_BYTES = 130
MAX_LISTED = 30


class Footprint(NamedTuple):
    flash: int
    ram: int


def estimate_footprint(trial: ExportModel, header: CHeader) -> Footprint:
    """In bytes, in the smallest program that calls it. A circuit is counted as its integer function."""
    network, code = trial.project.network, header.code
    if header.bits:
        operations = network.edge_count + 2 * len(network)
        return Footprint(
            START_BYTES + BIT_OPERATION_BYTES * operations,
            len(network) + len(network.inputs) + len(network.outputs),
        )
    text = re.sub(
        "//.*", "", "\n".join([*code.lines, *(line for body in code.functions.values() for line in body)])
    )
    called = {
        name.removeprefix(f"{header.names.lower}_").removesuffix("f") for name in re.findall(r"(\w+)\(", text)
    }
    called.update(*(NEEDS.get(name, []) for name in list(called)))
    operations = len(re.findall(r" (?:[-+*/?]|[<>=]=?) |\w\(", text))
    weights = sum(len(rows) * len(rows[0]) for rows in code.tables.values())
    library = sum(LIBRARY_BYTES.get(name, 0) for name in called)
    values = len(network) + len(trial.model.sources) + len(header.names.outputs)
    return Footprint(
        4 * weights + ARITHMETIC_BYTES + library + OPERATION_BYTES * operations, 4 * values + STACK_BYTES
    )


def arduino_sketch(project: Project, path: Path, float64: bool = False) -> str:
    trial = ExportModel(project)
    header = CHeader(trial, path.stem)
    flash, ram = estimate_footprint(trial, header)
    verdict = "It fits" if flash < UNO_FLASH * 0.9 and ram < UNO_RAM * 0.85 else "That is too much for"
    return "\n".join(
        [
            f"// About {_rounded(flash)} of flash and {_rounded(ram)} of RAM.",
            f"// {verdict} an Arduino Uno, which has 32 kB and 2 kB.",
            "// Put the header in the sketch's folder.",
            f"#include {quote(path.name)}",
            "",
            braced("void setup() {", ["Serial.begin(9600);"]),
            "",
            braced(
                "void loop() {", [*_loop(trial, header, "double" if float64 else "float"), "delay(1000);"]
            ),
        ]
    )


def _loop(trial: ExportModel, header: CHeader, real: str) -> list[str]:
    names, model = header.names, trial.model
    p, upper = names.lower, names.upper
    lines = [f"{'unsigned char' if header.bits else real} input[{upper}_INPUTS] = {{0}};"]
    for name, source in list(model.sources.items())[:MAX_LISTED]:
        value = 1 if header.bits else next(iter(names.classes[name]), f"{source.fill:.6g}")
        lines.append(f"input[{names.inputs[name]}] = {value};")
    if len(model.sources) > MAX_LISTED:
        lines.append("// The header lists the other inputs.")
    if header.bits:
        printing = f"for (int i = 0; i < {upper}_BITS; i++) Serial.println(bits[i]);"
        return [
            *lines,
            "",
            f"unsigned char bits[{upper}_BITS];",
            f"{p}_bits(input, bits);  // Integers alone",
            printing,
        ]
    lines += ["", f"{real} output[{upper}_OUTPUTS];", f"{p}_predict(input, output);"]
    if not class_targets(model):
        return [*lines, *(f"Serial.println(output[{name}], 4);" for name in names.outputs[:MAX_LISTED])]
    endings = list(names.endings.values())[:MAX_LISTED]
    return [*lines, *(f"Serial.println({p}_class_name{one}({p}_choose{one}(output)));" for one in endings)]


def _rounded(size: int) -> str:
    return f"{size / 1000:,.1f} kB" if size >= 995 else f"{max(10, round(size, -1))} bytes"
