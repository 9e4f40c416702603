"""Cutting a typed formula into tokens."""

import re
import unicodedata
from typing import NamedTuple

from neuroloom.engine.errors import InputError

OVERBARS = "\u0304\u0305"
SPELLINGS = {
    "_IFF": "<-> <=> == ↔ ⇔ ≡ iff",
    "_IMPLIES": "-> => → ⇒ implies",
    "_OR": "|| | + ∨ \\/ or",
    "_NOR": "↓ ⊽ nor",
    "_XOR": "^ ⊕ ⨁ ⊻ != xor",
    "_XNOR": "⊙ xnor",
    "_AND": "&& & * × · ⋅ • . ∧ /\\ and",
    "_NAND": "↑ ⊼ nand",
    "_NOT": "~ ∼ ! ¬ not",
    "_PRIME": "' ’ ′ ´ ‾ ¯",
    "_OPEN": "( [",
    "_CLOSE": ") ]",
    "TRUE": "1 ⊤ true",
    "FALSE": "0 ⊥ false",
}
KINDS = {spelling: kind for kind, spellings in SPELLINGS.items() for spelling in spellings.split()}
NAME = rf'[^\W\d][\w{OVERBARS}]*|["“][^"“”\n]+["”]'
_SIGNS = "|".join(re.escape(sign) for sign in sorted(KINDS, key=len, reverse=True) if not sign.isalnum())
_TOKEN = re.compile(rf"(?P<name>{NAME})|\d+|{_SIGNS}|\S")
SUBSCRIPTS = str.maketrans("₀₁₂₃₄₅₆₇₈₉", "0123456789")
SHOWN_AROUND = 36


class FormulaError(InputError):
    """Its message draws a caret under the character at `position`."""

    def __init__(self, text: str, position: int, cause: str) -> None:
        line_start = text.rfind("\n", 0, position) + 1
        start = max(line_start, position - SHOWN_AROUND)
        shown = text[start : position + SHOWN_AROUND].partition("\n")[0].replace("\t", " ")
        indent = sum(not unicodedata.combining(character) for character in text[start:position])
        place = f"character {position - line_start + 1:,}"
        if "\n" in text.strip():
            line = text.count("\n", 0, position) + 1
            place = f"line {line}, {place}"
        self.position, self.summary = position, f"At {place}: {cause}"
        super().__init__(f"{self.summary}\n  {shown}\n  {' ' * indent}^")


class Token(NamedTuple):
    kind: str
    """A key of `SPELLINGS`; "NAME"; or "WORD", which may yet prove to be a product of names."""
    text: str
    start: int
    end: int
    barred: frozenset[int] = frozenset()
    """Which characters of `text` had an overbar."""


def tokenise(text: str, start: int, end: int) -> list[Token]:
    tokens = []
    for match in _TOKEN.finditer(text, start, end):
        typed = match.group()
        if kind := KINDS.get(typed.casefold()):
            tokens.append(Token(kind, typed, *match.span()))
        elif match.group("name"):
            tokens.append(name_token(typed, match.start()))
        else:
            raise FormulaError(text, match.start(), _why_not(typed))
    return tokens


def name_token(typed: str, start: int) -> Token:
    if typed[0] in '"“':
        return Token("NAME", typed[1:-1], start, start + len(typed))
    letters: list[str] = []
    barred = set()
    for character in unicodedata.normalize("NFD", typed.translate(SUBSCRIPTS)):
        if character in OVERBARS:
            barred.add(len(letters) - 1)
        elif unicodedata.combining(character) and letters:
            letters[-1] += character
        else:
            letters.append(character)
    word = unicodedata.normalize("NFC", "".join(letters))
    return Token("WORD", word, start, start + len(typed), frozenset(barred))


def _why_not(typed: str) -> str:
    if typed.isdigit():
        return "the only constants are 0 and 1."
    if typed in OVERBARS:
        return "an overbar goes on a letter. To negate a bracket, write ~(…) or (…)'."
    if typed == "=":
        return "“=” can only follow a formula's name, as in sum = a ^ b. For “equals”, write <->."
    if typed == ",":
        return "put several formulas on lines of their own, or part them with “;”."
    return f"“{typed}” is not part of a formula. Use names, brackets and ~ & | ^ -> <->."
