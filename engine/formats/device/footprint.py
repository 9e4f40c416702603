"""What the C header takes on an 8-bit Arduino, and a sketch that uses it.

The code's size is an estimate, from builds by avr-gcc 5.4 with -Os for the ATmega328P.
"""

import re
from pathlib import Path
from typing import NamedTuple

from neuroloom.engine.formats.device.c_header import CHeader
from neuroloom.engine.formats.running.columns import class_targets
from neuroloom.engine.formats.running.precision import ExportModel
from neuroloom.engine.formats.running.statements import braced, quote
from neuroloom.engine.project.project import Project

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
