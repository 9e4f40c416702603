"""Turning each word of a formula into the one name, or the product of names, that it stands for."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from neuroloom.engine.logic import truth
from neuroloom.engine.logic.parsing import products
from neuroloom.engine.logic.parsing.tokens import ParseError, Token, token_names
from neuroloom.engine.words import quoted


class ProductGuess(NamedTuple):
    """A word that could be one name or a product of letters."""

    word: str
    factors: tuple[str, ...]
    is_product: bool
    places: tuple[Token, ...]

    def with_other_reading(self, text: str) -> str:
        """The text with this word written so that only the other reading is left."""
        for token in reversed(self.places):
            parts = [self.word] if self.is_product else self.factors
            spelled = [f'"{t.text}"' if t.kind == "NAME" else t.text for t in _factor_tokens(token, parts)]
            other = " ".join(spelled) if self.is_product else " ".join(spelled).replace('"', "")
            text = text[: token.start] + other + text[token.end :]
        return text


def guess_words(tokens: list[Token], outputs: list[str], *, is_latex: bool) -> dict[str, ProductGuess]:
    places: dict[str, list[Token]] = {}
    for token in tokens:
        if token.kind == "WORD" and token.text not in outputs:
            places.setdefault(token.text, []).append(token)
    found = products.guess_products(
        {*places, *outputs, *(token.text for token in tokens if token.kind == "NAME")},
        writes_and=any(token.kind == "_AND" for token in tokens),
        is_textbook=is_latex or any(t.kind == "_PRIME" or t.text == "+" or t.barred for t in tokens),
    )
    guesses = {}
    for word, uses in places.items():
        if factors := found.get(word) or products.split_letters(word):
            partly_barred = any(0 < len(use.barred) < len(factors) for use in uses)
            guesses[word] = ProductGuess(word, tuple(factors), word in found or partly_barred, tuple(uses))
    return guesses


def resolve_words(
    tokens: list[Token],
    guesses: dict[str, ProductGuess],
    inputs: Sequence[str] | None,
    outputs: list[str],
) -> Iterator[Token]:
    """The tokens with each word turned into its names."""
    known = {*(inputs or ()), *outputs}
    for token in tokens:
        if token.kind not in ("WORD", "NAME"):
            if inputs is not None:
                check_known_names(token.start, token_names(token), known, inputs)
            yield token
        elif inputs is None:
            guess = guesses.get(token.text) if token.kind == "WORD" else None
            yield from _factor_tokens(token, guess.factors if guess and guess.is_product else [token.text])
        elif (parts := products.split_into_names(token.text, known)) and (
            token.kind == "WORD" or len(parts) == 1
        ):
            yield from _factor_tokens(token, parts)
        else:
            check_known_names(token.start, [token.text], known, inputs)


def check_known_names(
    position: int, names: Iterable[str], known: Collection[str], inputs: Sequence[str]
) -> None:
    for name in names:
        if name not in known:
            raise ParseError(
                position, f"“{name}” is not among the inputs {quoted(inputs, truth.MAX_INPUTS)}."
            )


def _factor_tokens(word: Token, parts: Sequence[str]) -> Iterator[Token]:
    offset = 0
    for part in parts:
        yield Token("NAME", part, word.start, word.end)
        if not word.barred.isdisjoint(range(offset, offset + len(part))):
            yield Token("_PRIME", "'", word.start, word.end)
        offset += len(part)
