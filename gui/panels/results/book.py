"""Pages of results beside a list of them: for the project's own rows, or for a scored file."""

from collections.abc import Sequence

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QListWidget, QStackedWidget, QWidget

from neuroloom.engine.evaluation.results import Results
from neuroloom.engine.evaluation.verdict import Verdict
from neuroloom.gui.panels.results.pages import PageData, ResultsPage
from neuroloom.gui.theme import theme
from neuroloom.gui.widgets import ComboBox, hbox, label, vbox


class ResultsView(QWidget):
    def __init__(self, pages: Sequence[ResultsPage]) -> None:
        super().__init__()
        self.results: Results | None = None
        self.verdict = Verdict("unsure", "")
        self.pages, self.page_list, self._stack = pages, QListWidget(), QStackedWidget()
        for position, page in enumerate(pages):
            self.page_list.addItem(page.title)
            self.page_list.setRowHidden(position, position > 0)  # Until results say which pages suit them.
            self._stack.addWidget(page)
        self.page_list.setAccessibleName("Results page")
        self.page_list.setCurrentRow(0)
        self.page_list.currentRowChanged.connect(self.refresh_page)
        self.subset_choice, self.target_choice = (
            ComboBox("Rows to show", min_chars=4),
            ComboBox("Target to show", min_chars=4),
        )
        for choice in (self.subset_choice, self.target_choice):
            choice.value_chosen.connect(self.refresh_page)
            choice.hide()
        self._notice = label(role="muted", wrap=True)
        self._notice.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self._stack.addWidget(self._notice)
        self.setLayout(
            hbox(
                vbox(self.page_list, self.target_choice, self.subset_choice, spacing=3),
                self._stack,
                spacing=8,
            )
        )
        self._size_list()

    @property
    def current_page(self) -> ResultsPage:
        return self.pages[self.page_list.currentRow()]

    def set_current_page(self, page: ResultsPage) -> None:
        self.page_list.setCurrentRow(self.pages.index(page))

    def set_results(self, results: Results | None, verdict: Verdict | None = None) -> None:
        """Without results, only the first page is on view."""
        self.results, self.verdict = results, verdict or self.verdict
        self.page_list.setVisible(results is not None)
        if results is None:
            self.page_list.setCurrentRow(0)
        else:
            self.subset_choice.set_options(
                (part, f"{part.name.capitalize()} rows") for part in reversed(results.subsets)
            )
            self.target_choice.set_options(enumerate(head.target.name for head in results.model.heads))
        self.refresh_page()

    def clear_results(self, reason: str) -> None:
        """Results that no longer apply make way for a few words, and the page stays chosen."""
        self.results = None
        self._notice.setText(reason)
        self.refresh_page()

    def refresh_page(self) -> None:
        self._size_list()
        shown = (
            PageData(self.results, self.verdict, self.subset_choice.value, self.target_choice.value)
            if self.results
            else None
        )
        if shown is not None:
            for position, page in enumerate(self.pages):
                self.page_list.setRowHidden(position, not page.is_applicable(shown))
            if self.page_list.isRowHidden(self.page_list.currentRow()):
                self.page_list.setCurrentRow(0)
        self._stack.setCurrentWidget(
            self._notice if shown is None and self._notice.text() else self.current_page
        )
        self.subset_choice.setVisible(self.current_page.has_subset_choice and self.subset_choice.count() > 1)
        self.target_choice.setVisible(self.current_page.has_target_choice and self.target_choice.count() > 1)
        if shown is not None:
            self.current_page.set_results(shown)

    def _size_list(self) -> None:
        for widget in (self.page_list, self.subset_choice, self.target_choice):
            widget.setFixedWidth(round((122 if self.subset_choice.count() > 1 else 90) * theme.scale))
