"""Where a table comes from: a file, the clipboard or the keyboard; and reading it again by other rules."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from msgspec import structs
from PySide6.QtCore import QObject, Signal
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QWidget

from neuroloom.engine import workers
from neuroloom.engine.data.dataset import Dataset, Subset
from neuroloom.engine.data.making import cells
from neuroloom.engine.data.table import ColumnType, Table
from neuroloom.engine.errors import InputError
from neuroloom.engine.project import setup
from neuroloom.engine.project.editing import rows
from neuroloom.engine.project.project import Project
from neuroloom.engine.words import format_count
from neuroloom.gui.actions import Command
from neuroloom.gui.dialogs import add_recent_file, ask_open_path
from neuroloom.gui.files.table_loader import TableLoader, TableSource, preserved_inputs
from neuroloom.gui.files.use_data import set_project_data
from neuroloom.gui.panel import AppContext
from neuroloom.gui.panels.data.reading_preview import ReadOptionsDialog

TABLE_FILE_FILTER = (
    "Tables (*.csv *.tsv *.tab *.txt *.data *.dat *.arff *.json *.jsonl *.xlsx *.xls *.ods *.gz *.zip)"
)


class TableCommands(QObject):
    typing_started = Signal()

    def __init__(self, context: AppContext, panel: QWidget, loader: TableLoader) -> None:
        super().__init__(panel)
        self._context, self._document, self._panel, self._loader = context, context.document, panel, loader
        loader.failed.connect(self._refuse)
        loader.loaded.connect(self._note_source)
        self._document.data_file_received.connect(self._take_file)

    def commands(self) -> list[Command]:
        data = partial(Command, menu="Data", section=10)
        return [
            data(
                "open_table",
                "Open table…",
                callback=self._ask_for_table,
                keys=("Ctrl+Shift+O",),
                icon="table-arrow-left",
                tip="Learn from a CSV file or a workbook",
            ),
            data("paste_table", "Paste cells as a table", callback=self._paste, icon="content-paste"),
            data(
                "type_table",
                "Type a table",
                callback=self._start_typing,
                icon="table-edit",
                tip="Start a table with a column for each input and output neuron, and type its rows",
            ),
            data(
                "open_test_table",
                "Open test rows…",
                callback=self._ask_for_test_rows,
                tip="Take the test rows from a separate file",
                disabled_reason=lambda: (
                    "" if self._has_target() else "Open a table and pick its target first."
                ),
            ),
            data(
                "reading_options",
                "How the table is read…",
                callback=lambda: self._with_origin(self.show_read_options),
                icon="tune-variant",
                tip="See and change how the table is read: separator, header, decimal mark, dates",
                disabled_reason=lambda: "" if self._was_read() else "The data did not come from a file.",
            ),
        ]

    def show_read_options(self, origin: TableSource) -> ReadOptionsDialog:
        data = self._document.project.data
        is_edited = (
            data is not None and data.table.name == origin.name and cells.EDITED_NOTE in data.table.notes
        )
        dialog = ReadOptionsDialog(self._panel.window(), origin, is_edited)
        dialog.table_accepted.connect(self._loader.apply_table)
        dialog.show()
        return dialog

    def set_column_type(self, name: str, kind: ColumnType) -> None:
        """From the file, which still has the cells as they were written, unless they were edited since."""

        def read_again(origin: TableSource) -> None:
            options = structs.replace(origin.options, types=origin.options.types | {name: kind})
            self._loader.load(replace(origin, options=options))

        dataset = self._dataset
        if self._was_read() and cells.EDITED_NOTE not in dataset.table.notes:
            self._with_origin(read_again)
            return
        try:
            table = cells.with_column_type(dataset.table, name, kind)
        except InputError as error:
            self._document.show_error(error)
        else:
            inputs = preserved_inputs(dataset, table)
            set_project_data(
                self._document, f"Read {name} as {kind}", table, dataset.named_targets, inputs=inputs
            )

    @property
    def _dataset(self) -> Dataset:
        assert self._document.project.data is not None
        return self._document.project.data

    def _has_target(self) -> bool:
        data = self._document.project.data
        return data is not None and bool(data.targets) and not data.is_truth_table

    def _was_read(self) -> bool:
        data = self._document.project.data
        return data is not None and not data.is_truth_table and data.table.options.header is not None

    def _with_origin(self, act: Callable[[TableSource], object]) -> None:
        """A project holds the table but not its file, so the user may have to point to that."""
        table = self._dataset.table
        if origin := self._loader.current_source():
            act(origin)
        elif path := self._ask_for_file(f"Where is {table.name}?"):
            act(TableSource(path, table.options))

    def _note_source(self) -> None:
        if (origin := self._loader.current_source()) and isinstance(origin.content, Path):
            self._document.sources[origin.content.absolute()] = "table"

    def _ask_for_file(self, title: str) -> Path | None:
        if path := ask_open_path(self._panel, self._context.preferences, title, TABLE_FILE_FILTER):
            add_recent_file(self._context.preferences, path)
        return path

    def _ask_for_table(self) -> None:
        if path := self._ask_for_file("Open table"):
            self._loader.load(TableSource(path))

    def _ask_for_test_rows(self) -> None:
        if path := self._ask_for_file("Open test rows"):
            self.load_test_rows(path)

    def load_test_rows(self, path: Path) -> None:
        from neuroloom.engine.data.reading.files import dataset_sources, read_table

        def use(project: Project) -> Table:
            table = read_table(path, progress=workers.report_progress, like=dataset_sources(self._dataset))
            setup.set_test_table(project, table)
            return table

        if table := self._document.run_edit(f"Open {path.name}", use):
            self._document.sources[path.absolute()] = "test table"
            said = f"The test rows are now {format_count(len(self._dataset.rows(Subset.TEST)), 'row')} of {table.name}."
            self._document.notify("\n".join((said, *table.notes)))

    def _take_file(self, path: Path) -> None:
        if path.suffix.lower() != ".pla":
            self._loader.load(TableSource(path))

    def _paste(self) -> None:
        if (text := QGuiApplication.clipboard().text()).strip():
            self._loader.load(TableSource(text))
        else:
            self._document.notify("The clipboard holds no cells. Copy some in a spreadsheet first.", "hint")

    def _start_typing(self) -> None:
        was_empty = not len(self._document.project.network)
        if self._document.run_edit("Type a table", rows.create_typed_table):
            if was_empty:
                self._context.commands.run("fit")
            self._document.notify("Type over the zeros, with Tab between cells, or paste rows.", "hint")
            self.typing_started.emit()

    def _refuse(self, origin: TableSource, reason: str) -> None:
        can_be_mended = not isinstance(origin.content, Path) or origin.content.is_file()
        offers = [("Reading options…", partial(self.show_read_options, origin))] if can_be_mended else []
        self._document.notify(reason, "error", *offers)
