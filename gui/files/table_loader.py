"""Reads a table in the background, makes it the project's data, and reports the result."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from weakref import WeakKeyDictionary

from msgspec import structs
from PySide6.QtCore import QObject, Signal

from neuroloom.engine.caching import weak_cache
from neuroloom.engine.data.dataset import (
    Dataset,
    TaskType,
    can_be_target,
    dataset_without_target,
    guess_target,
    truth_table_outputs,
)
from neuroloom.engine.data.profiling import find_leaks
from neuroloom.engine.data.table import ReadOptions, Table
from neuroloom.engine.errors import InputError
from neuroloom.engine.formatting import format_count, quoted
from neuroloom.engine.io.missing import find_sentinels, format_sentinels, mask_sentinels
from neuroloom.engine.io.reader import FilePreview, preview_file, preview_text, read_pasted, read_table
from neuroloom.engine.io.text import PASTED_NAME
from neuroloom.engine.project import new_data, setup
from neuroloom.engine.project.problems import describe_circuit_score, is_circuit
from neuroloom.engine.project.project import Project
from neuroloom.engine.project.setup import is_replaceable
from neuroloom.engine.workers import progress_range
from neuroloom.gui.document.changes import Change, MessageAction, MessageLevel
from neuroloom.gui.document.document import Callback, Document, ErrorCallback, UserCancelledError
from neuroloom.gui.document.workers import Worker


def set_project_data(
    document: Document,
    title: str,
    table: Table,
    targets: Sequence[str],
    *,
    task: TaskType | None = None,
    inputs: Collection[str] | None = None,
    name: str = "",
    message: str = "",
    actions: Sequence[MessageAction] = (),
    on_done: Callback = lambda: None,
    on_error: ErrorCallback | None = None,
) -> None:
    """`new_data.replace_table`, as one undo step. `message` and `actions` begin the message that follows.

    A refusal goes to `on_error`, or else to the message bar.
    Data from a new source brings a `name`, for a project that has no file, or whose network it changes.
    """

    def take(project: Project) -> str:
        outcome = new_data.replace_table(project, table, targets, task, inputs)
        find_leaks(project.dataset)  # Worked out here, where the window does not wait for it.
        return outcome

    names, was_trained = _names(document.project), document.training_state.has_started

    def report(outcome: str) -> None:
        is_another = document.path is None or not names.items() <= _names(document.project).items()
        undo_hint = ""
        if name and is_another:
            document.detach_from_file(name)
            if was_trained and not document.training_state.has_started:
                undo_hint = " Undo brings back the trained model."
        report_data_change(document, message + undo_hint, outcome, actions)
        on_done()

    document.run_edit(title, take, report, on_error)


def _names(project: Project) -> dict[int, str]:
    return {i: project.network.name(i) for i in project.network.graph}


def report_data_change(
    document: Document, message: str, outcome: str, actions: Sequence[MessageAction]
) -> None:
    """Says `outcome` after `message`, unless a problem or a leak needs saying instead."""
    project = document.project
    level: MessageLevel = "done"
    if problem := next((one for one in document.problems if one.is_about_data), None):
        outcome, level = problem.message, "warning" if project.dataset.targets else "hint"
    elif hindrance := next((one for one in document.marked_problems if one.fixes), None):
        level, actions = "warning", (*document.fix_actions(hindrance.message)[:1], *actions)
        outcome = hindrance.message
    elif is_circuit(project.network):
        outcome, is_right = describe_circuit_score(project)
        level = "done" if is_right else "hint"
    elif leak := next(iter(find_leaks(project.dataset).values()), None):
        outcome, level = leak, "warning"
    elif not setup.is_replaceable(project) and not new_data.network_fits_data(project):
        level = "warning"
    mends = [
        (fix.title, partial(document.run_edit, fix.title, fix.apply))
        for fix in new_data.new_data_fixes(project)
    ]
    if message or outcome:
        document.notify(f"{message} {outcome}".strip(), level, *mends, *actions)


SentinelValues = Mapping[str, Sequence[float]]


@weak_cache
def suspected_sentinels(table: Table) -> SentinelValues:
    return find_sentinels(table.columns) if table.options.header is not None else {}


def warn_of_sentinels(document: Document, message: str, actions: Sequence[MessageAction]) -> None:
    """Takes over the message line, since every score would be off until this is settled."""
    if found := suspected_sentinels(document.project.dataset.table):
        doubt = f"{_numbers(found)} in {quoted(found, 2)} may stand for no value."
        document.notify(f"{message} {doubt}", "warning", sentinel_action(document, found), *actions)


def sentinel_action(document: Document, found: SentinelValues) -> MessageAction:
    return f"Treat {_numbers(found)} as missing", partial(_declare, document, found)


def _numbers(found: SentinelValues) -> str:
    return format_sentinels(value for values in found.values() for value in values).replace("-", "−")


def _declare(document: Document, found: SentinelValues) -> None:
    data = document.project.dataset
    said = f"{_numbers(found)} now counts as missing, here and in every file that the model scores."
    if document.training_state.has_started:
        said += " Reset and train again."
    table = mask_sentinels(data.table, found)
    task, inputs = (data.task, data.inputs) if data.targets else (None, None)
    set_project_data(
        document, "Treat as missing", table, data.named_targets, task=task, inputs=inputs, message=said
    )


@dataclass(frozen=True)
class TableSource:
    """A file or pasted text, and what the user said about how to read it."""

    content: Path | str
    options: ReadOptions = field(default_factory=ReadOptions)

    @property
    def name(self) -> str:
        return self.content.name if isinstance(self.content, Path) else PASTED_NAME

    def read(self) -> Table:
        if isinstance(self.content, Path):
            return read_table(self.content, self.options)
        return read_pasted(self.content, self.options)

    def preview(self) -> FilePreview:
        if isinstance(self.content, Path):
            return preview_file(self.content, self.options.encoding)
        return preview_text(self.content)


class TableLoader(QObject):
    busy_changed = Signal()
    loaded = Signal()
    failed = Signal(object, str)
    """Carries the `TableSource` and the reason."""

    def __init__(
        self, document: Document, parent: QObject, notes_actions: Callable[[Table], list[MessageAction]]
    ) -> None:
        super().__init__(parent)
        self._document, self._notes_offer = document, notes_actions
        self._origins: WeakKeyDictionary[Table, TableSource] = WeakKeyDictionary()
        self._latest: dict[str, TableSource] = {}
        self.pending_source: TableSource | None = None
        self.worker = Worker(self)
        self.worker.result_ready.connect(lambda result: self._arrive(*result))
        self.worker.failed.connect(self._fail)
        self.worker.finished.connect(self.cancel)
        document.changed.connect(self._follow)

    def current_source(self) -> TableSource | None:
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

    def load(self, origin: TableSource) -> None:
        starts_afresh = self._may_start_afresh(origin)

        def job() -> tuple[TableSource, Table, Project | None]:
            with progress_range(0.0, 0.8):
                table = origin.read()
            project = _new_project(table) if starts_afresh else None
            # Worked out here, where the window does not wait for them.
            suspected_sentinels(table)
            if project and project.data:
                find_leaks(project.data)
            return origin, table, project

        self.worker.start(job)
        self.pending_source = origin
        self.busy_changed.emit()

    def cancel(self) -> None:
        self.worker.cancel()
        if self.pending_source is not None:
            self.pending_source = None
            self.busy_changed.emit()

    def _follow(self, change: Change) -> None:
        if change & Change.OPENED:
            self._latest.clear()
            self.cancel()

    def _fail(self, reason: str) -> None:
        self.failed.emit(self.pending_source, reason)

    def _is_rereading(self, origin: TableSource) -> bool:
        data = self._document.project.data
        return (
            data is not None
            and data.table.name == origin.name
            and (self.current_source() or origin).content == origin.content
        )

    def _may_start_afresh(self, origin: TableSource) -> bool:
        """Nothing of the user's would be lost: the canvas is empty, or shows an example as it came."""
        document, project = self._document, self._document.project
        is_example = is_replaceable(project) or project.data is not None or bool(project.description)
        return (
            document.path is None
            and not document.is_modified
            and is_example
            and not self._is_rereading(origin)
        )

    def _arrive(self, origin: TableSource, table: Table, project: Project | None = None) -> None:
        self.cancel()
        self.apply_table(origin, table, project)

    def apply_table(self, origin: TableSource, table: Table, project: Project | None = None) -> None:
        """`project` is the table's own new project, if that was built ahead."""

        def finish() -> None:
            self._origins[table] = self._latest[table.name] = origin
            warn_of_sentinels(self._document, _size(table), self._notes_offer(table))
            self.loaded.emit()

        if self._may_start_afresh(origin):
            self._start_afresh(origin, project or _new_project(table))
            finish()
        else:
            self._join(origin, table, finish)

    def _start_afresh(self, origin: TableSource, project: Project) -> None:
        data = project.dataset
        self._document.open(project, name=Path(origin.name).stem)
        advice = f"Press Train to predict {quoted(data.named_targets)}, or pick another column under Data."
        # A leak is told in place of the advice, yet often only shows that the guessed target is wrong.
        said = _size(data.table) + (" Check what to predict, under Data." if find_leaks(data) else "")
        report_data_change(self._document, said, advice, self._notes_offer(data.table))

    def _join(self, origin: TableSource, table: Table, on_done: Callback) -> None:
        """Gives the table to the open project, keeping the choices that still apply."""
        document, project = self._document, self._document.project
        old, is_rereading = project.data, self._is_rereading(origin)
        former = old.named_targets if old else tuple(project.encoding.targets)
        labels = [project.network.name(i).partition("=")[0] for i in project.network.outputs]
        targets = _usable(table, former) or _usable(table, labels) or _likely_targets(table)
        inputs = preserved_inputs(old, table) if old and is_rereading else None
        said = _size(table) + (f" Predicting {quoted(targets)}." if targets else "")
        if targets and is_replaceable(project) and not is_rereading:
            said += " Pick another column under Data if need be."
        name = "" if is_rereading else Path(origin.name).stem
        use = partial(
            set_project_data,
            document,
            f"Open {origin.name}",
            table,
            name=name,
            actions=self._notes_offer(table),
            on_done=on_done,
        )

        def use_without_target(error: InputError) -> None:
            # A new table is still worth showing, but a reading that spoils the old one is just refused.
            if is_rereading or isinstance(error, UserCancelledError):
                document.show_error(error)
            else:
                use([], message=_size(table))

        use(targets, inputs=inputs, message=said, on_error=use_without_target)


def preserved_inputs(old: Dataset, table: Table) -> list[str]:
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
        or list(filter(None, [guess_target(table)]))
    )


def _size(table: Table) -> str:
    return f"Read {format_count(table.rows, 'row')} of {format_count(len(table.columns), 'column')}."


def _new_project(table: Table) -> Project:
    """As the command line builds it. Without a usable target, it holds just the table."""
    if targets := _likely_targets(table):
        project = Project(drawn=False)
        with suppress(InputError):
            setup.set_table(project, table, targets)
            setup.build_network(project)
            return project
    return Project(data=dataset_without_target(table), drawn=False)
