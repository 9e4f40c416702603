"""Tells a name such as `rain` from an implicit product such as `ab` or `x1x4`."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from neuroloom.engine.formatting import quoted
from neuroloom.engine.logic import truth
from neuroloom.engine.logic.parsing.tokens import ParseError, Token, token_names

LETTER = re.compile(r"[^\W\d_](?:_?\d+)?")
"""A variable as textbooks write it: one letter, perhaps numbered."""
NUMBERED = re.compile(r"\D+\d+|\D+")
MAX_FACTORS = 64
COMMON_NAMES = frozenset({"on", "no", "up", "go", "in", "en", "cin", "bin", "rst", "red", "bad", "dim"})
"""Words that the rules below would take for products."""


def split_into_names(word: str, names: Collection[str]) -> list[str] | None:
    """Splits a word into a run of these names, trying long names first. None if there is no such run."""
    if word in names:
        return [word]
    if len(word) > MAX_FACTORS:
        return None
    longest_first = sorted(names, key=len, reverse=True)
    endings: dict[int, list[str]] = {len(word): []}
    for start in reversed(range(len(word))):
        for name in longest_first:
            if word.startswith(name, start) and start + len(name) in endings:
                endings[start] = [name, *endings[start + len(name)]]
                break
    return endings.get(0)


def split_letters(word: str) -> list[str] | None:
    """Splits a word into single letters, perhaps numbered. None if it cannot be such a product."""
    parts = LETTER.findall(word)
    return parts if "".join(parts) == word and 1 < len(parts) <= MAX_FACTORS else None


def guess_products(words: Collection[str], *, writes_and: bool, is_textbook: bool) -> dict[str, list[str]]:
    """Returns the factors of those words that look like products.

    `writes_and` means that the text has an explicit AND somewhere, so its author does not rely on products.
    `is_textbook` means that it uses +, primes or overbars.
    """
    products: dict[str, list[str]] = {}
    candidates = {}
    for word in words:
        factors, numbered = split_letters(word), NUMBERED.findall(word)
        if factors is None:
            continue
        if len(numbered) > 1 and all(factor[-1].isdigit() for factor in numbered):
            products[word] = numbered
        elif len(set(factors)) == len(factors) and not (word[0].isupper() and word[1].islower()):
            candidates[word] = factors
        elif all(factor in words for factor in factors):
            products[word] = factors
    for word, factors in candidates.items():
        if word.casefold() not in COMMON_NAMES and _looks_like_product(factors, writes_and, is_textbook):
            products[word] = factors
    known = {*words, *(factor for factors in products.values() for factor in factors)}
    for word, factors in candidates.items():
        shared = sum(factor in known for factor in factors)
        if shared == len(factors) or (not writes_and and 2 * shared > len(factors)):
            products[word] = factors
    return products


def _looks_like_product(factors: list[str], writes_and: bool, is_textbook: bool) -> bool:
    if any(len(factor) > 1 for factor in factors):
        return not writes_and and any(len(factor) > 1 for factor in factors[:-1])  # s0a, but not in1.
    codes = [ord(factor) for factor in factors]
    span = max(codes) - min(codes)
    if span <= len(factors) + 2:
        return is_textbook or not writes_and
    return is_textbook and not writes_and and (len(factors) == 2 or (codes == sorted(codes) and span < 12))


class ProductGuess(NamedTuple):
    """A word that could be one name or a product of letters."""

    word: str
    factors: tuple[str, ...]
    is_product: bool
    places: tuple[Token, ...]

    def with_other_reading(self, text: str) -> str:
        """Returns the text with this word rewritten so that only the other reading is left."""
        for token in reversed(self.places):
            parts = [self.word] if self.is_product else self.factors
            written = [f'"{t.text}"' if t.kind == "NAME" else t.text for t in _factor_tokens(token, parts)]
            other = " ".join(written) if self.is_product else " ".join(written).replace('"', "")
            text = text[: token.start] + other + text[token.end :]
        return text


def guess_words(tokens: list[Token], outputs: list[str], *, is_latex: bool) -> dict[str, ProductGuess]:
    """Returns a guess for each word among the tokens that could be a name or a product."""
    places: dict[str, list[Token]] = {}
    for token in tokens:
        if token.kind == "WORD" and token.text not in outputs:
            places.setdefault(token.text, []).append(token)
    found = guess_products(
        {*places, *outputs, *(token.text for token in tokens if token.kind == "NAME")},
        writes_and=any(token.kind == "_AND" for token in tokens),
        is_textbook=is_latex or any(t.kind == "_PRIME" or t.text == "+" or t.barred for t in tokens),
    )
    guesses = {}
    for word, uses in places.items():
        if factors := found.get(word) or split_letters(word):
            partly_barred = any(0 < len(use.barred) < len(factors) for use in uses)
            guesses[word] = ProductGuess(word, tuple(factors), word in found or partly_barred, tuple(uses))
    return guesses


def resolve_words(
    tokens: list[Token],
    guesses: dict[str, ProductGuess],
    inputs: Sequence[str] | None,
    outputs: list[str],
) -> Iterator[Token]:
    """Yields the tokens, with each word replaced by the names that it stands for."""
    known = {*(inputs or ()), *outputs}
    for token in tokens:
        if token.kind not in ("WORD", "NAME"):
            if inputs is not None:
                check_known_names(token.start, token_names(token), known, inputs)
            yield token
        elif inputs is None:
            guess = guesses.get(token.text) if token.kind == "WORD" else None
            yield from _factor_tokens(token, guess.factors if guess and guess.is_product else [token.text])
        elif (parts := split_into_names(token.text, known)) and (token.kind == "WORD" or len(parts) == 1):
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
