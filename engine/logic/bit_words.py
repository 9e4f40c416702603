"""Words: `A[1..0]` is the unsigned number whose bits are named `A[1]` and `A[0]`."""

import re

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
