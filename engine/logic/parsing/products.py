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
LONGEST_PRODUCT = 64
COMMON_NAMES = frozenset({"on", "no", "up", "go", "in", "en", "cin", "bin", "rst", "red", "bad", "dim"})
"""Words that the rules below would take for products."""


def split_into_names(word: str, names: Collection[str]) -> list[str] | None:
    """The word as a run of these names, taking long names first."""
    if word in names:
        return [word]
    if len(word) > LONGEST_PRODUCT:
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
    """The word as a product of single letters, if it can be one."""
    parts = LETTER.findall(word)
    return parts if "".join(parts) == word and 1 < len(parts) <= LONGEST_PRODUCT else None


def guess_products(words: Collection[str], *, writes_and: bool, is_textbook: bool) -> dict[str, list[str]]:
    """The factors of those words that look like products.

    `writes_and`: the text spells out an AND somewhere, so its author does not rely on products.
    `is_textbook`: it uses +, primes or overbars.
    """
    products: dict[str, list[str]] = {}
    candidates = {}
    for word in words:
        parts, numbered = split_letters(word), NUMBERED.findall(word)
        if parts is None:
            continue
        if len(numbered) > 1 and all(part[-1].isdigit() for part in numbered):
            products[word] = numbered
        elif len(set(parts)) == len(parts) and not (word[0].isupper() and word[1].islower()):
            candidates[word] = parts
        elif all(part in words for part in parts):
            products[word] = parts
    for word, parts in candidates.items():
        if word.casefold() not in COMMON_NAMES and _looks_like_product(parts, writes_and, is_textbook):
            products[word] = parts
    known = {*words, *(part for parts in products.values() for part in parts)}
    for word, parts in candidates.items():
        shared = sum(part in known for part in parts)
        if shared == len(parts) or (not writes_and and 2 * shared > len(parts)):
            products[word] = parts
    return products


def _looks_like_product(parts: list[str], writes_and: bool, is_textbook: bool) -> bool:
    if any(len(part) > 1 for part in parts):
        return not writes_and and any(len(part) > 1 for part in parts[:-1])  # s0a, but not in1.
    codes = [ord(part) for part in parts]
    span = max(codes) - min(codes)
    if span <= len(parts) + 2:
        return is_textbook or not writes_and
    return is_textbook and not writes_and and (len(parts) == 2 or (codes == sorted(codes) and span < 12))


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
