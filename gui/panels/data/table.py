"""The table: what to predict, which columns to use, and how it was read."""

from collections.abc import Collection, Sequence
from functools import partial
from typing import get_args

from PySide6.QtCore import QModelIndex, Qt
from PySide6.QtWidgets import QMenu, QProgressBar, QStackedLayout, QToolButton

from neuroloom.engine.data.dataset import Dataset, TaskType
from neuroloom.engine.data.reading.columns import stand_ins
from neuroloom.engine.data.surveying.leaks import find_leaks
from neuroloom.engine.data.surveying.targets import can_be_target
from neuroloom.engine.data.table import ColumnType, Table
from neuroloom.engine.project.binding import used_columns
from neuroloom.engine.project.editing.renaming import rename_column
from neuroloom.engine.project.editing.rows import is_computed
from neuroloom.engine.words import format_count, quoted
from neuroloom.gui.actions import Command
from neuroloom.gui.files.stand_ins import sentinel_action, suspected_sentinels
from neuroloom.gui.files.table_loader import TableLoader
from neuroloom.gui.files.use_data import set_project_data
from neuroloom.gui.panel import AppContext, Panel
from neuroloom.gui.panels.data.opening import TableCommands
from neuroloom.gui.panels.data.reading_preview import format_bullets
from neuroloom.gui.panels.data.row_editor import RowEditor
from neuroloom.gui.panels.data.table_views import TYPE_COLUMN, ColumnsView
from neuroloom.gui.state.changes import Change, MessageAction
from neuroloom.gui.widgets import ComboBox, ElidedLabel, button, frame, hbox, label, read_only_text, vbox

TASKS = (("classification", "as classes"), ("regression", "as a number"))
PAGES = ("Columns", "Rows", "Notes")
COLUMNS, ROWS, NOTES = range(3)


class DataPanel(Panel):
    observed_changes = Change.DATA | Change.STRUCTURE | Change.INSPECTION

    def __init__(self, context: AppContext) -> None:
        super().__init__(context)
        self.loader = TableLoader(self.document, self, self._notes_offer)
        self.table_commands = TableCommands(context, self, self.loader)
        self.target_choice, self.task_choice = (
            ComboBox("Column to predict", min_chars=13),
            ComboBox("Task", TASKS, min_chars=9),
        )
        self.columns, self.rows, self.notes = ColumnsView(), RowEditor(context), read_only_text("Notes")
        self.source_label, self.loading_text = ElidedLabel("small"), ElidedLabel(fit_to_text=True)
        self.progress_bar = QProgressBar(textVisible=False)
        self.page_buttons = [QToolButton() for _ in PAGES]
        self._lay_out()
        self.target_choice.value_chosen.connect(self._predict)
        self.task_choice.value_chosen.connect(lambda task: self._use("Change the task", task=task))
        self.columns.columns_model.column_toggled.connect(self._set_used, Qt.ConnectionType.QueuedConnection)
        self.columns.columns_model.column_renamed.connect(self._rename, Qt.ConnectionType.QueuedConnection)
        self.table_commands.typing_started.connect(self._begin_typing)
        self.columns.menu_requested.connect(self._open_menu)
        self.loader.busy_changed.connect(self._show_loading)
        self.loader.loaded.connect(self.show_requested)
        self.loader.loaded.connect(partial(context.commands.run, "fit"))  # The inputs may have longer names.
        self.loader.worker.progress_changed.connect(
            lambda share: self.progress_bar.setValue(round(100 * share))
        )

    def _lay_out(self) -> None:
        self.notes.setProperty("role", "flat")
        self._views = QStackedLayout()
        for page, view in enumerate((self.columns, self.rows, self.notes)):
            self._views.addWidget(view)
            switch = self.page_buttons[page]
            switch.setText(PAGES[page])
            switch.setCheckable(True)
            switch.setAutoExclusive(True)
            switch.clicked.connect(partial(self.show_page, page))
        self.show_page(COLUMNS)
        choosing = hbox(label("Predict", "heading"), self.target_choice, self.task_choice, self.source_label)
        choosing.setStretchFactor(self.source_label, 1)
        top = hbox(
            choosing,
            *self.page_buttons,
            self.context.commands.button("reading_options", show_text=False),
            spacing=2,
        )
        top.setContentsMargins(8, 3, 6, 2)
        self._loading = frame(
            hbox(self.loading_text, self.progress_bar, button("Cancel", self._cancel), margin=8, spacing=10)
        )
        self._table = frame(vbox(top, self._views, spacing=0))
        self.setLayout(vbox(self._loading, self._table, spacing=0))
        self._loading.hide()

    def title(self) -> str:
        return "Data"

    def is_applicable(self) -> bool:
        return self._dataset is not None or self.loader.pending_source is not None

    @property
    def _dataset(self) -> Dataset | None:
        data = self.document.project.data
        return None if data is None or data.is_truth_table else data

    def commands(self) -> list[Command]:
        return self.table_commands.commands()

    def refresh(self, change: Change) -> None:
        dataset = self._dataset
        self._table.setVisible(dataset is not None)
        if dataset is None:
            return
        self.rows.highlight_row(self.context.inspection.selected_row)
        if not change & (Change.DATA | Change.STRUCTURE | Change.THEME):
            return
        table, warnings = dataset.table, self._warnings(dataset)
        if not change & (Change.DATA | Change.THEME) and warnings == self.columns.columns_model.warnings:
            return
        own, targets = [c for c in table.columns if not is_computed(c)], dataset.named_targets
        options = [
            ((c.name,), c.name) for c in own if c.is_numeric or can_be_target(c) or (c.name,) == targets
        ]
        several = [(targets, ", ".join(targets))] if len(targets) > 1 else []
        self.target_choice.set_options([*several, *options])
        self.target_choice.setPlaceholderText("Pick a column")
        self.target_choice.set_value(targets)
        self.task_choice.set_value(dataset.task)
        self.task_choice.setVisible(
            bool(dataset.targets) and all(table.column(name).is_numeric for name in dataset.targets)
        )
        self.source_label.set_text(f"{table.name}, {format_count(table.rows, 'row')}")
        self.columns.set_dataset(dataset, warnings)
        self.rows.set_read_only(self.document.project.exercise is not None)
        self.rows.set_dataset(dataset)
        notes = [*find_leaks(dataset).values(), *dataset.notes(), *table.notes]
        self.notes.setPlainText(format_bullets(notes) or "Nothing had to be guessed, skipped or merged.")
        self.page_buttons[NOTES].setText(f"Notes ({len(notes)})" if notes else "Notes")

    def show_page(self, page: int) -> None:
        self.page_buttons[page].setChecked(True)
        self._views.setCurrentIndex(page)

    def _warnings(self, dataset: Dataset) -> dict[str, str]:
        """For each column that leaks the target or may hold a stand-in, or whose role is not followed."""
        read, inputs = used_columns(self.document.project), set(dataset.inputs)
        unread = dict.fromkeys(inputs - read, "No input neuron reads it yet.")
        still_read = (
            dict.fromkeys(read - inputs, "An input neuron still reads it.") if dataset.targets else {}
        )
        doubts = {
            name: f"Holds {stand_ins.format_sentinels(values)}. If that means no value, click its type."
            for name, values in suspected_sentinels(dataset.table).items()
        }
        return {**find_leaks(dataset), **doubts, **unread, **still_read}

    def _use(
        self,
        title: str,
        targets: Sequence[str] = (),
        inputs: Collection[str] | None = None,
        task: TaskType | None = None,
    ) -> None:
        """What is not given stays as it is."""
        dataset = self._dataset
        assert dataset is not None
        if not targets and not dataset.targets:
            self.document.notify("Pick the column to predict first.", "hint")
            return
        if inputs is None and dataset.targets:
            former = [name for name in dataset.named_targets if not dataset.table.column(name).left_out]
            inputs = [*dataset.inputs, *former]
        said = f"Predicting {quoted(targets)}." if targets else ""
        task = task or (None if targets else dataset.task)
        targets = targets or dataset.named_targets
        set_project_data(self.document, title, dataset.table, targets, task=task, inputs=inputs, message=said)
        # After a refusal, the controls must go back to what holds.
        self.refresh(Change.DATA)

    def _predict(self, targets: Sequence[str]) -> None:
        if self._dataset is not None and tuple(targets) != self._dataset.named_targets:
            self._use("Change the target", targets)

    def _set_used(self, name: str, is_used: bool) -> None:
        dataset = self._dataset
        assert dataset is not None
        inputs = {*dataset.inputs, name} if is_used else set(dataset.inputs) - {name}
        targets, chosen = dataset.named_targets, dataset.table.column(name)
        others = [target for target in targets if target != name]
        if is_computed(chosen) and not chosen.lag:
            self.document.notify(f"“{name}” only {chosen.left_out}, and has no other use.", "hint")
        elif name in targets and not others:
            self.document.notify(f"“{name}” is the target. Pick another column to predict first.", "hint")
        else:
            self._use(
                f"Use {name}" if is_used else f"Leave out {name}", others if name in targets else (), inputs
            )

    def _rename(self, old: str, new: str) -> None:
        with self.document.edit(f"Rename {old}") as project:
            rename_column(project, old, new)

    def _open_menu(self, index: QModelIndex) -> None:
        dataset = self._dataset
        assert dataset is not None
        chosen, menu = dataset.table.columns[index.row()], QMenu(self)
        name, targets = chosen.name, dataset.named_targets
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        if index.column() == TYPE_COLUMN:
            for kind in get_args(ColumnType):
                action = menu.addAction(
                    f"Read as {kind}", partial(self.table_commands.set_column_type, name, kind)
                )
                action.setEnabled(kind != chosen.type and not is_computed(chosen))
            if values := suspected_sentinels(dataset.table).get(name):
                menu.addSeparator()
                menu.addAction(*sentinel_action(self.document, {name: values}))
        else:
            menu.addAction("Use as an input", partial(self._set_used, name, True))
            menu.addAction("Leave out", partial(self._set_used, name, False))
            if not is_computed(chosen):
                menu.addAction("Predict this", partial(self._predict, [name]))
                if targets and name not in targets:
                    menu.addAction("Predict this as well", partial(self._predict, [*targets, name]))
                menu.addSeparator()
                menu.addAction("Rename", partial(self.columns.start_renaming, index.row()))
        menu.popup(self.columns.viewport().mapToGlobal(self.columns.visualRect(index).bottomLeft()))

    def _begin_typing(self) -> None:
        self.show_requested.emit()
        self.refresh(Change.DATA)
        self.show_page(ROWS)
        self.rows.focus_first_cell()

    def _notes_offer(self, table: Table) -> list[MessageAction]:
        def show_notes() -> None:
            self.show_requested.emit()
            self.show_page(NOTES)

        return [("See the notes", show_notes)] if table.notes else []

    def _cancel(self) -> None:
        self.loader.cancel()
        self.document.notify("Stopped reading. Nothing has changed.", "hint")

    def _show_loading(self) -> None:
        origin = self.loader.pending_source
        self.progress_bar.reset()
        self._loading.setVisible(origin is not None)
        self._table.setVisible(self._dataset is not None)
        if origin is not None:
            self.loading_text.set_text(f"Reading {origin.name}")
        self.show_requested.emit()
