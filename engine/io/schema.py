"""Names a table's columns, and matches them to the schema that a model expects."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeVar

from msgspec import structs

from neuroloom.engine.data.encoding import Source
from neuroloom.engine.data.table import ReadOptions, text_key
from neuroloom.engine.errors import InputError
from neuroloom.engine.formatting import quoted
from neuroloom.engine.io.parsing import is_number_or_date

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


class ExpectedSchema:
    """False when there is no model, and the table is read for its own sake."""

    def __init__(self, needed: Iterable[Source] = (), also: Iterable[Source] = ()) -> None:
        """`also` are read in the same way if the table has them, as the answers are."""
        needed = list(needed)
        self.lags = {source.name: source.lag for source in needed if source.lag}
        self.renamed = {old: new for source in needed for old, new in source.renamed.items()}
        lagged = [structs.replace(s, name=s.lag.column, lag=None) for s in needed if s.lag]
        self._needed = {source.name: source for source in (*lagged, *needed) if not source.lag}
        self._sources = {source.name: source for source in (*also, *lagged, *needed)}

    def __bool__(self) -> bool:
        return bool(self._needed)

    @property
    def names(self) -> list[str]:
        """Of the columns that a table must have."""
        return list(self._needed)

    @property
    def header_keys(self) -> list[str]:
        """What a header may call those columns, as `text_key` spells it: their names, or the former ones."""
        former = (old for old, new in self.renamed.items() if new in self._needed)
        return [*map(text_key, self._needed), *map(text_key, former)]

    def file_option(self, name: str) -> Any:
        """A field of `Source` that holds for the whole training file."""
        return next(filter(None, (getattr(source, name) for source in self._needed.values())), None)

    def options(self, told: ReadOptions) -> ReadOptions:
        marks = (mark for source in self._needed.values() for mark in source.missing)
        return structs.replace(told, missing=tuple(dict.fromkeys((*told.missing, *marks))))

    def name_columns(self, titles: Sequence[str], told: Mapping[str, str]) -> tuple[list[str], list[str]]:
        """A name for each title, and notes. Columns that were renamed in training are renamed here."""
        own, _ = column_names(titles, (), {})
        renamed = match_names(own, self.renamed)
        # Where a new name is also an old one, it takes all the old ones to show which the table uses.
        if len(renamed) == len(self.renamed) or not match_names(own, dict.fromkeys(renamed.values())):
            titles = [renamed.get(name, title) for name, title in zip(own, titles, strict=True)]
        return column_names(titles, self.names, told)

    def sources_by_name(self, names: Sequence[str]) -> dict[str, Source]:
        return match_names(names, self._sources)

    def sources_by_position(self, titles: Sequence[str]) -> list[Source | None]:
        """The needed source, if any, that each column of a table with these titles is read as."""
        names, _ = self.name_columns(titles, {})
        found = match_names(names, self._needed)
        return [found.get(name) for name in names]


def fits_source(source: Source | None, cell: str) -> bool:
    """Whether the model can make something of this cell, which shows that its line is a row of data."""
    if source is None:
        return False
    if source.type != "category":
        return is_number_or_date(cell)
    return cell in source.spellings or text_key(cell) in map(text_key, source.classes)
