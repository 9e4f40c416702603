"""Truth tables. Row r holds the inputs that spell r in binary, the first input as the highest bit."""

from dataclasses import dataclass

import numpy as np

from neuroloom.engine.arrays import Bools, Ints
from neuroloom.engine.errors import InputError

MAX_INPUTS = 16
MAX_OUTPUTS = 64
ANY = -1
"""A don't-care."""
SPELLINGS = {
    **dict.fromkeys(("1", "1.0", "1,0", "true", "t", "yes", "y", "on", "high", "h", "⊤"), 1),
    **dict.fromkeys(("0", "0.0", "0,0", "false", "f", "no", "n", "off", "low", "l", "⊥"), 0),
    **dict.fromkeys(("", "-", "–", "—", "x", "×", "*", "?", "d", "dc", "don't care", "don't-care"), ANY),
}


@dataclass(frozen=True, eq=False)
class TruthTable:
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    values: Ints
    """[rows, outputs] of 0, 1 and `ANY`."""

    @property
    def patterns(self) -> Ints:
        return patterns(len(self.inputs))

    def misses(self, values: Ints) -> Bools:
        """The cells where these values, [rows, outputs], go against the table."""
        wrong: Bools = (self.values != ANY) & (self.values != values)
        return wrong

    def over(self, inputs: tuple[str, ...]) -> "TruthTable":
        """The same functions of these inputs, which are its own in any order and perhaps more."""
        return TruthTable(inputs, self.outputs, self.values[rows_within(self.inputs, inputs)])

    def spell_row(self, row: int) -> str:
        """'a=0, b=1'."""
        bits = format(row, f"0{len(self.inputs)}b")
        return ", ".join(f"{name}={bit}" for name, bit in zip(self.inputs, bits, strict=False))


def check_size(inputs: int, outputs: int = 1) -> None:
    if inputs > MAX_INPUTS:
        raise InputError(
            f"That makes {inputs:,} inputs. Each one doubles the truth table, so the limit is {MAX_INPUTS}."
        )
    if outputs > MAX_OUTPUTS:
        raise InputError(f"That makes {outputs:,} outputs; the limit for a truth table is {MAX_OUTPUTS}.")


def patterns(inputs: int) -> Ints:
    """Every row's inputs, [rows, inputs]."""
    check_size(inputs)
    return bits_of(np.arange(2**inputs), inputs)


def bits_of(rows: Ints, inputs: int) -> Ints:
    return (rows[:, None] >> np.arange(inputs)[::-1]) & 1


def row_numbers(bits: Ints) -> Ints:
    """The reverse of `bits_of`."""
    return bits @ (1 << np.arange(bits.shape[-1])[::-1])


def rows_within(some: tuple[str, ...], inputs: tuple[str, ...]) -> Ints:
    """For each row over `inputs`, the row over `some` of them that agrees with it."""
    return row_numbers(patterns(len(inputs))[:, [inputs.index(name) for name in some]])
