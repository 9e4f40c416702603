"""Truth tables, and words such as `A[1..0]`. Row r holds r in binary, the first input as the highest bit."""

import functools
import re
from dataclasses import dataclass

import numpy as np

from neuroloom.engine.arrays import Bools, Ints
from neuroloom.engine.data.table import parse_bool, text_key
from neuroloom.engine.errors import InputError

MAX_WIDTH = 32
BIT_RANGE = r"\[ *([0-9]{1,9}) *(?:\.\.\.?|:|…) *([0-9]{1,9}) *\]"


def bit_names(name: str) -> list[str]:
    """The bits of a word, the highest first. Any other name stands for itself."""
    word = re.fullmatch(f"(.+){BIT_RANGE}", name)
    if word is None:
        return [name]
    stem, high, low = word[1], int(word[2]), int(word[3])
    if high < low:
        raise InputError(f"A word names its highest bit first, as in {stem}[{low}..{high}].")
    if high - low >= MAX_WIDTH:
        raise InputError(f"“{name}” has {high - low + 1:,} bits; the limit is {MAX_WIDTH}.")
    return [f"{stem}[{place}]" for place in range(high, low - 1, -1)]


MAX_INPUTS = 16
MAX_OUTPUTS = 64
MAX_INPUTS_SPELLED = 8
"""A row of more inputs is shown as one string of bits."""
MAX_COVERED_CELLS = 200_000_000
DONT_CARE = -1
"""A don't-care."""
DONT_CARE_TEXTS = ("", "-", "–", "—", "x", "×", "*", "?", "d", "dc", "don't care", "don't-care")


@dataclass(frozen=True, eq=False)
class TruthTable:
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    values: Ints
    """[rows, outputs] of 0, 1 and `DONT_CARE`."""

    @property
    def patterns(self) -> Ints:
        return input_patterns(len(self.inputs))

    def mismatches(self, values: Ints) -> Bools:
        """The cells where these values, [rows, outputs], go against the table."""
        wrong: Bools = (self.values != DONT_CARE) & (self.values != values)
        return wrong

    def with_inputs(self, inputs: tuple[str, ...]) -> "TruthTable":
        """The same functions of these inputs, which are its own in any order and perhaps more."""
        return TruthTable(inputs, self.outputs, self.values[rows_within(self.inputs, inputs)])

    def format_row(self, row: int) -> str:
        """'a=0, b=1'."""
        if len(self.inputs) > MAX_INPUTS_SPELLED:
            return f"{self.inputs[0]} … {self.inputs[-1]} = {format_bits(row, len(self.inputs))}"
        bits = format(row, f"0{len(self.inputs)}b")
        return ", ".join(f"{name}={bit}" for name, bit in zip(self.inputs, bits, strict=False))


def parse_truth_cell(cell: str) -> int | None:
    """0, 1 or `DONT_CARE`; None if the cell has no place in a truth table."""
    return DONT_CARE if text_key(cell) in DONT_CARE_TEXTS else parse_bool(cell)


def check_table_size(inputs: int, outputs: int = 1) -> None:
    if inputs > MAX_INPUTS:
        raise InputError(
            f"That makes {inputs:,} inputs. Each one doubles the truth table, so the limit is {MAX_INPUTS}."
        )
    if outputs > MAX_OUTPUTS:
        raise InputError(f"That makes {outputs:,} outputs; the limit for a truth table is {MAX_OUTPUTS}.")


@functools.lru_cache(maxsize=2)
def input_patterns(inputs: int) -> Ints:
    """Every row's inputs, [rows, inputs]. Callers share it, so it is read-only."""
    check_table_size(inputs)
    bits = np.asfortranarray(bits_of(np.arange(2**inputs), inputs))  # It is mostly read by column.
    bits.flags.writeable = False
    return bits


def format_bits(row: int, inputs: int) -> str:
    """In groups of four."""
    return format(row, f"0{inputs + (inputs - 1) // 4}_b").replace("_", " ")


def bits_of(rows: Ints, inputs: int) -> Ints:
    return (rows[:, None] >> np.arange(inputs)[::-1]) & 1


def row_numbers(bits: Ints) -> Ints:
    """The reverse of `bits_of`."""
    return bits @ (1 << np.arange(bits.shape[-1])[::-1])


def rows_within(some: tuple[str, ...], inputs: tuple[str, ...]) -> Ints:
    """For each row over `inputs`, the row over `some` of them that agrees with it."""
    if some == inputs:
        return np.arange(len(input_patterns(len(inputs))))
    return row_numbers(input_patterns(len(inputs))[:, [inputs.index(name) for name in some]])


def cover_cubes(cubes: Ints, marks: Bools, place: str) -> Bools:
    """For each row, the marks of the cubes that it lies in. `cubes` is [cubes, inputs] of 0, 1 and `DONT_CARE`."""
    inputs, free = cubes.shape[1], (cubes == DONT_CARE).sum(axis=1)
    if (1 << free).sum() * marks.shape[1] > MAX_COVERED_CELLS:
        raise InputError(f"{place}: its rows stand for more than the limit of {MAX_COVERED_CELLS:,} cells.")
    covered = np.zeros((2**inputs, marks.shape[1]), bool)
    np.logical_or.at(covered, row_numbers(cubes[free == 0]), marks[free == 0])
    by_input = covered.reshape((2,) * inputs + (-1,))
    for bits, marked in zip(cubes[free > 0].tolist(), marks[free > 0], strict=True):
        by_input[tuple(slice(None) if bit == DONT_CARE else bit for bit in bits)] |= marked
    return covered
