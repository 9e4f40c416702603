"""A panel that makes its widgets only once it has something to show."""

from neuroloom.gui.panel import AppContext, Panel
from neuroloom.gui.state.changes import Change


class LazyPanel(Panel):
    """An empty plot takes tens of milliseconds to make, and launch time counts."""

    def __init__(self, context: AppContext) -> None:
        super().__init__(context)
        self.show_requested.connect(self._build_if_due)

    def build(self) -> None:
        """Makes the widgets, and sets the layout."""
        raise NotImplementedError

    def _build_if_due(self) -> None:
        if self.layout() is None and self.is_applicable():
            self.build()

    def _on_changed(self, change: Change) -> None:
        if change & Change.EDIT:
            self._build_if_due()
        super()._on_changed(change)

    def _refresh_if_stale(self) -> None:
        self._build_if_due()
        super()._refresh_if_stale()
