"""Offers to treat as missing the numbers that seem to stand for no value."""

from collections.abc import Mapping, Sequence
from functools import partial
from weakref import WeakKeyDictionary

from neuroloom.engine.data.making.cells import mask_sentinels
from neuroloom.engine.data.reading.columns.stand_ins import find_sentinels, format_sentinels
from neuroloom.engine.data.table import Table
from neuroloom.engine.words import quoted
from neuroloom.gui.files.use_data import set_project_data
from neuroloom.gui.state.changes import MessageAction
from neuroloom.gui.state.document import Document

SentinelValues = Mapping[str, Sequence[float]]
_suspected: WeakKeyDictionary[Table, SentinelValues] = WeakKeyDictionary()


def suspected_sentinels(table: Table) -> SentinelValues:
    if table not in _suspected:
        _suspected[table] = find_sentinels(table.columns) if table.options.header is not None else {}
    return _suspected[table]


def warn_of_sentinels(document: Document, message: str, actions: Sequence[MessageAction]) -> None:
    """Takes over the message line, since every score would be off until this is settled."""
    assert document.project.data is not None
    if found := suspected_sentinels(document.project.data.table):
        doubt = f"{_numbers(found)} in {quoted(found, 2)} may stand for no value."
        document.notify(f"{message} {doubt}", "warning", sentinel_action(document, found), *actions)


def sentinel_action(document: Document, found: SentinelValues) -> MessageAction:
    return f"Treat {_numbers(found)} as missing", partial(_declare, document, found)


def _numbers(found: SentinelValues) -> str:
    return format_sentinels(value for values in found.values() for value in values).replace("-", "−")


def _declare(document: Document, found: SentinelValues) -> None:
    data = document.project.data
    assert data is not None
    said = f"{_numbers(found)} now counts as missing, here and in every file that the model scores."
    if document.training_state.has_started:
        said += " Reset and train again."
    table = mask_sentinels(data.table, found)
    task, inputs = (data.task, data.inputs) if data.targets else (None, None)
    set_project_data(
        document, "Treat as missing", table, data.named_targets, task=task, inputs=inputs, message=said
    )
