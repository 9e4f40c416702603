"""What a model asks of a table: its columns, read by the rules that its training table was read by."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from msgspec import structs

from neuroloom.engine.data.encoding import Source
from neuroloom.engine.data.reading.dates import is_number_or_date
from neuroloom.engine.data.reading.names import column_names, match_names
from neuroloom.engine.data.table import ReadOptions, text_key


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
