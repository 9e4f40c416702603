"""One C99 header that allocates nothing, for a microcontroller or any C or C++ program."""

import re
from pathlib import Path
from string import Template
from typing import Any

import numpy as np

from neuroloom.engine.data.encoding import Source
from neuroloom.engine.formats.device.c_bits import bits_function
from neuroloom.engine.formats.device.c_names import CNames, c_string, defines
from neuroloom.engine.formats.running.columns import all_output_names, class_targets, date_warnings
from neuroloom.engine.formats.running.precision import (
    FLOAT64_ADVICE,
    TOLERANCE,
    ExportModel,
    FloatType,
    format_error,
)
from neuroloom.engine.formats.running.statements import (
    C_LIKE_OPERATORS,
    Dialect,
    ScalarBackend,
    braced,
    quote,
)
from neuroloom.engine.functions.expression import CodeText, Language, Operators, Precedence
from neuroloom.engine.model.model import SHARE_FLOOR
from neuroloom.engine.project.project import Project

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
    warnings = trial.warnings(trial.simulate(given_as, worked_in), given_as, FLOAT64_ADVICE)
    warnings += date_warnings(trial.model)
    if not warnings and (error := trial.error(trial.simulate(np.float32, np.float32))) > TOLERANCE:
        return [
            f"It computes in double. On AVR, where that has only 32 bits, answers differ by {format_error(error)}."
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
        parts, given = [], np.float32 if self._given == "float" else np.float64
        for target, first in class_targets(self._model):
            ending, count, at = (
                self.names.endings[target.name],
                len(target.classes),
                f"{first} + " if first else "",
            )
            lines = [
                "int best = 0;",
                f"for (int i = 1; i < {count}; i++) best = output[{at}i] > output[{at}best] ? i : best;",
                "return best;",
            ]
            if target.threshold is not None:
                lines = [f"return output[{first + 1}] >= {_literal(target.threshold, given)};"]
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
