"""How a function is written for people. A template is HTML, filled with symbols and then with numbers."""

from typing import NamedTuple

IVERSON_NOTE = "[…] is 1 if true and 0 if not"


class FunctionNotation(NamedTuple):
    value: str
    derivative: str
    note: str = ""
    """On the slope."""
