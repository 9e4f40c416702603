"""The names in a C header. Users' text becomes capitals and digits, and never stands alone."""

import re
import unicodedata
from collections.abc import Mapping

from neuroloom.engine.formats.names import UniqueNames
from neuroloom.engine.formats.running.columns import class_targets
from neuroloom.engine.model.model import Model

MAX_NAME_LENGTH = 40
SIGN_WORDS = {"<": " less ", ">": " more ", "+": " plus "}


class CNames:
    def __init__(self, stem: str, model: Model) -> None:
        word = _word(stem)
        self.upper = word if word[:1].isalpha() else f"MODEL_{word}".rstrip("_")
        self.lower = self.upper.lower()
        self._names = UniqueNames()
        for fixed in ("INPUTS", "OUTPUTS", "BITS", "FLASH", "NEUROLOOM_H"):
            self.claim(fixed)
        self.inputs = {name: self.claim("INPUT", _word(name, n)) for n, name in enumerate(model.sources)}
        self.classes = {
            name: [self.claim(_word(name, n), "IS", _word(one, c)) for c, one in enumerate(source.classes)]
            for n, (name, source) in enumerate(model.sources.items())
        }
        self.outputs = [
            self.claim("OUTPUT", _word(head.target.name, n), "" if one is None else _word(one, c))
            for n, head in enumerate(model.heads)
            for c, one in enumerate(head.target.classes or [None])
        ]
        targets, endings = [target.name for target, _ in class_targets(model)], UniqueNames()
        self.endings = {
            name: f"_{endings.claim(_word(name, n)).lower()}" if len(targets) > 1 else ""
            for n, name in enumerate(targets)
        }
        """Of the functions that choose and name each target's class."""

    def claim(self, *words: str) -> str:
        return self._names.claim("_".join([self.upper, *filter(None, map(_word, words))]))


def defines(heading: str, remarks: Mapping[str, str]) -> str:
    """Constants that count from 0."""
    lines = (f"#define {name} {number}  // {remark}" for number, (name, remark) in enumerate(remarks.items()))
    return "\n".join([f"// {heading}", *lines])


def c_string(text: str) -> str:
    """UTF-8, in which a question mark is escaped too, since two of them may start a trigraph."""
    plain = (chr(b) if 32 <= b < 127 and chr(b) not in '"\\?*' else f"\\{b:03o}" for b in text.encode())
    return f'"{"".join(plain)}"'


def _word(text: str, otherwise: object = "") -> str:
    text = re.sub(r"^-(?=\d)", "minus ", text).translate(str.maketrans(SIGN_WORDS)).upper()
    letters = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode().upper()
    return re.sub(r"[^A-Z0-9]+", "_", letters)[:MAX_NAME_LENGTH].strip("_") or str(otherwise)
