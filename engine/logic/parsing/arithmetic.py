"""Telling arithmetic from logic, since `+`, `*`, `==` and `!=` serve both.

Between two signs that are only ever logic, such as `&` or `|`, lies a *run*. A run that holds a word, a
number above 1, a count, a minus or a `<` is arithmetic, and so are the plain brackets within it.
"""

from collections.abc import Iterator
from typing import NamedTuple

from neuroloom.engine.logic.parsing.tokens import OPERAND_ENDS, OPERAND_STARTS, ParseError, Token

MAX_DEPTH = 100
AS_ARITHMETIC = {"+": "_PLUS"} | dict.fromkeys("*×·⋅•", "_TIMES")
AS_ARITHMETIC |= dict.fromkeys(("==", "!=", "≠"), "COMPARE")
INFIX = ("_IFF", "_IMPLIES", "_OR", "_NOR", "_XOR", "_XNOR", "_AND", "_NAND")
NAMED_FUNCTIONS = ("count", "equivalent")
"""Without a list after them, these are ordinary names."""


class TokenGroup(NamedTuple):
    """A bracket, or a function with its arguments."""

    opening: list[Token]
    items: list["Token | TokenGroup"]
    closing: Token
    is_number: bool


TokenOrGroup = Token | TokenGroup


def tag_arithmetic(tokens: list[Token], *, is_number: bool) -> list[Token]:
    """The tokens with functions and arithmetic signs told apart. `is_number`: the line fills a word."""
    opened: list[tuple[list[Token], list[TokenOrGroup]]] = []
    items: list[TokenOrGroup] = []
    for place, token in enumerate(tokens):
        if token.kind == "_OPEN":
            opening = [token]
            if items and isinstance(items[-1], Token) and items[-1].kind == "FUNCTION":
                opening.insert(0, tokens[place - 1])
                items.pop()
            opened.append((opening, items))
            items = []
            if len(opened) > MAX_DEPTH:
                raise ParseError(token.start, f"brackets nest deeper than the limit of {MAX_DEPTH}.")
        elif token.kind == "_CLOSE":
            if not opened or opened[-1][0][-1].text + token.text not in ("()", "[]", "{}"):
                raise ParseError(token.start, f"this “{token.text}” closes no bracket of its kind.")
            inner, (opening, items) = items, opened.pop()
            counts = opening[0].text.casefold() == "count"
            is_plain = len(opening) == 1 and _is_one_amount(inner)
            items.append(
                TokenGroup(opening, inner, token, counts or (is_plain and any(map(_is_numeric, inner))))
            )
        else:
            items.append(token)
    if opened:
        raise ParseError(opened[-1][0][-1].start, "this bracket is never closed.")
    return list(_retagged(items, is_number))


def tag_functions(tokens: list[Token]) -> list[Token]:
    """An operator's word opens a function where an operand is due, as in `Or(p, q)`."""
    marked = list(tokens)
    starts: list[int] = []
    for place, token in enumerate(tokens):
        if token.kind == "_OPEN":
            starts.append(place - 1)
            is_due = place < 2 or tokens[place - 2].kind not in OPERAND_ENDS
            if place and is_due and tokens[place - 1].kind in INFIX and tokens[place - 1].text.isalpha():
                marked[place - 1] = tokens[place - 1]._replace(kind="FUNCTION")
        elif starts:
            head = tokens[max(starts[-1], 0)]
            is_compared = token.kind == "_CLOSE" and any(map(_compares, tokens[place + 1 : place + 2]))
            name = head.text.casefold() if head.kind == "WORD" else ""
            counts = name == "count" and (token.kind == "BITS" or is_compared)
            if counts or (name in NAMED_FUNCTIONS and token.kind == "_COMMA"):
                marked[starts[-1]] = head._replace(kind="FUNCTION")
            if token.kind == "_CLOSE":
                starts.pop()
    return marked


def _retagged(items: list[TokenOrGroup], is_number: bool) -> Iterator[Token]:
    is_number = is_number and _is_one_amount(items)
    run: list[TokenOrGroup] = []
    for item in items:
        if isinstance(item, Token) and _ends_run(item):
            yield from _run(run, False)
            yield item
            run = []
        else:
            run.append(item)
    yield from _run(run, is_number)


def _run(run: list[TokenOrGroup], is_number: bool) -> Iterator[Token]:
    is_arithmetic = is_number or any(map(_is_numeric, run))
    kinds = ["", *(item.kind if isinstance(item, Token) else "_CLOSE" for item in run), ""]
    for item, before, after in zip(run, kinds, kinds[2:], strict=False):
        first = item if isinstance(item, Token) else item.opening[0]
        if is_arithmetic and before in OPERAND_ENDS and first.kind in OPERAND_STARTS:
            yield first._replace(kind="_TIMES")
        if isinstance(item, TokenGroup):
            is_truth = len(item.opening) > 1 or before == "_NOT" or after == "_PRIME"
            yield from item.opening
            yield from _retagged(item.items, is_arithmetic and not is_truth)
            yield item.closing
        elif item.kind == "_MINUS" and before not in OPERAND_ENDS:
            yield item._replace(kind="NEGATE")
        elif is_arithmetic and item.kind in INFIX:
            yield item._replace(kind=AS_ARITHMETIC[item.text])
        else:
            yield item


def _ends_run(token: Token) -> bool:
    return token.kind == "_COMMA" or (token.kind in INFIX and token.text not in AS_ARITHMETIC)


def _compares(token: Token) -> bool:
    return token.kind == "COMPARE" or (token.kind in INFIX and AS_ARITHMETIC.get(token.text) == "COMPARE")


def _is_one_amount(items: list[TokenOrGroup]) -> bool:
    """Whether these may add up to a number, having no comparison. Words may also meet bit by bit."""
    tokens = [item for item in items if isinstance(item, Token)]
    has_words = any(token.kind == "BITS" for token in tokens)
    return not any(_compares(token) or (_ends_run(token) and not has_words) for token in tokens)


def _is_numeric(item: TokenOrGroup) -> bool:
    return (
        item.is_number
        if isinstance(item, TokenGroup)
        else item.kind in ("BITS", "NUMBER", "_MINUS", "COMPARE")
    )
