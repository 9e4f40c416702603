"""The names of a table's columns."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import TypeVar

from neuroloom.engine.data.table import text_key
from neuroloom.engine.errors import InputError
from neuroloom.engine.words import quoted

Value = TypeVar("Value")
POSITIONAL_NAME = re.compile(r"column\d+")
# Between digits a mark tells names apart: PM2.5 and PM25.
WORD_GAP = re.compile(r"(?<!\d)[ _.-]|[ _.-](?!\d)")


def column_names(
    titles: Sequence[str], known_names: Sequence[str], new_names: Mapping[str, str]
) -> tuple[list[str], list[str]]:
    """A distinct name for each cell of the header, and notes on those that are not as written."""
    if new_names:
        names, notes = column_names(titles, (), {})
        renamed = match_names_strictly(names, new_names)
        names = [renamed.get(name, name) for name in names]
        if twice := [name for name, copies in Counter(names).items() if copies > 1 or not name]:
            raise InputError(f"each column needs a name of its own, and {quoted(twice)} is none.")
        return column_names(names, known_names, {})[0], notes
    numbered = [f"column{position}" for position in range(1, len(titles) + 1)]
    if _are_the_inputs_in_order(titles, numbered, known_names):
        names = sorted(known_names, key=lambda name: (len(name), name))
        return names, [f"Took the columns as the model's inputs, in order: {quoted(names)}."]
    respelled = _respelled(titles, known_names)
    titles = [respelled.get(title, title) for title in titles]
    names, notes = [], [f"Took “{title}” as the model's “{name}”." for title, name in respelled.items()]
    written = set(titles)
    copies: Counter[str] = Counter()
    for position, title in enumerate(titles):
        name = stem = title or numbered[position]
        copies[stem] += 1
        if copies[stem] > 1 or (not title and stem in written):
            copies[stem] = max(copies[stem], 2)
            while (name := f"{stem}_{copies[stem]}") in written:
                copies[stem] += 1
            notes.append(f"The name “{stem}” is used twice, so column {position + 1} is called “{name}”.")
        names.append(name)
    return names, notes


def _respelled(titles: Sequence[str], known_names: Sequence[str]) -> dict[str, str]:
    """The model's name for each title that alone matches it but for its gaps: sepal_length, Sepal.Length."""
    unknown, absent = _by_letters(titles, known_names), _by_letters(known_names, titles)
    pairs = ((alike, absent.get(letters, [])) for letters, alike in unknown.items() if letters)
    return {alike[0]: names[0] for alike, names in pairs if len(alike) == len(names) == 1}


def _by_letters(names: Sequence[str], without: Sequence[str]) -> dict[str, list[str]]:
    taken = set(map(text_key, without))
    groups = defaultdict(list)
    for name in names:
        if text_key(name) not in taken:
            groups[WORD_GAP.sub("", text_key(name))].append(name)
    return groups


def _are_the_inputs_in_order(
    titles: Sequence[str], numbered: Sequence[str], known_names: Sequence[str]
) -> bool:
    """For a model that knows its columns only by place, and a file with one column for each."""
    if len(known_names) != len(titles) or not all(map(POSITIONAL_NAME.fullmatch, known_names)):
        return False
    if any(titles):
        return not any(POSITIONAL_NAME.fullmatch(text_key(title)) for title in titles)
    # Without the target's column, those after it have moved up a place.
    return set(known_names) != set(numbered)


def match_names(names: Sequence[str], wanted: Mapping[str, Value]) -> dict[str, Value]:
    """`wanted`, keyed by the table's own spelling of each name. Names that it lacks are dropped."""
    spelled = {text_key(name): name for name in names} | {name: name for name in names}
    found = ((spelled.get(name) or spelled.get(text_key(name)), value) for name, value in wanted.items())
    return {name: value for name, value in found if name}


def match_names_strictly(names: Sequence[str], told: Mapping[str, Value]) -> dict[str, Value]:
    """As `match_names`, for what the user said: a name that the table lacks is a slip."""
    keys = set(map(text_key, names))
    if absent := [name for name in told if text_key(name) not in keys]:
        raise InputError(f"it has no column {quoted(absent)}. Its columns are {quoted(names, 12)}.")
    return match_names(names, told)
