"""LaTeX's Boolean signs in plain text. Each is padded to its old length, so errors still point at it."""

import re

from neuroloom.engine.logic.parsing.tokens import QUOTED, TOKEN_KINDS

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
LATEX_SIGNS = {command: sign for sign, commands in LATEX_COMMANDS.items() for command in commands.split()} | {
    " ": ""
}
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
    if text.count("$") % 2 == 0:  # A lone one is a slip.
        text = re.sub(f"({QUOTED})|[$]", lambda found: found[1] or " ", text)
    return _PIECE.sub(lambda piece: _plain(piece).ljust(len(piece[0])), text)


def _plain(piece: re.Match[str]) -> str:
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
