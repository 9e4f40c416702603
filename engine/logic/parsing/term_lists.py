"""Lists of minterms and maxterms, such as `Σm(0, 2, 6) + d(4)`."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from neuroloom.engine.logic.expression import GoalCell, LogicExpression, chain, variable
from neuroloom.engine.logic.parsing.tokens import QUOTED, ParseError
from neuroloom.engine.logic.truth import DONT_CARE

MAX_TERMS = 4096
_SUM, _PRODUCT = r"[Σ∑]|(?i:sum|sigma)", r"[Π∏]|(?i:prod|product|pi)"
_ROWS = r"\s*+\(([-–0-9\s,.]*+)\)"
_ANY_LIST = re.compile(
    rf"{QUOTED}|(?P<list>(?<!\w)(?:[Σ∑Π∏]|(?:{_SUM}|{_PRODUCT})[\s_]*+[mM]|(?:{_SUM}|{_PRODUCT}|[mM])"
    rf"(?=\s*+\([0-9\s]+,)){_ROWS})"
)
_LINE = re.compile(
    rf"\s*+(?P<sign>{_SUM}|{_PRODUCT})?[\s_]*+(?P<letter>[mM])?{_ROWS}"
    rf"(?:[\s+*·⋅×.,&|∨∧]*+(?:{_SUM}|{_PRODUCT})?[\s_]*+(?i:dc?|x){_ROWS})?\s*+"
)


class TermList(NamedTuple):
    lists_ones: bool
    rows: list[int]
    dont_cares: list[int]
    start: int

    def to_expression(self, output: str, inputs: Sequence[str]) -> tuple[LogicExpression, list[GoalCell]]:
        """The canonical sum of products or product of sums. The first input is the highest bit."""
        if not inputs:
            raise ParseError(
                self.start, "a list of terms needs its inputs named, as in f(a, b, c) = Σm(0, 2)."
            )
        if (last := max([0, *self.rows, *self.dont_cares])) >> len(inputs):
            cause = f"there is no row {last:,}: with these inputs, the last is {2 ** len(inputs) - 1:,}."
            raise ParseError(self.start, cause)

        def bits(row: int) -> dict[str, int]:
            return dict(zip(inputs, map(int, format(row, f"0{len(inputs)}b")), strict=True))

        inner, outer = ("and", "or") if self.lists_ones else ("or", "and")
        terms = [
            chain(inner, [variable(name, bit != self.lists_ones) for name, bit in bits(row).items()])
            for row in self.rows
        ]
        return chain(outer, terms), [GoalCell(output, bits(row), DONT_CARE) for row in self.dont_cares]


def find_term_list(text: str, start: int, end: int) -> TermList | None:
    found = next((one for one in _ANY_LIST.finditer(text, start, end) if one["list"]), None)
    if found is None:
        return None
    line = _LINE.fullmatch(text[start:end].strip())
    if line is None:
        raise ParseError(
            found.start(), "a list of terms stands alone, as in f(a, b, c) = Σm(0, 2, 6) + d(4)."
        )
    lists_ones = bool(re.fullmatch(_SUM, line["sign"])) if line["sign"] else line["letter"] == "m"
    rows, dont_cares = (_rows(line[group] or "", found.start()) for group in (3, 4))
    if both := set(rows).intersection(dont_cares):
        raise ParseError(found.start(), f"row {min(both):,} is listed as a term and as a don't-care.")
    return TermList(lists_ones, rows, dont_cares, found.start())


def _rows(listed: str, start: int) -> list[int]:
    """From `0, 2, 10-15`."""
    rows: set[int] = set()
    for item in listed.split(",") if listed.strip() else ():
        ends = re.fullmatch(r"([0-9]{1,9})(?:\s*(?:[-–]|\.\.)\s*([0-9]{1,9}))?", item.strip())
        span = range(int(ends[1]), int(ends[2] or ends[1]) + 1) if ends else range(0)
        if not span:
            raise ParseError(start, f"“{item.strip()[:20]}” is no row number. Write them like 0, 2, 10-15.")
        rows.update(span[: MAX_TERMS + 1])
        if len(rows) > MAX_TERMS:
            raise ParseError(start, f"the limit for a list is {MAX_TERMS:,} rows.")
    return sorted(rows)
