"""Beside an exercise's task: what is met so far, a row that fails, and the way to hand in."""

from functools import partial

from PySide6.QtCore import QRect, Qt, Signal
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QGridLayout

from neuroloom.engine.logic.exercises.checklist import Answer, Checklist, ChecklistItem, check_answer
from neuroloom.gui.export.hand_in import student_name_field
from neuroloom.gui.files import examples
from neuroloom.gui.panel import AppContext, Panel
from neuroloom.gui.panels.logic.latest import LatestJobWorker
from neuroloom.gui.state.changes import Change
from neuroloom.gui.widgets import STRETCH, button, hbox, label, set_style_property, vbox

MOST_ITEMS = 5
MARGIN, SPACING = 7, 3


class ExerciseChecklist(Panel):
    observed_changes = Change.MODEL | Change.APPEARANCE
    resized = Signal()
    hint_requested = Signal()

    def __init__(self, context: AppContext) -> None:
        super().__init__(context)
        self.checklist: Checklist | None = None
        self._tallest, self._has_passed, self._latest = 0, False, LatestJobWorker(self)
        self._latest.result_ready.connect(self._show)
        self.lines = [(label(), label(wrap=True)) for _ in range(MOST_ITEMS)]
        grid = QGridLayout()
        grid.setSpacing(SPACING)
        grid.setColumnStretch(1, 1)
        for place, (mark, text) in enumerate(self.lines):
            text.setAlignment(Qt.AlignmentFlag.AlignTop)
            grid.addWidget(mark, place, 0, Qt.AlignmentFlag.AlignTop)
            grid.addWidget(text, place, 1)
        self.name = student_name_field(self.document)
        self.name.setMinimumWidth(60)
        self.hint_button, self.show_me_button = (
            button("Hint", self.hint_requested.emit),
            button("Show me", self._point_at_fault),
        )
        self.show_me_button.setToolTip("Show the row that fails, or select the neurons that break a rule")
        self.hand_in_button = button("Hand in…", partial(context.commands.run, "hand_in"))
        below = hbox(self.hint_button, self.show_me_button, self.name, self.hand_in_button, spacing=4)
        self.setLayout(vbox(grid, STRETCH, below, margin=MARGIN, spacing=SPACING))

    def is_applicable(self) -> bool:
        return self.document.project.exercise is not None

    def required_height(self, width: int) -> int:
        """It never shrinks while the exercise is open, or the canvas would jump under the pointer."""
        metrics, room = self.fontMetrics(), QRect(0, 0, max(width - 2 * MARGIN - self._mark_width, 50), 0)
        texts = map(str, self.checklist.items if self.checklist else ())
        heights = [metrics.boundingRect(room, Qt.TextFlag.TextWordWrap, text).height() for text in texts]
        self._tallest = max(self._tallest, sum(heights) + SPACING * len(heights))
        return self._tallest + self.hand_in_button.sizeHint().height() + 2 * MARGIN + 2 * SPACING

    @property
    def _mark_width(self) -> int:
        return self.fontMetrics().height() + SPACING

    def resizeEvent(self, event: QResizeEvent) -> None:
        if event.size().width() != event.oldSize().width():
            self._tallest = 0
            self.resized.emit()

    def refresh(self, change: Change) -> None:
        project = self.document.project
        assert project.exercise is not None and project.data is not None
        if self.name.text() != project.student:
            self.name.setText(project.student)
        reason = self.context.commands.by_id["hand_in"].disabled_reason()
        self.hand_in_button.setEnabled(not reason)
        self.hand_in_button.setToolTip(reason)
        job = partial(
            check_answer, project.exercise, project.data, Answer.from_project(project, self.document.model)
        )
        if change & Change.OPENED:
            self.checklist, self._tallest, self._has_passed = None, 0, False
            self._latest.cancel()
        self._latest.submit(job)

    def _show(self, checklist: Checklist) -> None:
        if not self.is_applicable():
            return
        had_failed, self.checklist = self.checklist is not None and not self.checklist.passed, checklist
        for place, (mark, text) in enumerate(self.lines):
            for part in (mark, text):
                part.setVisible(place < len(checklist.items))
        for item, (mark, text) in zip(checklist.items, self.lines, strict=False):
            mark.setText("✓" if item.is_met else "✗")
            set_style_property(mark, "role", "good" if item.is_met else "error")
            text.setText(str(item))
        self.show_me_button.setEnabled(self._fault() is not None)
        set_style_property(self.hand_in_button, "role", "primary" if checklist.passed else "")
        self.resized.emit()
        if checklist.passed:
            self._celebrate(is_news=had_failed)

    def _celebrate(self, *, is_news: bool) -> None:
        shipped = examples.find_exercise(self.document.project)
        if shipped is not None:
            examples.mark_solved(self.context.preferences, shipped)
        # A score that hovers round the mark during training is news only once.
        if is_news and not (self._has_passed and self.context.runner.is_training):
            self._has_passed = True
            later = examples.exercises()[shipped.number :] if shipped else []
            offers = [
                ("Next exercise", partial(self.context.commands.run, one.command_id)) for one in later[:1]
            ]
            self.document.notify("Solved: every rule is met.", "done", *offers)

    def _fault(self) -> ChecklistItem | None:
        items = self.checklist.items if self.checklist else ()
        return next(
            (item for item in items if not item.is_met and (item.neurons or item.row is not None)), None
        )

    def _point_at_fault(self) -> None:
        if (item := self._fault()) is None:
            return
        project = self.document.project
        assert project.data is not None
        if item.row is None:
            self.document.select(item.neurons)
        elif project.data.is_truth_table:
            bound = {
                i: project.data.table.find(f.terms[0].column) for i, f in project.encoding.inputs.items()
            }
            self.document.set_input_values(
                {i: float(c.values[item.row]) for i, c in bound.items() if c is not None}
            )
        else:
            self.context.inspection.select_row(item.row)
