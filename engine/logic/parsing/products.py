"""Telling a name such as `rain` from a textbook product such as `ab` or `x1x4`."""

import re
from collections.abc import Collection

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
