"""Reads tables beside the window, and makes them the project's data."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from weakref import WeakKeyDictionary

from msgspec import structs
from PySide6.QtCore import QObject, Signal

from neuroloom.engine.data.dataset import Dataset, untargeted
from neuroloom.engine.data.reading.glimpse import Glimpse, glimpse_file, glimpse_text
from neuroloom.engine.data.reading.wording import PASTED_NAME
from neuroloom.engine.data.surveying.leaks import find_leaks
from neuroloom.engine.data.surveying.targets import can_be_target, likely_target, truth_table_outputs
from neuroloom.engine.data.table import ReadOptions, Table
from neuroloom.engine.errors import InputError
from neuroloom.engine.project import setup
from neuroloom.engine.project.project import Project
from neuroloom.engine.project.setup import is_replaceable
from neuroloom.engine.words import count, quoted
from neuroloom.gui.files.stand_ins import offer_stand_ins, suspected
from neuroloom.gui.files.use_data import report, use_data
from neuroloom.gui.state.changes import Change, Offer
from neuroloom.gui.state.document import Document
from neuroloom.gui.state.tasks import Task

Progress = Callable[[float], None]


@dataclass(frozen=True)
class Origin:
    """A file or pasted text, and what the user said about how to read it."""

    content: Path | str
    options: ReadOptions = field(default_factory=ReadOptions)

    @property
    def name(self) -> str:
        return self.content.name if isinstance(self.content, Path) else PASTED_NAME

    def read(self, progress: Progress) -> Table:
        from neuroloom.engine.data.reading.files import read_pasted, read_table

        if isinstance(self.content, Path):
            return read_table(self.content, self.options, progress)
        return read_pasted(self.content, self.options, progress)

    def glimpse(self) -> Glimpse:
        if isinstance(self.content, Path):
            return glimpse_file(self.content, self.options.encoding)
        return glimpse_text(self.content)


class TableLoader(QObject):
    busy_changed = Signal()
    loaded = Signal()
    refused = Signal(object, str)
    """Carries the `Origin` and the reason."""

    def __init__(
        self, document: Document, parent: QObject, notes_offer: Callable[[Table], list[Offer]]
    ) -> None:
        super().__init__(parent)
        self._document, self._notes_offer = document, notes_offer
        self._origins: WeakKeyDictionary[Table, Origin] = WeakKeyDictionary()
        self._latest: dict[str, Origin] = {}
        self.loading: Origin | None = None
        self.task = Task(self)
        self.task.produced.connect(lambda result: self._arrive(*result))
        self.task.failed.connect(self._fail)
        self.task.ended.connect(self.cancel)
        document.changed.connect(self._follow)

    def origin(self) -> Origin | None:
        """Where the project's table came from, if it was read since the program started."""
        data = self._document.project.data
        if data is None or not (origin := self._origins.get(data.table) or self._latest.get(data.table.name)):
            return None
        # Columns may have been renamed since, or their stand-ins declared.
        now = data.table.options
        return replace(
            origin,
            options=structs.replace(
                origin.options, names=now.names, types=now.types, stand_ins=now.stand_ins
            ),
        )

    def load(self, origin: Origin) -> None:
        starts_afresh = self._may_start_afresh(origin)

        def job(progress: Progress) -> tuple[Origin, Table, Project | None]:
            table = origin.read(lambda share: progress(0.8 * share))
            project = _new_project(table) if starts_afresh else None
            # Worked out here, where the window does not wait for them.
            suspected(table)
            if project and project.data:
                find_leaks(project.data)
            return origin, table, project

        self.task.start_thread(job)
        self.loading = origin
        self.busy_changed.emit()

    def cancel(self) -> None:
        self.task.cancel()
        if self.loading is not None:
            self.loading = None
            self.busy_changed.emit()

    def _follow(self, change: Change) -> None:
        if change & Change.OPENED:
            self._latest.clear()
            self.cancel()

    def _fail(self, reason: str) -> None:
        self.refused.emit(self.loading, reason)

    def _is_rereading(self, origin: Origin) -> bool:
        data = self._document.project.data
        return (
            data is not None
            and data.table.name == origin.name
            and (self.origin() or origin).content == origin.content
        )

    def _may_start_afresh(self, origin: Origin) -> bool:
        """Nothing of the user's would be lost: the canvas is empty, or shows an example as it came."""
        document, project = self._document, self._document.project
        is_example = is_replaceable(project) or project.data is not None or bool(project.description)
        return (
            document.path is None
            and not document.is_modified
            and is_example
            and not self._is_rereading(origin)
        )

    def _arrive(self, origin: Origin, table: Table, project: Project | None = None) -> None:
        self.cancel()
        self.adopt(origin, table, project)

    def adopt(self, origin: Origin, table: Table, project: Project | None = None) -> None:
        """`project` is the table's own new project, if that was built ahead."""
        if self._may_start_afresh(origin):
            self._start_afresh(origin, project or _new_project(table))
        elif not self._join(origin, table):
            return
        self._origins[table] = self._latest[table.name] = origin
        offer_stand_ins(self._document, _size(table), self._notes_offer(table))
        self.loaded.emit()

    def _start_afresh(self, origin: Origin, project: Project) -> None:
        data = project.data
        assert data is not None
        self._document.open(project, name=Path(origin.name).stem)
        advice = f"Press Train to predict {quoted(data.named_targets)}, or pick another column under Data."
        # A leak is told in place of the advice, yet often only shows that the guessed target is wrong.
        said = _size(data.table) + (" Check what to predict, under Data." if find_leaks(data) else "")
        report(self._document, said, advice, self._notes_offer(data.table))

    def _join(self, origin: Origin, table: Table) -> bool:
        """Gives the table to the open project, keeping the choices that still apply."""
        document, project = self._document, self._document.project
        old, is_rereading = project.data, self._is_rereading(origin)
        former = old.named_targets if old else tuple(project.encoding.targets)
        labels = [project.network.name(i).partition("=")[0] for i in project.network.outputs]
        targets = _usable(table, former) or _usable(table, labels) or _likely_targets(table)
        inputs = inputs_kept(old, table) if old and is_rereading else None
        said = _size(table) + (f" Predicting {quoted(targets)}." if targets else "")
        if targets and is_replaceable(project) and not is_rereading:
            said += " Pick another column under Data if need be."
        name = "" if is_rereading else Path(origin.name).stem
        use = partial(
            use_data, document, f"Open {origin.name}", table, name=name, offers=self._notes_offer(table)
        )
        if use(targets, inputs=inputs, said=said):
            return True
        # A new table is still worth showing, but a reading that spoils the old one is just refused.
        return not is_rereading and use([], said=_size(table))


def inputs_kept(old: Dataset, table: Table) -> list[str]:
    """For the same table read anew. Where the user overruled the reader about a column, that stands."""
    chosen = {
        c.name: c.name in old.inputs for c in old.table.columns if (c.name in old.inputs) == bool(c.left_out)
    }
    return [c.name for c in table.columns if chosen.get(c.name, not c.left_out)]


def _usable(table: Table, names: Iterable[str]) -> list[str]:
    columns = filter(None, map(table.find, names))
    # A drawn network can train on a single row, in which no target varies.
    return list(dict.fromkeys(c.name for c in columns if c.is_numeric or can_be_target(c)))


def _likely_targets(table: Table) -> list[str]:
    return (
        _usable(table, table.targets)
        or truth_table_outputs(table)
        or list(filter(None, [likely_target(table)]))
    )


def _size(table: Table) -> str:
    return f"Read {count(table.rows, 'row')} of {count(len(table.columns), 'column')}."


def _new_project(table: Table) -> Project:
    """As the command line builds it. Without a usable target, it holds just the table."""
    if targets := _likely_targets(table):
        project = Project(drawn=False)
        with suppress(InputError):
            setup.use_table(project, table, targets)
            setup.fit_network(project)
            return project
    return Project(data=untargeted(table), drawn=False)
