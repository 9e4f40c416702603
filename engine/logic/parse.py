"""Reading typed formulas, one to a line, in the notations of programmers and of textbooks."""

import functools
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from neuroloom.engine.errors import InputError
from neuroloom.engine.logic import products, truth
from neuroloom.engine.logic.expression import OPERATORS, Expression, Formulas, variable
from neuroloom.engine.logic.tokens import NAME, FormulaError, Token, name_token, tokenise
from neuroloom.engine.words import quoted

if TYPE_CHECKING:
    from lark import Lark, Tree

MAX_LENGTH = 50_000
MAX_DEPTH = 100
GRAMMAR = """
?start: implication | start _IFF implication -> iff
?implication: sum | sum _IMPLIES implication -> implies
?sum: difference | sum _OR difference -> or | sum _NOR difference -> nor
?difference: product | difference _XOR product -> xor | difference _XNOR product -> iff
?product: factor | product _AND? factor -> and | product _NAND factor -> nand
?factor: atom | _NOT factor -> not
?atom: NAME -> name | TRUE -> true | FALSE -> false | _OPEN start _CLOSE -> group | atom _PRIME -> not
%declare NAME TRUE FALSE _IFF _IMPLIES _OR _NOR _XOR _XNOR _AND _NAND _NOT _PRIME _OPEN _CLOSE
"""
OPERAND_STARTS = ("WORD", "NAME", "_OPEN", "_NOT")
OPERAND_ENDS = ("WORD", "NAME", "_CLOSE", "_PRIME")
_LINE = re.compile(r'(?:"[^"\n]*"|[^;\n])+')
_HEAD = re.compile(rf'\s*({NAME})\s*(?:\(((?:[\w\s,]|"[^"\n]*")*)\)\s*)?:?=(?![=>])')


class Guess(NamedTuple):
    """A word that could be one name or a product of letters."""

    word: str
    factors: tuple[str, ...]
    is_product: bool
    places: tuple[Token, ...]

    def settled_otherwise(self, text: str) -> str:
        """The text with this word written so that only the other reading is left."""
        for token in reversed(self.places):
            parts = [self.word] if self.is_product else self.factors
            spelled = [f'"{t.text}"' if t.kind == "NAME" else t.text for t in _factor_tokens(token, parts)]
            other = " ".join(spelled) if self.is_product else " ".join(spelled).replace('"', "")
            text = text[: token.start] + other + text[token.end :]
        return text


@dataclass(frozen=True)
class Reading:
    formulas: Formulas
    guesses: tuple[Guess, ...]

    def notes(self) -> list[str]:
        as_products = [f"“{g.word}” as {' ∧ '.join(g.factors)}" for g in self.guesses if g.is_product]
        as_names = [guess.word for guess in self.guesses if not guess.is_product]
        more = f" and {len(as_products) - 5:,} more" if len(as_products) > 5 else ""
        notes = [f"Took as products: {', '.join(as_products[:5])}{more}."] if as_products else []
        return notes + ([f"Took as names, not products: {quoted(as_names)}."] if as_names else [])


class _Line(NamedTuple):
    name: Token | None
    declared: list[str]
    """The inputs listed after the name, as in f(a, b) = ..."""
    tokens: list[Token]
    end: int


def parse(text: str, inputs: Sequence[str] | None = None, *, first: Sequence[str] = ()) -> Reading:
    """`inputs` names and orders the variables. Otherwise they sort naturally, after those in `first`."""
    if len(text) > MAX_LENGTH:
        raise InputError(f"The formulas have {len(text):,} characters; the limit is {MAX_LENGTH:,}.")
    lines = [_line(text, *match.span()) for match in _LINE.finditer(text) if match.group().strip()]
    if not lines:
        raise InputError("There is no formula. Write one like a & ~b, or ab + bc + ac.")
    if inputs is None and any(line.declared for line in lines):
        inputs = list(dict.fromkeys(name for line in lines for name in line.declared))
    truth.check_size(len(inputs or ()), len(lines))
    if inputs is not None and (twice := {name for name in inputs if inputs.count(name) > 1}):
        raise InputError(f"The inputs name {quoted(sorted(twice))} twice.")
    named = [line.name.text for line in lines if line.name]
    if "v" not in (*(inputs or ()), *named):
        _check_typed_or(text, lines)
    guesses = _guess(lines, named) if inputs is None else {}
    token_lines = [list(_resolve(text, line.tokens, guesses, inputs, named)) for line in lines]
    expressions = [
        _expression(text, tokens, line.end) for tokens, line in zip(token_lines, lines, strict=True)
    ]
    _check_names(text, lines, token_lines, inputs or ())
    if inputs is None:
        used = {token.text for tokens in token_lines for token in tokens if token.kind == "NAME"}
        used.difference_update(named)
        inputs = [name for name in dict.fromkeys([*first, *sorted(used, key=_natural_order)]) if name in used]
    truth.check_size(len(inputs))
    if not inputs:
        raise InputError("The formula has no input. Use a name in it, or list the inputs, as in f(a, b) = 1.")
    spare = _spare_names({*inputs, *named}, len(lines) - len(named))
    names = [line.name.text if line.name else next(spare) for line in lines]
    return Reading(
        Formulas(tuple(inputs), dict(zip(names, expressions, strict=True))), tuple(guesses.values())
    )


def _line(text: str, start: int, end: int) -> _Line:
    head = _HEAD.match(text, start, end)
    if head is None:
        return _Line(None, [], tokenise(text, start, end), end)
    name = name_token(head.group(1), head.start(1))
    if name.barred:
        raise FormulaError(text, name.start, "the name of a formula cannot have an overbar.")
    declared = [name_token(word, 0).text for word in re.findall(NAME, head.group(2) or "")]
    return _Line(name, declared, tokenise(text, head.end(), end), end)


def _check_typed_or(text: str, lines: list[_Line]) -> None:
    """People type v for ∨, and `p v q` would pass for a product of three."""
    between = [
        token
        for line in lines
        for before, token, after in zip(line.tokens, line.tokens[1:], line.tokens[2:], strict=False)
        if token[:2] == ("WORD", "v") and before.kind in OPERAND_ENDS and after.kind in OPERAND_STARTS
    ]
    if between and len(between) == sum(token.text == "v" for line in lines for token in line.tokens):
        cause = 'this “v” could be OR or a name. Write | for OR, or "v" for the name.'
        raise FormulaError(text, between[0].start, cause)


def _guess(lines: list[_Line], outputs: list[str]) -> dict[str, Guess]:
    tokens = [token for line in lines for token in line.tokens]
    places: dict[str, list[Token]] = {}
    for token in tokens:
        if token.kind == "WORD" and token.text not in outputs:
            places.setdefault(token.text, []).append(token)
    found = products.guess_products(
        {*places, *outputs, *(token.text for token in tokens if token.kind == "NAME")},
        writes_and=any(token.kind == "_AND" for token in tokens),
        is_textbook=any(token.kind == "_PRIME" or token.text == "+" or token.barred for token in tokens),
    )
    guesses = {}
    for word, uses in places.items():
        if factors := found.get(word) or products.letters(word):
            partly_barred = any(0 < len(use.barred) < len(factors) for use in uses)
            guesses[word] = Guess(word, tuple(factors), word in found or partly_barred, tuple(uses))
    return guesses


def _resolve(
    text: str,
    tokens: list[Token],
    guesses: dict[str, Guess],
    inputs: Sequence[str] | None,
    outputs: list[str],
) -> Iterator[Token]:
    """The tokens with each word turned into its names."""
    known = {*(inputs or ()), *outputs}
    for token in tokens:
        if token.kind not in ("WORD", "NAME"):
            yield token
        elif inputs is None:
            guess = guesses.get(token.text) if token.kind == "WORD" else None
            yield from _factor_tokens(token, guess.factors if guess and guess.is_product else [token.text])
        elif (parts := products.split_among(token.text, known)) and (token.kind == "WORD" or len(parts) == 1):
            yield from _factor_tokens(token, parts)
        else:
            cause = f"“{token.text}” is not among the inputs {quoted(inputs, truth.MAX_INPUTS)}."
            raise FormulaError(text, token.start, cause)


def _factor_tokens(word: Token, parts: Sequence[str]) -> Iterator[Token]:
    offset = 0
    for part in parts:
        yield Token("NAME", part, word.start, word.end)
        if not word.barred.isdisjoint(range(offset, offset + len(part))):
            yield Token("_PRIME", "'", word.start, word.end)
        offset += len(part)


def _check_names(
    text: str, lines: list[_Line], token_lines: list[list[Token]], inputs: Sequence[str]
) -> None:
    """A formula may use the ones above it, but not itself or the ones below."""
    taken, used = set(inputs), {}
    for line, tokens in zip(lines, token_lines, strict=True):
        used.update({token.text: token for token in tokens if token.kind == "NAME"})
        if line.name is None:
            continue
        name = line.name.text
        if name in taken:
            raise FormulaError(text, line.name.start, f"the name “{name}” is already taken.")
        if name in used:
            cause = f"“{name}” is the name of a formula, and can only be used on the lines after it."
            raise FormulaError(text, used[name].start, cause)
        taken.add(name)


@functools.cache
def _parser() -> "Lark":
    from lark import Lark

    return Lark(GRAMMAR, parser="lalr", lexer="basic")


def _expression(text: str, tokens: list[Token], end: int) -> Expression:
    import lark

    parser, opened = _parser().parse_interactive(""), []
    for token in tokens:
        if token.kind == "_OPEN":
            opened.append(token)
            if len(opened) > MAX_DEPTH:
                raise FormulaError(text, token.start, f"brackets nest deeper than the limit of {MAX_DEPTH}.")
        elif token.kind == "_CLOSE" and (not opened or opened.pop().text + token.text not in ("()", "[]")):
            raise FormulaError(text, token.start, f"this “{token.text}” closes no bracket of its kind.")
        try:
            parser.feed_token(lark.Token(token.kind, token.text))
        except lark.UnexpectedToken:
            raise FormulaError(text, token.start, f"a name is missing before “{token.text}”.") from None
    if opened:
        raise FormulaError(text, opened[-1].start, "this bracket is never closed.")
    try:
        return _from_tree(parser.feed_token(lark.Token("$END", "")), 0)
    except lark.UnexpectedToken:
        raise FormulaError(text, len(text[:end].rstrip()), "a name is missing at the end.") from None


def _from_tree(tree: "Tree[Any]", depth: int) -> Expression:
    while tree.data == "group":
        tree = tree.children[0]
    kind = str(tree.data)
    if depth > MAX_DEPTH:
        raise InputError(f"The formula's operators nest deeper than the limit of {MAX_DEPTH}.")
    if kind == "name":
        return variable(str(tree.children[0]))
    if kind in ("true", "false"):
        return Expression("1" if kind == "true" else "0")
    branches = list(tree.children)[::-1]
    while kind in OPERATORS and OPERATORS[kind].chains and branches[-1].data == kind:
        branches += branches.pop().children[::-1]
    return Expression(kind, tuple(_from_tree(branch, depth + 1) for branch in reversed(branches)))


def _natural_order(name: str) -> tuple[list[tuple[int, str]], str]:
    """x2 comes before x10."""
    parts = re.split(r"(\d+)", name.casefold())
    return [
        (len(part.lstrip("0")), part.lstrip("0")) if part.isdigit() else (0, part) for part in parts
    ], name


def _spare_names(taken: Collection[str], wanted: int) -> Iterator[str]:
    if wanted == 1:
        yield from (name for name in ("y", "f", "out") if name not in taken)
    yield from (f"y{n}" for n in range(1, wanted + len(taken) + 1) if f"y{n}" not in taken)
