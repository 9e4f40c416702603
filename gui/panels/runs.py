"""The finished runs: each can be named, kept on the loss plot, and restored."""

from functools import partial

from neuroloom.engine.evaluation import runs
from neuroloom.engine.project.training_state import Run
from neuroloom.gui.document.changes import Change
from neuroloom.gui.widgets.commands import Command
from neuroloom.gui.widgets.controls import ElidedLabel, button, hbox, vbox
from neuroloom.gui.widgets.panel import AppContext, OnDemandPanel
from neuroloom.gui.widgets.tables import Cell, ListTableView

TITLES = ("Plot", "Name", "Network", "Settings", "Epochs", "Training", "Validation", "Test")
PLOT, NAME, SETTINGS = 0, 1, 3
LONGEST_NAME = 40


def _cells(run: Run, changed_settings: str) -> list[Cell]:
    plot = Cell(checked=run.is_plotted, tooltip="Keep its curves on the loss plot")
    return [
        plot if len(run.history.points) else Cell(),
        Cell(run.title, edit_text=run.title),
        Cell(run.shape),
        Cell(changed_settings, tooltip=", ".join(runs.describe_settings(run).values())),
        Cell(f"{run.epoch:,}" if run.epoch else ""),
        *map(Cell, runs.format_run_scores(run)),
    ]


class RunsPanel(OnDemandPanel):
    observed_changes = Change.APPEARANCE
    preferred_height = 170

    def __init__(self, context: AppContext) -> None:
        super().__init__(context)
        self._listed: tuple[Run, ...] = ()
        self.list, self.caption = ListTableView("Runs", SETTINGS), ElidedLabel("small")
        self.restore_button, self.delete_button = (
            button("Restore", self._restore),
            button("Delete", self._delete),
        )
        self.restore_button.setToolTip("Bring back this run's network, weights and settings")
        below = hbox(self.caption, self.delete_button, self.restore_button, margin=6)
        below.setStretchFactor(self.caption, 1)
        self.setLayout(vbox(self.list, below, spacing=0))
        self.list.table_model.cell_checked.connect(self._set_plotted)
        self.list.table_model.cell_edited.connect(self._rename)

    def title(self) -> str:
        return "Runs"

    def is_applicable(self) -> bool:
        """One run has nothing to be compared with, and a truth table has no scores to compare."""
        data = self.document.project.data
        has_table = data is not None and not data.is_goal
        return self.was_requested or (has_table and len(self.document.project.runs) > 1)

    def commands(self) -> list[Command]:
        tip = "Compare the finished runs, keep their loss curves in view, and go back to one"
        return [Command("runs", "Runs", "Train", self.request_show, 70, icon="format-list-numbered", tip=tip)]

    def refresh(self, change: Change) -> None:
        kept = self.document.project.runs
        if kept is self._listed and not change & Change.THEME:
            return
        selected = self.list.currentIndex().row() if len(kept) == len(self._listed) else len(kept) - 1
        self._listed = kept
        self.list.set_rows(TITLES, list(map(_cells, kept, runs.describe_differences(kept))))
        self.list.setCurrentIndex(self.list.table_model.index(max(0, selected), NAME))
        for action in (self.restore_button, self.delete_button):
            action.setEnabled(bool(kept))
        measures = " or ".join(dict.fromkeys(runs.run_metric(run).title for run in kept))
        self.caption.set_text(
            f"Scores are {measures}. Settings are those that changed. Double-click a name to edit it."
            if kept
            else "Press Train. Each run that finishes is listed here."
        )

    def _set_plotted(self, row: int, is_plotted: bool) -> None:
        self.list.selectRow(row)
        with self.document.edit("Plot a run", cosmetic=True) as project:
            runs.update_run(project, self._listed[row], is_plotted=is_plotted)

    def _rename(self, row: int, name: str) -> None:
        with self.document.edit("Name a run", cosmetic=True) as project:
            runs.update_run(project, self._listed[row], name=" ".join(name.split())[:LONGEST_NAME])

    def _restore(self) -> None:
        run, steps = self._listed[self.list.currentIndex().row()], self.document.undo_stack
        self.context.runner.pause()
        before = steps.position

        def report(_: object) -> None:
            if steps.position is not before:
                self.context.commands.run("fit")
                self.document.notify(f"Restored {run.title}: its network, weights and settings.")

        self.document.run_edit(f"Restore {run.title}", partial(runs.restore_run, run=run), report)

    def _delete(self) -> None:
        run = self._listed[self.list.currentIndex().row()]
        with self.document.edit(f"Delete {run.title}", cosmetic=True) as project:
            project.runs = tuple(one for one in project.runs if one is not run)
