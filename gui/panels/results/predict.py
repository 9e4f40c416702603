"""The tab on which the model is asked."""

from functools import cached_property
from typing import TYPE_CHECKING

from neuroloom.gui.actions import Command
from neuroloom.gui.dialogs import ask_open_path
from neuroloom.gui.panel import Panel
from neuroloom.gui.state.changes import Change
from neuroloom.gui.widgets import vbox

if TYPE_CHECKING:
    from neuroloom.gui.panels.results.desk import PredictionView


class PredictPanel(Panel):
    observed_changes = Change.MODEL | Change.APPEARANCE | Change.INSPECTION
    preferred_height = 270

    @cached_property
    def view(self) -> "PredictionView":
        """Made on first use, to keep the launch short."""
        from neuroloom.gui.panels.results.desk import PredictionView

        desk = PredictionView(self.context)
        self.setLayout(vbox(desk, margin=6))
        return desk

    def title(self) -> str:
        return "Predict"

    def is_applicable(self) -> bool:
        """A circuit has its truth table instead."""
        project, model = self.document.project, self.document.model
        if project.data is not None:
            return not project.data.is_truth_table and self.document.bound_model is not None
        return model is not None and bool(project.encoding.inputs)

    def commands(self) -> list[Command]:
        def why_not() -> str:
            return (
                ""
                if self.is_applicable()
                else "Predicting needs a network that is bound to a table's columns."
            )

        title, icon = "Score a file…", "file-find-outline"
        tip = "Predict every row of another table, and score them if it holds the answers."
        return [Command("score_file", title, "Data", self._ask_to_score, 70, (), icon, tip, why_not)]

    def refresh(self, change: Change) -> None:
        self.view.refresh(change)

    def _ask_to_score(self) -> None:
        if chosen := ask_open_path(self, self.context.preferences, "Score a file"):
            self.show_requested.emit()
            self.view.start_scoring(chosen)
