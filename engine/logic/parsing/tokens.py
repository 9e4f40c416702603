"""Cuts a typed formula into tokens. LaTeX becomes plain text of the same length, so errors point at it."""

import re
import unicodedata
from typing import NamedTuple

from neuroloom.engine.errors import InputError
from neuroloom.engine.logic.expression import INDEX
from neuroloom.engine.logic.truth import BIT_RANGE, bit_names

OVERBARS = "\u0304\u0305"
SPELLINGS = {
    "_IFF": "<-> <=> == ↔ ⇔ ≡ iff",
    "_IMPLIES": "-> => → ⇒ implies",
    "_OR": "|| | + ∨ \\/ or",
    "_NOR": "↓ ⊽ nor",
    "_XOR": "^ ⊕ ⨁ ⊻ != ≠ xor",
    "_XNOR": "⊙ xnor",
    "_AND": "&& & * × · ⋅ • . ∧ /\\ and",
    "_NAND": "↑ ⊼ nand",
    "_NOT": "~ ∼ ! ¬ not",
    "_PRIME": "' ’ ′ ´ ‾ ¯",
    "COMPARE": "< <= ≤ ⩽ >= ≥ ⩾ >",
    "_MINUS": "- − –",
    "_OPEN": "( [ {",
    "_CLOSE": ") ] }",
    "_COMMA": ",",
    "TRUE": "1 ⊤ true",
    "FALSE": "0 ⊥ false",
}
TOKEN_KINDS = {spelling: kind for kind, spellings in SPELLINGS.items() for spelling in spellings.split()}
QUOTED = r'["“][^"“”\n]+["”]'
_KEYWORD = rf"(?i:{'|'.join(filter(str.isalpha, TOKEN_KINDS))})(?![\w{OVERBARS}])"
_STEM = rf"[^\W\d][\w{OVERBARS}]*+"
_RANGE = BIT_RANGE.replace("([", "(?:[")
NAME = rf"(?={_KEYWORD}){_STEM}|(?!{_KEYWORD}){_STEM}{INDEX}*(?:{_RANGE})?|{QUOTED}"
LINE = re.compile(r'(?:"[^"\n]*"|[^;\n])+')
OPERAND_STARTS = ("WORD", "NAME", "BITS", "NUMBER", "TRUE", "FALSE", "FUNCTION", "_OPEN", "_NOT")
OPERAND_ENDS = ("WORD", "NAME", "BITS", "NUMBER", "TRUE", "FALSE", "_CLOSE", "_PRIME")
MAX_NUMBER = 2**32
_SIGNS = "|".join(
    re.escape(sign) for sign in sorted(TOKEN_KINDS, key=len, reverse=True) if not sign.isalnum()
)
_TOKEN = re.compile(rf"(?P<name>{NAME})|(?P<number>0x[0-9a-fA-F]+|0b[01]+|[0-9]+(?:\.[0-9]+)?)|{_SIGNS}|\S")
SUBSCRIPTS = str.maketrans("₀₁₂₃₄₅₆₇₈₉", "0123456789")
ERROR_CONTEXT = 36


class FormulaError(InputError):
    """An error in a formula. Its message draws a caret under the character at `position`."""

    def __init__(self, text: str, position: int, cause: str) -> None:
        line_start = text.rfind("\n", 0, position) + 1
        start = max(line_start, position - ERROR_CONTEXT)
        shown = text[start : position + ERROR_CONTEXT].partition("\n")[0].replace("\t", " ")
        indent = sum(not unicodedata.combining(character) for character in text[start:position])
        place = f"character {position - line_start + 1:,}"
        if "\n" in text.strip():
            line = text.count("\n", 0, position) + 1
            place = f"line {line}, {place}"
        self.position, self.summary = position, f"At {place}: {cause}"
        super().__init__(f"{self.summary}\n  {shown}\n  {' ' * indent}^")


class Token(NamedTuple):
    kind: str
    """A terminal of the grammar; or "WORD", which may yet prove to be a product of names."""
    text: str
    start: int
    end: int
    barred: frozenset[int] = frozenset()
    """Which characters of `text` had an overbar."""


class ParseError(Exception):
    """An error at a position. `parse_goal`, which has the text, turns it into a `FormulaError`."""

    def __init__(self, position: int, cause: str) -> None:
        self.position, self.cause = position, cause


def tokenise(text: str, start: int, end: int) -> list[Token]:
    tokens = []
    for match in _TOKEN.finditer(text, start, end):
        typed = match.group()
        if kind := TOKEN_KINDS.get(typed.casefold()):
            tokens.append(Token(kind, typed, *match.span()))
        elif match.group("name"):
            tokens.append(name_token(typed, match.start()))
        elif match.group("number"):
            tokens += _number_tokens(typed, match.start())
        else:
            raise ParseError(match.start(), _explain_bad_character(text, match.start()))
    return tokens


def _number_tokens(typed: str, start: int) -> list[Token]:
    if re.fullmatch(r"[01]\.[01]", typed):  # A dot is AND, too.
        return [Token(TOKEN_KINDS[sign], sign, at, at + 1) for at, sign in enumerate(typed, start)]
    if "." in typed:
        raise ParseError(start, "numbers must be whole.")
    if re.match("0[0-9]", typed):
        raise ParseError(start, f"“{typed[:12]}” may be binary. Write it with 0b in front, or drop the 0.")
    if len(typed) > 40 or int(typed, 0) > MAX_NUMBER:
        raise ParseError(start, f"the limit for a number is {MAX_NUMBER:,}.")
    number = str(int(typed, 0))
    return [Token(TOKEN_KINDS.get(number, "NUMBER"), number, start, start + len(typed))]


def token_names(token: Token) -> list[str]:
    """Returns the signals that a token names."""
    if token.kind == "BITS":
        return bit_names(token.text)
    return [token.text] if token.kind in ("NAME", "WORD") else []


def name_token(typed: str, start: int) -> Token:
    """Returns the token for a quoted name, a word of bits, or letters with overbars and subscripts."""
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
    token = Token("WORD", word, start, start + len(typed), frozenset(barred))
    if span := re.search(f"{BIT_RANGE}$", word):
        token = token._replace(kind="BITS", text=f"{word[: span.start()]}[{int(span[1])}..{int(span[2])}]")
        if barred:
            raise ParseError(start, "a word cannot have an overbar. Write ~ before it.")
        try:
            bit_names(token.text)
        except InputError as error:
            raise ParseError(start, str(error)) from None
    elif word[-1] in "])":
        return token._replace(kind="NAME")
    return token


def _explain_bad_character(text: str, position: int) -> str:
    typed = text[position]
    if typed in OVERBARS:
        return "an overbar goes on a letter. To negate a bracket, write ~(…) or (…)'."
    if typed == "=":
        return "“=” can only follow a formula's name, as in sum = a ^ b. For “equals”, write == or <->."
    if command := re.match(r"\\[A-Za-z]{1,20}", text[position:]):
        return f"“{command[0]}” is not one of LaTeX's Boolean signs."
    return f"“{typed}” is not part of a formula. Use names, brackets and ~ & | ^ -> <->."


LATEX_COMMANDS = {
    "∧": "land wedge &",
    "·": "cdot times bullet",
    "∨": "lor vee",
    "¬": "lnot neg sim overline bar",
    "⊕": "oplus veebar",
    "⊙": "odot",
    "↑": "uparrow barwedge",
    "↓": "downarrow",
    "→": "to rightarrow Rightarrow longrightarrow Longrightarrow implies",
    "↔": "leftrightarrow Leftrightarrow longleftrightarrow Longleftrightarrow iff equiv",
    "⊤": "top",
    "⊥": "bot",
    "<": "lt",
    "≤": "le leq leqslant",
    "≠": "ne neq",
    "≥": "ge geq geqslant",
    ">": "gt",
    "Σ": "sum Sigma",
    "Π": "prod Pi",
    "{": "{",
    "}": "}",
    ";": "\\",
    "": "left right big Big bigl bigr Bigl Bigr quad qquad displaystyle , ; : ! ( ) [ ]",
}
LATEX_SIGNS = {command: sign for sign, commands in LATEX_COMMANDS.items() for command in commands.split()}
LATEX_SIGNS[" "] = ""
_INDEX = r"_(?:\{\w+\}|[0-9]+|[^\W_])"
_PIECE = re.compile(
    rf"""(?P<kept>{QUOTED}|/\\)
    | \\(?:bar|overline)(?:\ *\{{(?P<braced>[^\W\d_])\}}(?=_)|\ +(?P<letter>[^\W\d_]))(?P<index>{_INDEX})?
    | \\(?:text|mathrm|mathit|textit|mathsf|mathtt|texttt|operatorname)\ *\{{(?P<text>[^{{}}"\n]+)\}}
    | (?P<subscript>_\{{\w+\}})
    | (?P<prime>\^\ *(?:\\prime|\{{\ *(?:\\prime|')\ *\}}))
    | \\(?:begin|end)\{{[a-z]+\*?\}} | &(?=\ *=(?![=>]))
    | \\(?P<command>[A-Za-z]+|.)""",
    re.VERBOSE,
)


def latex_to_plain(text: str) -> str:
    """Replaces LaTeX commands with plain signs, padded so that every position stays the same."""
    if text.count("$") % 2 == 0:  # A lone one is a typo.
        text = re.sub(f"({QUOTED})|[$]", lambda found: found[1] or " ", text)
    return _PIECE.sub(lambda piece: _replace_piece(piece).ljust(len(piece[0])), text)


def _replace_piece(piece: re.Match[str]) -> str:
    if letter := piece["braced"] or piece["letter"]:
        return f"¬{letter}{_unbraced(piece['index'] or '')}"
    if piece["text"]:
        words = piece["text"].strip()
        is_operator = words.casefold() in (*TOKEN_KINDS, "", "count")
        return f" {words}" if is_operator else f'"{words}"'
    if piece["command"]:
        return LATEX_SIGNS.get(piece["command"], piece[0])
    return "'" if piece["prime"] else _unbraced(piece["subscript"] or "") or piece["kept"] or ""


def _unbraced(index: str) -> str:
    return index.replace("{", "").replace("}", "")
