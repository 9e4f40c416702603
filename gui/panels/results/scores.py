"""How good the model is. This is the only place where test rows are scored."""

from functools import cached_property
from typing import TYPE_CHECKING

from neuroloom.gui.actions import Command
from neuroloom.gui.panel import Panel
from neuroloom.gui.state.changes import Change
from neuroloom.gui.widgets import vbox

if TYPE_CHECKING:
    from neuroloom.gui.panels.results.project_book import ProjectResultsView


class ResultsPanel(Panel):
    observed_changes = Change.MODEL | Change.SETTINGS | Change.INSPECTION
    preferred_height = 290

    @cached_property
    def view(self) -> "ProjectResultsView":
        """Made on first use, to keep the launch short."""
        from neuroloom.gui.panels.results.project_book import ProjectResultsView

        book = ProjectResultsView(self.context)
        self.setLayout(vbox(book, margin=6))
        return book

    def title(self) -> str:
        return "Results"

    def is_applicable(self) -> bool:
        data = self.document.project.data
        return data is not None and not data.is_truth_table and self.document.bound_model is not None

    def commands(self) -> list[Command]:
        def why_not() -> str:
            return "" if self.is_applicable() else "Results need a table, and a network bound to it."

        tip = "Scores, confusion matrix, threshold, ROC curve, importance and effects"
        return [
            Command("results", "Results", "Train", self.show_requested.emit, 60, (), "poll", tip, why_not)
        ]

    def refresh(self, change: Change) -> None:
        self.view.refresh(change)
