"""Lines such as `y(a=1, b=0) = -`, which set a goal's cell and leave its formula as it was typed."""

import re

from neuroloom.engine.logic.expression import GoalCell
from neuroloom.engine.logic.parsing.tokens import LINE, NAME, name_token
from neuroloom.engine.logic.truth import DONT_CARE

_SETTING = rf"\s*({NAME})\s*=\s*([01])\s*"
_CELL = re.compile(
    rf"(?P<output>{NAME})\s*\((?P<where>{_SETTING}(?:,{_SETTING})*)\)\s*=\s*(?P<value>[-–01xX])"
)


def parse_cell_line(line: str) -> GoalCell | None:
    found = _CELL.fullmatch(line.strip())
    if found is None:
        return None
    where = {name_token(name, 0).text: int(bit) for name, bit in re.findall(_SETTING, found["where"])}
    value = int(found["value"]) if found["value"].isdigit() else DONT_CARE
    return GoalCell(name_token(found["output"], 0).text, where, value)


def without_cell_line(text: str, cell: GoalCell) -> str:
    """The text with no line for this place in the table."""
    for line in reversed(list(LINE.finditer(text))):
        if (old := parse_cell_line(line[0])) and old[:2] == cell[:2]:
            text = text[: max(line.start() - 1, 0)] + text[line.end() :]
    return text
