"""The Simplify command and its tab. The page is made on first use, which keeps launching quick."""

from functools import cached_property
from typing import TYPE_CHECKING

from neuroloom.engine.evaluation.comparison import why_no_validation
from neuroloom.gui.actions import Command
from neuroloom.gui.panels.on_request import OnDemandPanel
from neuroloom.gui.state.changes import Change
from neuroloom.gui.widgets import vbox

if TYPE_CHECKING:
    from neuroloom.gui.panels.search.size_page import SimplifyView


class SimplifyPanel(OnDemandPanel):
    observed_changes = Change.NOTHING
    preferred_height = 225

    @cached_property
    def view(self) -> "SimplifyView":
        from neuroloom.gui.panels.search.size_page import SimplifyView

        page = SimplifyView(self.context)
        self.setLayout(vbox(page))
        return page

    def title(self) -> str:
        return "Simplify"

    def is_applicable(self) -> bool:
        return self.was_requested and not why_no_validation(self.document.project)

    def commands(self) -> list[Command]:
        tip = "Remove the edges, neurons and columns that the network can do without"
        return [
            Command(
                "simplify",
                "Simplify",
                "Train",
                self._start,
                60,
                icon="content-cut",
                tip=tip,
                disabled_reason=self._why_not,
            )
        ]

    def _why_not(self) -> str:
        document = self.document
        return (
            document.exercise_restriction()
            or why_no_validation(document.project)
            or document.training_blocker
        )

    def _start(self) -> None:
        self.view.start()
        self.request_show()

    def refresh(self, change: Change) -> None:
        self.view.refresh()
