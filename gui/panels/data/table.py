"""The table: what to predict, which columns to use, and how it was read."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import get_args

from msgspec import structs
from PySide6.QtCore import QModelIndex, Qt
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QMenu, QProgressBar, QStackedLayout, QToolButton

from neuroloom.engine.data.dataset import Dataset, Task
from neuroloom.engine.data.table import Column, ColumnType, Table
from neuroloom.engine.data.targets import can_be_target
from neuroloom.engine.words import count, quoted
from neuroloom.gui.actions import Command
from neuroloom.gui.changes import Change, Offer
from neuroloom.gui.dialogs import ask_which_file, remember
from neuroloom.gui.files.table_loader import Origin, TableLoader
from neuroloom.gui.files.use_data import columns_read, leaks, use_data
from neuroloom.gui.panel import Context, Panel
from neuroloom.gui.panels.data.reading_preview import ReadingPreview, bullets
from neuroloom.gui.panels.data.table_views import TYPE, ColumnsView, RowsView
from neuroloom.gui.widgets import Choice, OneLine, button, column, frame, label, row, text_box

TABLE_FILES = "Tables (*.csv *.tsv *.txt *.data *.dat *.arff *.xlsx *.xls *.ods)"
TASKS = (("classification", "as classes"), ("regression", "as a number"))
PAGES = ("Columns", "Rows", "Notes")
COLUMNS, ROWS, NOTES = range(3)


class DataPanel(Panel):
    follows = Change.DATA | Change.STRUCTURE

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.loader = TableLoader(self.document, self, self._notes_offer)
        self.target, self.task = Choice("Column to predict", letters=13), Choice("Task", TASKS, letters=9)
        self.columns, self.rows, self.notes = ColumnsView(), RowsView(), text_box("Notes")
        self.source, self.loading_text = OneLine("small"), OneLine(hugs=True)
        self.bar = QProgressBar(textVisible=False)
        self.pages = [QToolButton() for _ in PAGES]
        self._lay_out()
        self.target.chosen.connect(self._predict)
        self.task.chosen.connect(lambda task: self._use("Change the task", task=task))
        self.columns.columns.ticked.connect(self._set_used, Qt.ConnectionType.QueuedConnection)
        self.rows.selectionModel().currentRowChanged.connect(self._pick_row)
        self.columns.menu_wanted.connect(self._open_menu)
        self.loader.busy_changed.connect(self._show_loading)
        self.loader.loaded.connect(self.wanted)
        self.loader.loaded.connect(partial(context.commands.run, "fit"))  # The inputs may have longer names.
        self.loader.refused.connect(self._refuse)
        self.loader.task.progressed.connect(lambda share: self.bar.setValue(round(100 * share)))
        self.document.file_offered.connect(self._take_file)

    def _lay_out(self) -> None:
        self.notes.setProperty("role", "flat")
        self._views = QStackedLayout()
        for page, view in enumerate((self.columns, self.rows, self.notes)):
            self._views.addWidget(view)
            switch = self.pages[page]
            switch.setText(PAGES[page])
            switch.setCheckable(True)
            switch.setAutoExclusive(True)
            switch.clicked.connect(partial(self.show_page, page))
        self.show_page(COLUMNS)
        choosing = row(label("Predict", "heading"), self.target, self.task, self.source)
        choosing.setStretchFactor(self.source, 1)
        top = row(
            choosing, *self.pages, self.context.commands.button("reading_options", text=False), spacing=2
        )
        top.setContentsMargins(8, 3, 6, 2)
        self._loading = frame(
            row(self.loading_text, self.bar, button("Cancel", self._cancel), margin=8, spacing=10)
        )
        self._table = frame(column(top, self._views, spacing=0))
        self.setLayout(column(self._loading, self._table, spacing=0))
        self._loading.hide()

    def title(self) -> str:
        return "Data"

    def applies(self) -> bool:
        return self._dataset is not None or self.loader.loading is not None

    @property
    def _dataset(self) -> Dataset | None:
        data = self.document.project.data
        return None if data is None or data.is_truth_table else data

    def commands(self) -> list[Command]:
        data = partial(Command, menu="Data", section=10)
        return [
            data(
                "open_table",
                "Open table…",
                run=self._ask_for_table,
                keys=("Ctrl+Shift+O",),
                icon="table-arrow-left",
                tip="Learn from a CSV file or a workbook",
            ),
            data("paste_table", "Paste cells as a table", run=self._paste, icon="content-paste"),
            data(
                "reading_options",
                "How the table is read…",
                run=lambda: self._with_origin(self.preview),
                icon="tune-variant",
                tip="See and change how the table is read: separator, header, decimal mark, dates",
                why_not=lambda: "" if self._was_read() else "The data did not come from a file.",
            ),
        ]

    def refresh(self, change: Change) -> None:
        dataset = self._dataset
        self._table.setVisible(dataset is not None)
        if dataset is None:
            return
        table, warnings = dataset.table, self._warnings(dataset)
        if not change & (Change.DATA | Change.THEME) and warnings == self.columns.columns.warnings:
            return
        options = [((c.name,), c.name) for c in table.columns if c.is_numeric or can_be_target(c)]
        several = [(dataset.targets, ", ".join(dataset.targets))] if len(dataset.targets) > 1 else []
        self.target.offer([*several, *options])
        self.target.setPlaceholderText("Pick a column")
        self.target.show_value(dataset.targets)
        self.task.show_value(dataset.task)
        self.task.setVisible(
            bool(dataset.targets) and all(table.column(name).is_numeric for name in dataset.targets)
        )
        self.source.show_text(f"{table.name}, {count(table.rows, 'row')}")
        self.columns.show_dataset(dataset, warnings)
        self.rows.show_dataset(dataset)
        notes = [*leaks(dataset).values(), *dataset.notes(), *table.notes]
        self.notes.setPlainText(bullets(notes) or "Nothing had to be guessed, skipped or merged.")
        self.pages[NOTES].setText(f"Notes ({len(notes)})" if notes else "Notes")

    def show_page(self, page: int) -> None:
        self.pages[page].setChecked(True)
        self._views.setCurrentIndex(page)

    def _warnings(self, dataset: Dataset) -> dict[str, str]:
        """For each column that leaks the target, or whose role the network does not follow."""
        read, inputs = columns_read(self.document.project), set(dataset.inputs)
        unread = dict.fromkeys(inputs - read, "No input neuron reads it yet.")
        still_read = (
            dict.fromkeys(read - inputs, "An input neuron still reads it.") if dataset.targets else {}
        )
        return leaks(dataset) | unread | still_read

    def _use(
        self,
        title: str,
        targets: Sequence[str] = (),
        inputs: Collection[str] | None = None,
        task: Task | None = None,
    ) -> None:
        """What is not given stays as it is."""
        dataset = self._dataset
        assert dataset is not None
        if not targets and not dataset.targets:
            self.document.notify("Pick the column to predict first.", "hint")
            return
        if inputs is None and dataset.targets:
            former = [name for name in dataset.targets if not dataset.table.column(name).left_out]
            inputs = [*dataset.inputs, *former]
        said = f"Predicting {quoted(targets)}." if targets else ""
        task = task or (None if targets else dataset.task)
        targets = targets or dataset.targets
        use_data(self.document, title, dataset.table, targets, task=task, inputs=inputs, said=said)
        # After a refusal, the controls must go back to what holds.
        self.refresh(Change.DATA)

    def _predict(self, targets: Sequence[str]) -> None:
        if self._dataset is not None and tuple(targets) != self._dataset.targets:
            self._use("Change the target", targets)

    def _set_used(self, name: str, is_used: bool) -> None:
        dataset = self._dataset
        assert dataset is not None
        inputs = {*dataset.inputs, name} if is_used else set(dataset.inputs) - {name}
        others = [target for target in dataset.targets if target != name]
        if name in dataset.targets and not others:
            self.document.notify(f"“{name}” is the target. Pick another column to predict first.", "hint")
        else:
            title = f"Use {name}" if is_used else f"Leave out {name}"
            self._use(title, others if name in dataset.targets else (), inputs)

    def _pick_row(self, index: QModelIndex) -> None:
        if index.isValid():
            self.context.insight.pick_row(index.row())

    def _open_menu(self, index: QModelIndex) -> None:
        dataset = self._dataset
        assert dataset is not None
        chosen, menu = dataset.table.columns[index.row()], QMenu(self)
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        if index.column() == TYPE:
            for kind in get_args(ColumnType):
                action = menu.addAction(f"Read as {kind}", partial(self._set_type, chosen, kind))
                action.setEnabled(kind != chosen.type and self._was_read())
        else:
            menu.addAction("Use as an input", partial(self._set_used, chosen.name, True))
            menu.addAction("Leave out", partial(self._set_used, chosen.name, False))
            menu.addAction("Predict this", partial(self._predict, [chosen.name]))
            if dataset.targets and chosen.name not in dataset.targets:
                menu.addAction(
                    "Predict this as well", partial(self._predict, [*dataset.targets, chosen.name])
                )
        menu.popup(self.columns.viewport().mapToGlobal(self.columns.visualRect(index).bottomLeft()))

    def _set_type(self, chosen: Column, kind: ColumnType) -> None:
        def read_again(origin: Origin) -> None:
            options = structs.replace(origin.options, types=origin.options.types | {chosen.name: kind})
            self.loader.load(replace(origin, options=options))

        self._with_origin(read_again)

    def _was_read(self) -> bool:
        return self._dataset is not None and self._dataset.table.options.header is not None

    def _with_origin(self, act: Callable[[Origin], object]) -> None:
        """A project holds the table but not its file, so the user may have to point to that."""
        assert self._dataset is not None
        table = self._dataset.table
        if origin := self.loader.origin():
            act(origin)
        elif path := self._ask_for_file(f"Where is {table.name}?"):
            act(Origin(path, table.options))

    def _ask_for_file(self, title: str) -> Path | None:
        if path := ask_which_file(self, self.context.preferences, title, TABLE_FILES):
            remember(self.context.preferences, path)
        return path

    def _ask_for_table(self) -> None:
        if path := self._ask_for_file("Open table"):
            self.loader.load(Origin(path))

    def _take_file(self, path: Path) -> None:
        if path.suffix.lower() != ".pla":
            self.loader.load(Origin(path))

    def _paste(self) -> None:
        if (text := QGuiApplication.clipboard().text()).strip():
            self.loader.load(Origin(text))
        else:
            self.document.notify("The clipboard holds no cells. Copy some in a spreadsheet first.", "hint")

    def preview(self, origin: Origin) -> ReadingPreview:
        dialog = ReadingPreview(self.window(), origin)
        dialog.chosen.connect(self.loader.adopt)
        dialog.show()
        return dialog

    def _notes_offer(self, table: Table) -> list[Offer]:
        def show_notes() -> None:
            self.wanted.emit()
            self.show_page(NOTES)

        return [("See the notes", show_notes)] if table.notes else []

    def _refuse(self, origin: Origin, reason: str) -> None:
        can_be_mended = not isinstance(origin.content, Path) or origin.content.is_file()
        offers = [("Reading options…", partial(self.preview, origin))] if can_be_mended else []
        self.document.notify(reason, "error", *offers)

    def _cancel(self) -> None:
        self.loader.cancel()
        self.document.notify("Stopped reading. Nothing has changed.", "hint")

    def _show_loading(self) -> None:
        origin = self.loader.loading
        self.bar.reset()
        self._loading.setVisible(origin is not None)
        self._table.setVisible(self._dataset is not None)
        if origin is not None:
            self.loading_text.show_text(f"Reading {origin.name}")
        self.wanted.emit()
