"""A panel that keeps out of sight until it is asked for."""

from neuroloom.gui.panel import AppContext, Panel
from neuroloom.gui.state.changes import Change


class OnDemandPanel(Panel):
    """`was_requested` lasts until another project is opened."""

    def __init__(self, context: AppContext) -> None:
        super().__init__(context)
        self.was_requested = False
        context.document.changed.connect(self._forget_request)

    def request_show(self) -> None:
        self.was_requested = True
        self.show_requested.emit()

    def _forget_request(self, change: Change) -> None:
        if change & Change.OPENED:
            self.was_requested = False
